"""Reading and writing a lake's Delta tables."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from deltalake import CommitProperties, DeltaTable, QueryBuilder, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.recipe import digest, recipe_rows
from trimarf_assets.lake.schemas import FORMAT_VERSION, OPTIONAL, SETTINGS, STAGES, TABLES
from trimarf_assets.lake.table import BYTES, Table
from trimarf_assets.machine import cache_folder

if TYPE_CHECKING:  # a query needs neither, and they are slow to load
    import pyarrow as pa

    from trimarf_assets.settings import Settings

# Beside its tables, a lake keeps these.
FOLDERS = ("dagster", "replies", "variants", "reports", "progress", "derived", "weights")
RECIPES = "_recipes"
"""In the settings' folder: each version's recipe, for readers that can't work it out. Delta skips a `_`."""
# delta-rs turns a path into a URL and back, and these do not survive the trip.
_UNUSABLE = re.compile(r"[\[\]|^\\]|%[0-9a-fA-F]{2}")
_COMMIT = CommitProperties(max_commit_retries=100)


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


def among(column: str, values: Collection[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, values))})" if values else "false"


class Lake:
    """Delta tables in a folder or under an S3 prefix. Making one touches no storage."""

    def __init__(self, location: str | Path) -> None:
        self.place = Place.at(location)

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
        return Lake(above.uri) if self.place.parent.name == "variants" and _is_lake(above) else self

    def variants(self) -> dict[str, "Lake"]:
        """Small lakes inside this one, each holding a sample of its objects under other settings."""
        folder = self.place / "variants"
        return {name: Lake((folder / name).uri) for name in folder.names() if _is_lake(folder / name)}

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

    def has(self, name: str) -> bool:
        """False for an optional table that nothing has been written to."""
        return name not in OPTIONAL or _has_commits(self.place / name)

    def writable(self, table: Table) -> DeltaTable:
        """The table as it is now. An optional one is made if need be."""
        if not self.has(table.name):
            self._create(table)
        return self.delta(table.name)

    def files(self, name: str, batches: Collection[str] | None = None) -> list[str]:
        """The table's live Parquet files, in all partitions or some."""
        only = among("batch", batches) if batches is not None and TABLES[name].partitioned else None
        return live_files(self.delta(name), only) if self.has(name) else []

    def settings(self) -> "Settings":
        settings = self.settings_if_any()
        if settings is None:
            raise TrimarfError(f"There is no lake at {self}. `trimarf run SOURCE --lake PATH` makes one.")
        return settings

    def settings_if_any(self) -> "Settings | None":
        from pydantic import ValidationError

        from trimarf_assets.settings import Settings

        text = self._settings_text()
        try:
            return Settings.model_validate_json(text) if text else None
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise TrimarfError(f"The lake sets {key}, which needs a later trimarf-assets.") from error

    def recipe(self) -> list:
        """The rows of `RECIPE` under the lake's settings."""
        text = self._settings_text()
        stored = text and self._recipe_file(text).read()
        return json.loads(stored) if stored else recipe_rows(self.settings())

    def _recipe_file(self, settings: str) -> Place:
        name = hashlib.md5(settings.encode(), usedforsecurity=False).hexdigest()
        return self.place / SETTINGS.name / RECIPES / name

    def _settings_text(self) -> str | None:
        real = str(self) if self.place.is_remote else self.path.resolve().as_posix()
        if found := _UNUSABLE.search(real):
            raise TrimarfError(f"Delta tables can't live under a path that holds {found[0]!r}: {self}")
        if not _is_lake(self.place):
            return None
        history = self.read_small(self.delta(SETTINGS.name))
        if not history:
            return None
        latest = max(history, key=lambda row: row["number"])
        if latest["format_version"] != FORMAT_VERSION:
            raise TrimarfError(
                f"The lake at {self} has format version {latest['format_version']}, and this release "
                f"reads version {FORMAT_VERSION}. Upgrade trimarf-assets."
            )
        return latest["settings"]

    def save_settings(self, settings: "Settings") -> None:
        """Creates the lake if need be. Settings come last, so a lake that has them has all its tables."""
        if self.settings_if_any() is None:
            self.claim_folder()
            for table in TABLES.values():
                if table.name not in OPTIONAL:
                    self._create(table)
        self._recipe_file(settings.model_dump_json()).write(json.dumps(recipe_rows(settings)).encode())
        self._append_settings(settings)

    @on_conflict
    def _append_settings(self, settings: "Settings") -> None:
        import pyarrow as pa

        snapshot = self.delta(SETTINGS.name)
        number = len(self.read_small(snapshot)) + 1
        row = {
            "number": number,
            "format_version": FORMAT_VERSION,
            "settings": settings.model_dump_json(),
            "changed_at": datetime.now(UTC),
        }
        self.overwrite(SETTINGS, pa.Table.from_pylist([row], SETTINGS.schema), f"number = {number}", snapshot)

    def claim_folder(self) -> None:
        """Keep the tables from being scattered among someone's own files."""
        for name in self.place.names():
            is_table = name in TABLES and _is_table_or_empty(self.place / name)
            if not (is_table or name in FOLDERS or name.startswith(".")):
                raise TrimarfError(f"{self} holds other files ({name}). Give --lake a new folder.")

    @_retried_on(DeltaError, attempts=5)  # of two writers that create a table at once, one loses
    def _create(self, table: Table) -> None:
        DeltaTable.create(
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

    @staticmethod
    def read_small(snapshot: DeltaTable) -> list[dict]:
        """All the rows of a small, unpartitioned table."""
        found = QueryBuilder().register("small", snapshot).execute("SELECT * FROM small")
        return [row for rows in found for row in rows.to_struct_array().to_pylist()]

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
            rows.select(table.schema.names).cast(table.schema),
            mode="overwrite",
            predicate=where,
            writer_properties=layout(table),
            commit_properties=CommitProperties(dict(note or {}), _COMMIT.max_commit_retries),
        )

    def append(self, table: Table, rows: "pa.Table") -> None:
        write_deltalake(
            self.writable(table), rows.cast(table.schema), mode="append", commit_properties=_COMMIT
        )

    @on_conflict
    def replace_objects(self, table: Table, batch: str, rows: "pa.Table") -> None:
        """Commit whole objects of one partition, in place of any rows that they had."""
        objects = among("object_id", set(rows["object_id"].to_pylist()))
        self.overwrite(table, rows, f"batch = {literal(batch)} AND {objects}", self.writable(table))

    @on_conflict
    def delete(self, table: Table, where: str) -> None:
        """Writes nothing if no row matches."""
        self.delta(table.name).delete(where, writer_properties=layout(table), commit_properties=_COMMIT)

    def forget_failures(self, where: str) -> None:
        """Drop failure rows, so that their objects are pending again."""
        for table in STAGES.values():
            self.delete(table, f"error IS NOT NULL AND {where}")


