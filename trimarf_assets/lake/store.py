"""Reading and writing a lake's Delta tables."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, WriterProperties, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError
from pydantic import ValidationError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.schemas import FORMAT_VERSION, SETTINGS, STAGES, TABLES
from trimarf_assets.lake.table import BYTES, Table
from trimarf_assets.settings import Settings

# Beside its tables, a lake keeps these.
FOLDERS = ("dagster", "replies", "variants", "reports")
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
    """A folder of Delta tables. Making one touches no storage."""

    def __init__(self, location: str | Path) -> None:
        if re.match(r"\w{2,}:/", str(location)):
            raise TrimarfError("A lake must be a folder, not a URL.")
        self.path = Path(location).expanduser().absolute()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def main(self) -> "Lake":
        """The lake itself or, for a variant, the lake that it was drawn from."""
        above = self.path.parent.parent
        is_variant = self.path.parent.name == "variants" and (above / SETTINGS.name / "_delta_log").is_dir()
        return Lake(above) if is_variant else self

    def variants(self) -> dict[str, "Lake"]:
        """Small lakes inside this one, each holding a sample of its objects under other settings."""
        logs = sorted(self.path.glob(f"variants/*/{SETTINGS.name}/_delta_log"))
        return {log.parent.parent.name: Lake(log.parent.parent) for log in logs}

    def relatives(self) -> list["Lake"]:
        """The other lakes whose rows this one may reuse."""
        return [lake for lake in (self.main, *self.main.variants().values()) if lake.path != self.path]

    def report(self, name: str) -> Path:
        """Where to write a file that is meant for people."""
        (self.path / "reports").mkdir(exist_ok=True)
        return self.path / "reports" / name

    def delta(self, name: str) -> DeltaTable:
        """The table as it is now."""
        return DeltaTable(self.path / name)

    def files(self, name: str, batches: Collection[str] | None = None) -> list[str]:
        """The table's live Parquet files, in all partitions or some."""
        only = among("batch", batches) if batches is not None and TABLES[name].partitioned else None
        return self.delta(name).file_uris(file_pruning_predicate=only)

    def settings(self) -> Settings:
        settings = self.settings_if_any()
        if settings is None:
            raise TrimarfError(f"There is no lake at {self}. `trimarf run SOURCE --lake PATH` makes one.")
        return settings

    def settings_if_any(self) -> Settings | None:
        if found := _UNUSABLE.search(self.path.resolve().as_posix()):
            raise TrimarfError(f"Delta tables can't live under a path that holds {found[0]!r}: {self}")
        if not any((self.path / SETTINGS.name / "_delta_log").glob("*.json")):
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
        try:
            return Settings.model_validate_json(latest["settings"])
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise TrimarfError(f"The lake sets {key}, which needs a later trimarf-assets.") from error

    def save_settings(self, settings: Settings) -> None:
        """Creates the lake if need be. Settings come last, so a lake that has them has all its tables."""
        if self.settings_if_any() is None:
            self.claim_folder()
            for table in TABLES.values():
                self._create(table)
        self._append_settings(settings)

    @on_conflict
    def _append_settings(self, settings: Settings) -> None:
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
        self.path.mkdir(parents=True, exist_ok=True)
        for entry in self.path.iterdir():
            is_table = entry.name in TABLES and entry.is_dir() and _holds_at_most_a_log(entry)
            if not (is_table or entry.name in FOLDERS or entry.name.startswith(".")):
                raise TrimarfError(f"{self} holds other files ({entry.name}). Give --lake a new folder.")

    @_retried_on(DeltaError, attempts=5)  # of two writers that create a table at once, one loses
    def _create(self, table: Table) -> None:
        DeltaTable.create(
            self.path / table.name,
            table.schema,
            mode="ignore",
            partition_by=["batch"] if table.partitioned else None,
            name=table.name,
            description=table.description,
        )

    @staticmethod
    def read_small(snapshot: DeltaTable) -> list[dict]:
        """All the rows of a small, unpartitioned table."""
        import pyarrow.parquet as pq

        return [row for file in snapshot.file_uris() for row in pq.ParquetFile(file).read().to_pylist()]

    def overwrite(
        self,
        table: Table,
        rows: pa.Table,
        where: str | None,
        snapshot: DeltaTable,
        note: Mapping[str, str] | None = None,
    ) -> None:
        """Swap the rows that match for new ones in one commit, unless they changed since `snapshot`."""
        # Small row groups let a reader fetch one object's pictures without its neighbours'.
        has_blobs = any(column.type == BYTES for column in table.columns)
        write_deltalake(
            snapshot,
            rows.select(table.schema.names).cast(table.schema),
            mode="overwrite",
            predicate=where,
            writer_properties=WriterProperties(
                compression="SNAPPY", max_row_group_size=60 if has_blobs else 16_384
            ),
            commit_properties=CommitProperties(dict(note or {}), _COMMIT.max_commit_retries),
        )

    def append(self, table: Table, rows: pa.Table) -> None:
        write_deltalake(
            self.delta(table.name), rows.cast(table.schema), mode="append", commit_properties=_COMMIT
        )

    @on_conflict
    def replace_objects(self, table: Table, batch: str, rows: pa.Table) -> None:
        """Commit whole objects of one partition, in place of any rows that they had."""
        objects = among("object_id", set(rows["object_id"].to_pylist()))
        self.overwrite(table, rows, f"batch = {literal(batch)} AND {objects}", self.delta(table.name))

    @on_conflict
    def forget_failures(self, where: str) -> None:
        """Drop failure rows, so that their objects are pending again. Writes nothing if none match."""
        for name in STAGES:
            self.delta(name).delete(f"error IS NOT NULL AND ({where})", commit_properties=_COMMIT)


def _holds_at_most_a_log(folder: Path) -> bool:
    return all(entry.name == "_delta_log" for entry in folder.iterdir()) or (folder / "_delta_log").is_dir()
