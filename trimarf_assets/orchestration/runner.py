"""Brings one partition of one stage up to date: finds what is pending, computes it, commits as it goes."""

import time
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import polars as pl

from trimarf_assets.errors import BudgetSpent, Postponed
from trimarf_assets.lake import query
from trimarf_assets.lake.replies import SUBJECT, open_replies
from trimarf_assets.lake.schemas import MESH_STAGES, STAGES
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.stage import Chunk, Stage
from trimarf_assets.orchestration.tools import Tools, release_mesh_workers
from trimarf_assets.orchestration.writer import Writer, removed_objects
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


class Runner:
    def __init__(self, lake: Lake, stage: Stage, batch: str, run_id: str, progress: Progress) -> None:
        self._lake, self._stage, self._batch, self._run_id = lake, stage, batch, run_id
        self._progress = progress
        self._settings = lake.settings()
        self._db = query.connect(lake, [batch], self._settings)
        self._tools = Tools(self._settings, open_replies(lake, run_id, batch))
        self._inputs = [name for name in stage.table.reads if name in STAGES]

    def run(self, only: Collection[str] | None = None) -> Outcome:
        table = self._stage.table
        pending = self._pending(only)
        ready = pending.filter("ready")
        if table not in MESH_STAGES:
            release_mesh_workers(self._settings.limits)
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
        return Outcome(writer.done - shared, shared, len(pending) - len(ready))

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
            stored = f"({query.scan(table, lake.files(table.name, batches))})"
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
        if asks_vlm and self._settings.vlm.base_url:
            # Twice the limit, so that slots stay full while some requests are backing off.
            yield from self._overlapped(ids, lanes=2 * self._settings.vlm.concurrency)
            return
        largest = self._tools.vlm.objects_at_once if asks_vlm else LARGEST_CHUNK
        queue, size = iter(ids), min(2, largest)
        while chunk := list(islice(queue, size)):
            started = time.monotonic()
            yield self._compute_chunk(chunk)
            fits = int(len(chunk) * CHUNK_SECONDS / (time.monotonic() - started + 1e-3))
            size = max(1, min(fits, 4 * size, largest))

    def _overlapped(self, ids: list[str], lanes: int) -> Iterator[pl.DataFrame]:
        """Each object on its own, so that none waits for another's slowest reply."""
        queue: Iterator[str] = iter(ids)
        running: set[Future[pl.DataFrame]] = set()
        fault: BaseException | None = None
        with ThreadPoolExecutor(lanes) as pool:
            try:
                while True:
                    running |= {
                        pool.submit(self._compute_chunk, [i]) for i in islice(queue, lanes - len(running))
                    }
                    if not running:
                        break
                    finished, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in finished:
                        if (error := future.exception()) is None:
                            yield future.result()
                            continue
                        if fault is None or isinstance(fault, Postponed):
                            fault = error
                        if isinstance(error, BudgetSpent) or not isinstance(error, Postponed):
                            queue = iter(())
            finally:
                self._tools.stop()
        if fault:
            raise fault

    def _compute_chunk(self, ids: list[str]) -> pl.DataFrame:
        SUBJECT.set(ids[0])  # a chunk that asks an endpoint holds one object
        with self._tools.turn:
            return self._stage.compute(self._read(ids), self._tools)

    def _read(self, ids: list[str]) -> Chunk:
        chosen = among("object_id", ids)
        objects = self._db.sql(f"FROM objects WHERE {chosen}").pl()
        return {
            "objects": objects if self._stage.table in MESH_STAGES else self._tools.for_agents(objects),
            **{name: self._db.sql(f"FROM raw.{name} WHERE {chosen}").pl() for name in self._inputs},
        }


def _originals(objects: pl.DataFrame) -> list[str]:
    return objects.unique("fingerprint", keep="first", maintain_order=True)["object_id"].to_list()
