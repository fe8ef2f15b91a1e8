"""Adds the bookkeeping to a stage's rows, and commits them a few times a minute."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Self

import polars as pl

from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import Table

COMMIT_SECONDS = 30
COMMIT_BYTES = 128 * 2**20

_SPENT = ("images", "input_tokens", "output_tokens", "cost", "seconds")
_IDENTITY = ("object_id", "fingerprint", "content_hash", "inputs")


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
            self._lake.replace_objects(self._table, self._batch, rows.to_arrow())
        self._committed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._commit()
