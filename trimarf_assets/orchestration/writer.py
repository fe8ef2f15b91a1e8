"""Adds the bookkeeping to a stage's rows, and commits them a few times a minute."""

import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Self

import polars as pl

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.mesh_tables import RENDERS
from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.schemas import REMOVALS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.table import Table

COMMIT_SECONDS = 30
COMMIT_BYTES = 128 * 2**20

_SPENT = ("images", "input_tokens", "output_tokens", "cost", "seconds")
_IDENTITY = ("object_id", "fingerprint", "content_hash", "inputs")


def removed_objects(lake: Lake) -> list[str]:
    return [row["object_id"] for row in lake.read_small(lake.main.delta(REMOVALS.name))]


class Writer:
    """Rows go to every object in `wanted` that has their fingerprint. Leaving commits what is left."""

    def __init__(
        self,
        lake: Lake,
        table: Table,
        batch: str,
        run_id: str,
        wanted: pl.DataFrame,
        report: Callable[[int], None],
    ) -> None:
        self._lake, self._table, self._batch, self._run_id = lake, table, batch, run_id
        self._wanted = wanted.select(_IDENTITY)
        self._report = report
        self._schema = pl.Schema(table.schema)
        self._written: set[str] = set()
        self._buffer: list[pl.DataFrame] = []
        self._added_at = self._committed_at = time.monotonic()

    @property
    def done(self) -> int:
        return len(self._written)

    def left(self) -> pl.DataFrame:
        return self._wanted.filter(~pl.col("object_id").is_in(self._written))

    def add(self, rows: pl.DataFrame) -> None:
        """Take newly computed rows."""
        if rows.is_empty():
            return
        rows = rows.drop("fingerprint", strict=False).join(
            self._wanted.select("object_id", "fingerprint"), on="object_id"
        )
        self.share(rows.with_columns(seconds=(time.monotonic() - self._added_at) / len(rows)))

    def share(self, rows: pl.DataFrame) -> None:
        """Take rows that carry a fingerprint. Their cost stays with the object that they were made for."""
        rows = (
            rows.rename({"object_id": "made_for"})
            .drop("content_hash", "inputs", strict=False)
            .join(self._wanted, on="fingerprint")
        )
        is_original = pl.col("object_id") == pl.col("made_for")
        if "error" in rows.columns:
            rows = rows.filter(is_original | pl.col("error").is_null())
        rows = rows.with_columns(
            *(
                pl.when(is_original).then(name).otherwise(0).alias(name)
                for name in _SPENT
                if name in rows.columns
            ),
            batch=pl.lit(self._batch),
            run_id=pl.lit(self._run_id),
            updated_at=pl.lit(datetime.now(UTC)),
        )
        self._buffer.append(
            rows.select(
                (pl.col(name) if name in rows.columns else pl.lit(None)).cast(type_).alias(name)
                for name, type_ in self._schema.items()
            )
        )
        self._written.update(rows["object_id"])
        self._report(self.done)
        self._added_at = time.monotonic()
        is_due = self._added_at - self._committed_at > COMMIT_SECONDS
        if is_due or sum(frame.estimated_size() for frame in self._buffer) > COMMIT_BYTES:
            self._commit()

    def _commit(self) -> None:
        if self._buffer:
            rows = pl.concat(self._buffer).sort("object_id", maintain_order=True)
            self._buffer = []
            rows = rows.filter(~pl.col("object_id").is_in(removed_objects(self._lake)))
            if not rows.is_empty():
                self._lake.replace_objects(self._table, self._batch, rows.to_arrow())
        self._committed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._commit()


def record_failures(lake: Lake, db: Connection, batch: str, faults: Mapping[str, BadObject]) -> None:
    """Outside any run: objects of the partition whose files can't be had."""
    wanted = db.sql(f"""
        SELECT object_id, fingerprint, content_hash, []::VARCHAR[] AS inputs
        FROM pending JOIN objects USING (object_id)
        WHERE stage = '{RENDERS.name}' AND {among("object_id", faults)}
    """).pl()
    with Writer(lake, RENDERS, batch, "fetch", wanted, lambda done: None) as writer:
        for object_id in wanted["object_id"]:
            fault = faults[object_id]
            writer.add(
                pl.DataFrame({"object_id": [object_id], "error_kind": fault.kind, "error": fault.reason})
            )
