"""Brings one partition of one stage up to date: finds what is pending, computes it, commits as it goes."""

import time
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from trimarf_assets.errors import BudgetSpent, Postponed
from trimarf_assets.lake import query, views
from trimarf_assets.lake.replies import SUBJECT, open_replies
from trimarf_assets.lake.schemas import MESH_STAGES, STAGES
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.head_start import finish_imports
from trimarf_assets.orchestration.mesh_rows import MeshRows
from trimarf_assets.orchestration.stage import Chunk, Stage
from trimarf_assets.orchestration.tools import Tools, release_mesh_workers, start_mesh_workers
from trimarf_assets.orchestration.writer import Writer, removed_objects
from trimarf_assets.settings import Settings
from trimarf_assets.sources.cache import evict

CHUNK_SECONDS = 20
"""Chunks grow until one takes about this long, which bounds what a killed run loses."""
LARGEST_CHUNK = 32

Progress = Callable[[str, int, int], None]
"""Told the stage, the objects done and the objects to do."""


@dataclass(frozen=True)
class Outcome:
    computed: int
    shared: int
    """Objects that took their rows from an exact copy."""
    waiting: int
    """Objects that an earlier stage has yet to reach."""
    seconds: float = 0.0
    """Spent on the stage's own work: not on finding, reading or committing rows."""


class Reading(NamedTuple):
    """A partition, and the settings by which it is judged."""

    settings: Settings
    db: query.Connection

    @staticmethod
    def of(lake: Lake, batch: str) -> "Reading":
        return Reading(settings := lake.settings(), query.connect(lake, [batch], settings))


