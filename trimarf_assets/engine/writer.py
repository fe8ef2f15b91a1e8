"""Adds the bookkeeping to a stage's rows, and commits them a few times a minute."""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Self

import polars as pl

from trimarf_assets.digest import digest
from trimarf_assets.engine.lakes import LAYOUT
from trimarf_assets.engine.planner import work_left
from trimarf_assets.engine.removal import erase_rows, removed_objects
from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.table import USAGE
from trimarf_assets.progress import Progress
from trimarf_assets.sources import cache
from trimarf_assets.stages import Stage

COMMIT_SECONDS = 30
COMMIT_BYTES = 128 * 2**20

_SPENT = (*(column.name for column in USAGE), "seconds")
_MARKS = ("content_hash", "recipe", "inputs")


def wanted_rows(db: Connection, stage: Stage, only: Collection[str] | None = None) -> pl.DataFrame:
    """The objects that wait for a stage, with the marks that their rows are to bear once they are `ready`.

    In order of id, so that each file covers a range of ids and readers can skip the others.
    """
    is_input, is_own = among("stage", LAYOUT.inputs_of(stage.name)), among("stage", [stage.name])
    accepted, caption = (
        ("JOIN stg_accepted USING (object_id)", "caption") if stage.after_review else ("", "NULL")
    )
    return db.sql(f"""
        WITH work AS (
            SELECT object_id, NOT bool_or({is_input}) AS ready
            FROM {work_left([stage.name])} ANTI JOIN removals USING (object_id)
            WHERE {"true" if only is None else among("object_id", only)}
            GROUP BY object_id HAVING bool_or({is_own})
        ),
        results AS (
            SELECT object_id, list(result ORDER BY result) AS results
            FROM stg_current WHERE {is_input} GROUP BY object_id
        )
        SELECT
            work.*, content_hash, first_batch, recipe, coalesce(results, []) AS inputs,
            md5(concat(recipe, to_json(inputs), {caption})) AS fingerprint,
            object_id IN (SELECT object_id FROM stg_stage_rows WHERE {is_own}) AS had_rows
        FROM work
        JOIN objects USING (object_id)
        JOIN (SELECT object_id, recipe FROM stg_wanted WHERE is_present AND {is_own}) USING (object_id)
        LEFT JOIN results USING (object_id)
        {accepted}
        ORDER BY object_id
    """).pl()


class Writer:
    """Rows go to every object in `wanted` that has their fingerprint. Leaving commits what is left."""

    def __init__(
        self,
        lake: Lake,
        db: Connection,
        stage: Stage,
        batch: str,
        run_id: str,
        wanted: pl.DataFrame,
        progress: Progress,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`clock` gives the rows' `seconds`."""
        self._lake, self._stage, self._batch, self._run_id = lake, stage, batch, run_id
        self._db = db.within([batch])  # its own, as other threads may be reading `db`
        self._wanted = wanted.select("object_id", "fingerprint", *_MARKS)
        self._had_rows = set(wanted.filter("had_rows")["object_id"])
        self._progress = progress
        self._schema = pl.Schema(stage.table.schema)
        self._written: set[str] = set()
        self.removed: set[str] = set()
        """As of the last commit."""
        self._buffer: list[pl.DataFrame] = []
        self._clock, self._added_at, self._committed_at = clock, clock(), time.monotonic()

    @property
    def done(self) -> int:
        return len(self._written)

    def left(self) -> pl.DataFrame:
        return self._wanted.filter(~pl.col("object_id").is_in(self._written))

    def add(self, rows: pl.DataFrame) -> None:
        """Take newly computed rows."""
        if rows.is_empty():
            return
        rows = rows.join(self._wanted.select("object_id", "fingerprint"), on="object_id")
        self.share(rows.with_columns(seconds=(self._clock() - self._added_at) / len(rows)))

    def share(self, rows: pl.DataFrame) -> None:
        """Take rows that carry a fingerprint. Their cost stays with the object that they were made for."""
        rows = (
            rows.rename({"object_id": "made_for"})
            .drop(_MARKS, strict=False)
            .join(self._wanted, on="fingerprint")
        )
        is_original = pl.col("object_id") == pl.col("made_for")
        rows = rows.filter(is_original | pl.col("error").is_null())
        rows = rows.with_columns(
            *(
                pl.when(is_original).then(name).otherwise(0).alias(name)
                for name in _SPENT
                if name in rows.columns
            ),
            result=pl.col("object_id").replace_strict(self._results(rows), return_dtype=pl.String),
            batch=pl.lit(self._batch),
            run_id=pl.lit(self._run_id),
            updated_at=pl.lit(datetime.now(UTC)),
        )
        if again := self._written.intersection(rows["object_id"]):  # they had failed, and a copy has not
            self._buffer = [frame.filter(~pl.col("object_id").is_in(again)) for frame in self._buffer]
        self._buffer.append(rows.select(self._schema.names()).cast(self._schema))
        self._written.update(rows["object_id"])
        self._progress(self._stage.name, self.done, len(self._wanted))
        self._added_at = self._clock()
        is_due = time.monotonic() - self._committed_at > COMMIT_SECONDS
        if is_due or sum(frame.estimated_size() for frame in self._buffer) > COMMIT_BYTES:
            self._commit()

    def _results(self, rows: pl.DataFrame) -> dict[str, str]:
        """By object. Rows that equal the stored ones keep their `result`, so nothing after them is redone."""
        results = self._digests(rows)
        if redone := self._had_rows & results.keys():
            stored = self._db.sql(f"FROM raw.{self._stage.name} WHERE {among('object_id', redone)}").pl()
            before = self._digests(stored)
            for object_id, result in stored.select("object_id", "result").unique().iter_rows():
                if before[object_id] == results[object_id]:
                    results[object_id] = result
        return results

    def _digests(self, rows: pl.DataFrame) -> dict[str, str]:
        """Nulls are left out, so that a new column changes nothing until it is filled."""
        stage = self._stage
        rows = rows.select("object_id", "content_hash", "error", *stage.result).sort(stage.table.key)
        return {
            object_id: digest([stage.name, [{k: v for k, v in row.items() if v is not None} for row in own]])
            for object_id, own in rows.rows_by_key("object_id", named=True).items()
        }

    def _commit(self) -> None:
        if self._buffer:
            rows = pl.concat(self._buffer).sort("object_id", maintain_order=True)
            self._buffer = []
            rows = rows.filter(~pl.col("object_id").is_in(self._removed()))
            if not rows.is_empty():
                self._lake.replace_objects(self._stage.table, self._batch, rows.to_arrow())
                if late := self._removed().intersection(rows["object_id"]):  # taken down during the commit
                    erase_rows(self._lake, self._stage.table, late)
        self._committed_at = time.monotonic()

    def _removed(self) -> set[str]:
        """Those of the wanted objects that have been taken down since."""
        self.removed = set(removed_objects(self._lake)).intersection(self._wanted["object_id"])
        return self.removed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._commit()
        # What was in flight at the takedown has arrived since.
        for object_id in self._removed() if error[0] else self.removed:
            open_replies(self._lake).forget(object_id)
        cache.evict(self.removed)