def live_files(snapshot: DeltaTable, where: str | None = None) -> list[str]:
    """Delta gives local paths as they are, but S3 keys percent-encoded."""
    uris = snapshot.file_uris(file_pruning_predicate=where)
    return [unquote(uri) if uri.startswith("s3://") else uri for uri in uris]


def partition_of(file: str) -> str:
    return file.replace("\\", "/").rsplit("/", 2)[1].removeprefix("batch=")


def by_partition(files: Iterable[str]) -> dict[str, list[str]]:
    """A partition that has none gives an empty list."""
    grouped = defaultdict(list)
    for file in files:
        grouped[partition_of(file)].append(file)
    return grouped


def last_made_from(snapshot: DeltaTable) -> str | None:
    """The digest of its inputs that the table's last commit noted."""
    return next(iter(snapshot.history(1))).get("made_from")


def layout(table: Table) -> WriterProperties:
    """Small row groups let a reader fetch one object's pictures without its neighbours'."""
    has_blobs = any(column.type == BYTES for column in table.columns)
    return WriterProperties(compression="SNAPPY", max_row_group_size=60 if has_blobs else 16_384)


def _is_lake(place: Place) -> bool:
    return _has_commits(place / SETTINGS.name)


def _has_commits(table: Place) -> bool:
    return any(name.endswith(".json") for name in (table / "_delta_log").names())


def _is_table_or_empty(place: Place) -> bool:
    return place.is_folder() and ("_delta_log" in (names := place.names()) or not names)