class Runner:
    def __init__(
        self,
        lake: Lake,
        stage: Stage,
        batch: str,
        run_id: str,
        progress: Progress,
        reading: Reading | None = None,
    ) -> None:
        """`reading` spares reading the partition again, where nothing has been written since."""
        self._lake, self._stage, self._batch, self._run_id = lake, stage, batch, run_id
        self._progress = progress
        self._settings, self._db = reading or Reading.of(lake, batch)
        self._tools = Tools(self._settings, open_replies(lake, run_id, batch))
        self._inputs = [name for name in stage.table.reads if name in STAGES]
        self._seconds = 0.0

    def run(self, only: Collection[str] | None = None) -> Outcome:
        table = self._stage.table
        pending = self._pending(only)
        ready = pending.filter("ready")
        if table not in MESH_STAGES:
            release_mesh_workers()
        if ready.is_empty():
            return Outcome(0, 0, len(pending))

        def report(done: int) -> None:
            self._progress(table.name, done, len(ready))

        report(0)
        if table in MESH_STAGES:
            evict(removed_objects(self._lake))  # a takedown elsewhere could not reach this machine's cache
        with Writer(self._lake, table, self._batch, self._run_id, ready, report) as writer:
            for rows in self._finished_elsewhere(ready):
                writer.share(rows)
            shared = writer.done
            # A copy waits for its original's rows. If that failed, as by a dead link, it has its own turn.
            tried: list[str] = []
            while ids := _originals(writer.left().filter(~pl.col("object_id").is_in(tried))):
                tried += ids
                with closing(self._compute(ids)) as results:
                    for rows in results:
                        writer.add(rows)
        if table in MESH_STAGES:
            self._tools.fetcher.finish()
        return Outcome(writer.done - shared, shared, len(pending) - len(ready), self._seconds)

    def _pending(self, only: Collection[str] | None) -> pl.DataFrame:
        """In order of id, so that each file covers a range of ids and readers can skip the others."""
        return self._db.sql(f"""
            WITH work AS (
                SELECT
                    object_id,
                    any_value(fingerprint) FILTER (stage = '{self._stage.table.name}') AS fingerprint,
                    NOT bool_or({among("stage", self._inputs)}) AS ready
                FROM pending
                WHERE {"true" if only is None else among("object_id", only)}
                GROUP BY object_id
            ),
            inputs AS (
                SELECT object_id, list(fingerprint ORDER BY step) AS inputs
                FROM stg_wanted WHERE {among("stage", self._inputs)} GROUP BY object_id
            )
            SELECT work.*, content_hash, first_batch, coalesce(inputs, []) AS inputs
            FROM work JOIN objects USING (object_id) LEFT JOIN inputs USING (object_id)
            WHERE fingerprint IS NOT NULL
            ORDER BY object_id
        """).pl()

    def _finished_elsewhere(self, ready: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Rows with the wanted fingerprints: an exact copy's, or those of a variant and its lake."""
        table = self._stage.table
        batches = {self._batch, *ready["first_batch"]}
        left = set(ready["fingerprint"])
        for lake in (self._lake, *self._lake.relatives()):
            stored = f"({views.scan(table, lake.files(table.name, batches))})"
            donors = self._db.execute(
                f"SELECT fingerprint, min(object_id) FROM {stored} "
                f"WHERE error IS NULL AND {among('fingerprint', left)} GROUP BY ALL ORDER BY 2"
            ).fetchall()
            left -= {fingerprint for fingerprint, _ in donors}
            for start in range(0, len(donors), LARGEST_CHUNK):
                ids = [object_id for _, object_id in donors[start : start + LARGEST_CHUNK]]
                yield self._db.sql(f"FROM {stored} WHERE {among('object_id', ids)}").pl()

    def _compute(self, ids: list[str]) -> Generator[pl.DataFrame, None, None]:
        asks_vlm = self._stage.asks_vlm(self._settings)
        with self._timed():
            start_mesh_workers(self._settings, [self._stage.table.name], len(ids))
            if self._stage.table not in MESH_STAGES:
                finish_imports()
            largest = self._tools.vlm.objects_at_once if asks_vlm else LARGEST_CHUNK
        if asks_vlm and self._settings.vlm.base_url:
            # Twice the limit, so that slots stay full while some requests are backing off.
            return self._overlapped(ids, lanes=2 * self._settings.vlm.concurrency)
        return self._in_turn(_chunks(ids, largest))

    def _in_turn(self, chunks: Iterator[list[str]]) -> Generator[pl.DataFrame, None, None]:
        """Mesh work is begun a chunk ahead, so that no worker waits for a download or a slow neighbour."""
        begun: list[MeshRows] = []
        try:
            for ids in chunks:
                chunk = self._read(ids)
                with self._timed(), self._tools.turn:
                    rows = self._stage.compute(chunk, self._tools)
                    if isinstance(rows, MeshRows):
                        begun.append(rows)
                        rows = begun.pop(0).rows() if len(begun) > 1 else pl.DataFrame()
                if not rows.is_empty():
                    yield rows
            while begun:
                with self._timed():
                    rows = begun.pop().rows()
                yield rows
        finally:
            for unfinished in begun:
                unfinished.close()

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._seconds += time.monotonic() - started

    def _overlapped(self, ids: list[str], lanes: int) -> Generator[pl.DataFrame, None, None]:
        """Each object on its own, so that none waits for another's slowest reply."""
        queue: Iterator[str] = iter(ids)
        running: set[Future[pl.DataFrame]] = set()
        fault: BaseException | None = None
        with ThreadPoolExecutor(lanes) as pool:
            try:
                while True:
                    running |= {
                        pool.submit(self._compute_one, i) for i in islice(queue, lanes - len(running))
                    }
                    if not running:
                        break
                    with self._timed():
                        finished, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in finished:
                        if (error := future.exception()) is None:
                            yield future.result()
                            continue
                        if fault is None or isinstance(fault, Postponed):
                            fault = error
                        if isinstance(error, BudgetSpent) or not isinstance(error, Postponed):
                            queue = iter(())
            except BaseException:  # interrupted, or the rows can't be written
                self._tools.stop()
                raise
        if fault:
            raise fault

    def _compute_one(self, object_id: str) -> pl.DataFrame:
        SUBJECT.set(object_id)
        with self._tools.turn:
            rows = self._stage.compute(self._read([object_id]), self._tools)
            return rows.rows() if isinstance(rows, MeshRows) else rows

    def _read(self, ids: list[str]) -> Chunk:
        chosen = among("object_id", ids)
        objects = self._db.sql(f"FROM objects WHERE {chosen}").pl()
        return {
            "objects": objects if self._stage.table in MESH_STAGES else self._tools.for_agents(objects),
            **{name: self._db.sql(f"FROM raw.{name} WHERE {chosen}").pl() for name in self._inputs},
        }


def _chunks(ids: list[str], largest: int) -> Iterator[list[str]]:
    """Each is sized by how long it was until the next was asked for."""
    queue, size = iter(ids), min(2, largest)
    while chunk := list(islice(queue, size)):
        started = time.monotonic()
        yield chunk
        fits = int(len(chunk) * CHUNK_SECONDS / (time.monotonic() - started + 1e-3))
        size = max(1, min(fits, 4 * size, largest))


def _originals(objects: pl.DataFrame) -> list[str]:
    return objects.unique("fingerprint", keep="first", maintain_order=True)["object_id"].to_list()
