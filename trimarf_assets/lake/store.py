"""Reading and writing a lake's Delta tables."""

import json
import re
import threading
from collections.abc import Callable, Collection, Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from deltalake import CommitProperties, DeltaTable, Schema, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.delta import fitted, last_commit, live_files, missing_columns, read_small, row_groups
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.recipe import Recipe
from trimarf_assets.lake.schemas import FORMAT_VERSION, SETTINGS
from trimarf_assets.lake.table import Table
from trimarf_assets.machine import cache_folder

if TYPE_CHECKING:  # a query needs neither, and they are slow to load
    import pyarrow as pa

    from trimarf_assets.lake.state import State
    from trimarf_assets.settings import Settings

# Beside its tables, a lake keeps these.
FOLDERS = ("dagster", "replies", "variants", "reports", "progress", "derived", "weights", "hands")
# delta-rs turns a path into a URL and back, and these do not survive the trip.
_UNUSABLE = re.compile(r"[\[\]|^\\]|%[0-9a-fA-F]{2}")
_COMMIT = CommitProperties(max_commit_retries=100)
_READ: LRUCache[Hashable, tuple[Hashable, list]] = LRUCache(64)
"""What was last read of a table, beside the commit that it then had."""
_READING = threading.Lock()


def _retried_on(error: type[Exception], attempts: int):  # type: ignore[no-untyped-def]
    wait = wait_random_exponential(multiplier=0.05, max=2)
    return retry(
        retry=retry_if_exception_type(error), stop=stop_after_attempt(attempts), wait=wait, reraise=True
    )


on_conflict = _retried_on(CommitFailedError, attempts=50)
"""Runs a read and its write again when another writer changed the same rows in between."""


def literal(text: str) -> str:
    """A SQL string, for DuckDB and for Delta predicates."""
    return "'" + text.replace("'", "''") + "'"


def quoted(name: str) -> str:
    """A column's name in SQL."""
    return '"' + name.replace('"', '""') + '"'


def among(column: str, values: Collection[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, values))})" if values else "false"


class Lake:
    """Delta tables in a folder or under an S3 prefix. Making one touches no storage."""

    def __init__(self, location: str | Path, layout: Layout) -> None:
        self.place, self.layout = Place.at(location), layout

    def __str__(self) -> str:
        return self.place.uri

    @property
    def path(self) -> Path:
        """The lake's folder. For one on S3, where this machine keeps its run history and reports."""
        return cache_folder() / "lakes" / digest(str(self)) if self.place.is_remote else Path(str(self))

    @property
    def main(self) -> "Lake":
        """The lake itself or, for a variant, the lake that it was drawn from."""
        above = self.place.parent.parent
        return (
            Lake(above.uri, self.layout) if self.place.parent.name == "variants" and _is_lake(above) else self
        )

    def exists(self) -> bool:
        return _is_lake(self.place)

    def variants(self) -> dict[str, "Lake"]:
        """Small lakes inside this one, each holding a sample of its objects under other settings."""
        folder = self.place / "variants"
        places = (folder / name for name in folder.names())
        return {place.name: Lake(place.uri, self.layout) for place in places if _is_lake(place)}

    def relatives(self) -> list["Lake"]:
        """The other lakes whose rows this one may reuse."""
        return [lake for lake in (self.main, *self.main.variants().values()) if lake.place != self.place]

    def report(self, name: str) -> Path:
        """Where to write a file that is meant for people."""
        (self.path / "reports").mkdir(parents=True, exist_ok=True)
        return self.path / "reports" / name

    def delta(self, name: str, version: int | None = None) -> DeltaTable:
        """The table as it is now, or as it was."""
        return DeltaTable((self.place / name).uri, version, self.place.delta_options())

    def delta_if_any(self, name: str) -> DeltaTable | None:
        """None in a lake that is older than the table, and has not been upgraded."""
        try:
            return self.delta(name)
        except TableNotFoundError:
            return None

    @_retried_on(DeltaError, attempts=10)  # of two writers that create or widen a table at once, one loses
    def writable(self, table: Table) -> DeltaTable:
        """The table as it is now, made or given its missing columns if need be."""
        snapshot = self.delta_if_any(table.name) or self._create(table)
        if missing := missing_columns(table, snapshot):
            snapshot.alter.add_columns(
                [f for f in Schema.from_arrow(table.schema).fields if f.name in missing]
            )
            return self.delta(table.name)
        return snapshot

    def files(self, name: str, batches: Collection[str] | None = None) -> list[str]:
        """The table's live Parquet files, in all partitions or some."""
        is_narrowed = batches is not None and self.layout.tables[name].partitioned
        where = among("batch", batches or ()) if is_narrowed else None
        return self._unless_changed(name, ("files", where), lambda snapshot: live_files(snapshot, where))

    def small_rows(self, name: str) -> list[dict]:
        """`read_small` of a table as it is now. The rows are shared, so they must not be changed."""
        return self._unless_changed(name, "rows", read_small)

    def _unless_changed(
        self, name: str, what: Hashable, read: Callable[[DeltaTable], list[Any]]
    ) -> list[Any]:
        """Each step of a run reads every table's log, and listing a local one costs far less."""
        key, commit = (self.place / name, what), last_commit(self.place / name)
        with _READING:
            known, found = _READ.get(key, (None, []))
        if commit is None or commit != known:
            found = read(snapshot) if (snapshot := self.delta_if_any(name)) else []
            with _READING:
                _READ[key] = commit, found
        return list(found)

    def versions(self) -> dict[str, int]:
        """Of each table that it has."""
        return {name: table.version() for name in self.layout.tables if (table := self.delta_if_any(name))}

    def settings(self) -> "Settings":
        return self.state().settings

    def settings_if_any(self) -> "Settings | None":
        state = self.state_if_any()
        return state.settings if state else None

    def state(self) -> "State":
        """As an upgrade would leave it, so that reading a lake never needs one."""
        if (state := self.state_if_any()) is None:
            raise TrimarfError(f"There is no lake at {self}. `trimarf run SOURCE --lake PATH` makes one.")
        return state

    def state_if_any(self) -> "State | None":
        from trimarf_assets.lake.state import state_of

        row = self.last_settings()
        return state_of(row, self.layout) if row else None

    def recipes(self) -> list[Recipe]:
        """The state's. A query takes them as stored if it can, as the settings' classes are slow to load."""
        row = self.last_settings()
        if row and row.get("layout") == self.layout.signature:
            return [Recipe(*each) for each in json.loads(row["recipes"])]
        return self.state().recipes

    def last_settings(self, snapshot: DeltaTable | None = None) -> dict | None:
        """The row of `settings` that holds, or None where there is no lake."""
        real = str(self) if self.place.is_remote else self.path.resolve().as_posix()
        if found := _UNUSABLE.search(real):
            raise TrimarfError(f"Delta tables can't live under a path that holds {found[0]!r}: {self}")
        if not (snapshot or _is_lake(self.place)):
            return None
        history = read_small(snapshot) if snapshot else self.small_rows(SETTINGS.name)
        last = max(history, key=lambda row: row["number"], default=None)
        if last and last["format_version"] > FORMAT_VERSION:
            raise TrimarfError(
                f"The lake at {self} has format version {last['format_version']}, and this release "
                f"reads up to version {FORMAT_VERSION}. Upgrade trimarf-assets."
            )
        return last

    def claim_folder(self) -> None:
        """Keep the tables from being scattered among someone's own files."""
        for name in self.place.names():
            is_table = name in self.layout.tables and _is_table_or_empty(self.place / name)
            if not (is_table or name in FOLDERS or name.startswith(".")):
                raise TrimarfError(f"{self} holds other files ({name}). Give --lake a new folder.")

    def _create(self, table: Table) -> DeltaTable:
        return DeltaTable.create(
            (self.place / table.name).uri,
            table.schema,
            mode="ignore",
            partition_by=["batch"] if table.partitioned else None,
            name=table.name,
            description=table.description,
            # The log keeps each file's least and greatest values, and a takedown must leave no text there.
            configuration={"delta.dataSkippingStatsColumns": table.key[0]},
            storage_options=self.place.delta_options(),
        )

    def overwrite(
        self,
        table: Table,
        rows: "pa.Table",
        where: str | None,
        snapshot: DeltaTable,
        note: Mapping[str, str] | None = None,
    ) -> None:
        """Swap the rows that match for new ones in one commit, unless they changed since `snapshot`."""
        write_deltalake(
            snapshot,
            fitted(rows, table, snapshot),
            mode="overwrite",
            predicate=where,
            writer_properties=row_groups(table),
            commit_properties=CommitProperties(dict(note or {}), _COMMIT.max_commit_retries),
        )

    @on_conflict
    def append(self, table: Table, rows: "pa.Table") -> None:
        snapshot = self.writable(table)
        write_deltalake(snapshot, fitted(rows, table, snapshot), mode="append", commit_properties=_COMMIT)

    def extend(self, table: Table, rows: "pa.Table", snapshot: DeltaTable) -> None:
        """Add rows, unless anyone else has written since `snapshot`, which then moves on."""
        write_deltalake(
            snapshot,
            fitted(rows, table, snapshot),
            mode="append",
            commit_properties=CommitProperties(max_commit_retries=0),
        )

    @on_conflict
    def replace_objects(self, table: Table, batch: str, rows: "pa.Table") -> None:
        """Commit whole objects of one partition, in place of any rows that they had."""
        objects = among("object_id", set(rows["object_id"].to_pylist()))
        self.overwrite(table, rows, f"batch = {literal(batch)} AND {objects}", self.writable(table))

    @on_conflict
    def delete(self, table: Table, where: str) -> None:
        """Writes nothing if no row matches."""
        if snapshot := self.delta_if_any(table.name):
            snapshot.delete(where, writer_properties=row_groups(table), commit_properties=_COMMIT)

    def forget_failures(self, where: str) -> None:
        """Drop failure rows, so that their objects are pending again."""
        for stage in self.layout.stages.values():
            self.delete(stage.table, f"error IS NOT NULL AND {where}")


def _is_lake(place: Place) -> bool:
    return any(name.endswith(".json") for name in (place / SETTINGS.name / "_delta_log").names())


def _is_table_or_empty(place: Place) -> bool:
    return place.is_folder() and ("_delta_log" in (names := place.names()) or not names)
