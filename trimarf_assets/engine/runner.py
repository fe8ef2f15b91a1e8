"""Brings one partition of one stage up to date: finds what is pending, computes it, commits as it goes."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import NamedTuple

import polars as pl

from trimarf_assets.engine.budget import note_refusal
from trimarf_assets.engine.chunks import subjects, tabulate
from trimarf_assets.engine.head_start import finish_imports
from trimarf_assets.engine.lakes import LAYOUT
from trimarf_assets.engine.mesh_work import MeshWork
from trimarf_assets.engine.removal import despite_takedowns, removed_objects
from trimarf_assets.engine.tools import Toolbox, start_mesh_workers
from trimarf_assets.engine.writer import Writer, wanted_rows
from trimarf_assets.errors import BudgetSpent, Postponed
from trimarf_assets.lake import query, views
from trimarf_assets.lake.delta import by_partition
from trimarf_assets.lake.replies import SUBJECT, open_replies
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.progress import Progress
from trimarf_assets.settings import Settings
from trimarf_assets.sources.cache import evict
from trimarf_assets.stages import Objects, Outcomes, Stage

CHUNK_SECONDS = 20
"""Chunks grow until one takes about this long, which bounds what a killed run loses."""
LARGEST_CHUNK = 32
_SEARCHED = 20
"""Partitions that are searched for a copy's rows, beside those that are known to hold the content."""


@dataclass(frozen=True)
class Report:
    computed: int
    shared: int
    """Objects that took their rows from an exact copy."""
    waiting: int
    """Objects that an earlier stage has yet to reach."""
    seconds: float = 0.0
    """Spent on the stage's own work: not on finding, reading or committing rows."""

    def __add__(self, later: "Report") -> "Report":
        computed, shared = self.computed + later.computed, self.shared + later.shared
        return Report(computed, shared, later.waiting, self.seconds + later.seconds)


class Snapshot(NamedTuple):
    """A partition, and the settings by which it is judged."""

    settings: Settings
    db: query.Connection

    @staticmethod
    def of(lake: Lake, batch: str) -> "Snapshot":
        """For writing to, so the lake is upgraded first."""
        if not (state := lake.state()).is_stored:
            upgrade(lake)
            state = lake.state()
        return Snapshot(state.settings, query.connect(lake, [batch], state))

    def renewed(self, lake: Lake, batch: str) -> "Snapshot":
        """As `of` would give it now."""
        state = lake.state()
        if (state.settings, state.recipes) != (self.settings, self.db.recipes):
            return Snapshot.of(lake, batch)
        self.db.refresh()
        return self


class Runner:
    """It takes up the objects that are ready when it starts, so it may run beside the stages before it."""

    def __init__(
        self,
        lake: Lake,
        stage: Stage,
        batch: str,
        run_id: str,
        progress: Progress,
        snapshot: Snapshot | None = None,
        tools: Toolbox | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`snapshot` spares reading the partition again, where nothing has been written since."""
        self._lake, self._stage, self._batch, self._run_id = lake, stage, batch, run_id
        self._progress, self._clock = progress, clock
        self._settings, self._db = snapshot or Snapshot.of(lake, batch)
        self._tools = tools or Toolbox(self._settings, open_replies(lake, run_id, batch), lake)
        self._seconds, self._reading = 0.0, threading.Lock()

    def run(self, only: Collection[str] | None = None) -> Report:
        attempts = count()

        def attempt() -> Report:
            if next(attempts):
                self._db = self._db.within([self._batch])
            return self._run(only)

        try:
            return despite_takedowns(self._lake, attempt)
        except BudgetSpent:
            note_refusal(self._lake, self._settings)
            raise

    def _run(self, only: Collection[str] | None) -> Report:
        stage = self._stage
        pending = wanted_rows(self._db, stage, only)
        ready = pending.filter("ready")
        if ready.is_empty():
            return Report(0, 0, len(pending))
        self._progress(stage.name, 0, len(ready))
        removed = removed_objects(self._lake)
        if stage.reads_file:
            evict(removed)  # a takedown elsewhere could not reach this machine's cache
        with Writer(
            self._lake, self._db, stage, self._batch, self._run_id, ready, self._progress, self._clock
        ) as writer:
            for rows in self._finished_elsewhere(ready):
                writer.share(rows)
            shared = writer.done
            # A copy waits for its original's rows. If that failed, as by a dead link, it has its own turn.
            tried = list(removed)
            while ids := _originals(writer.left().filter(~pl.col("object_id").is_in(tried))):
                tried += ids
                with closing(self._compute(ids)) as results:
                    for rows in results:
                        writer.add(rows)
        if stage.reads_file:
            self._tools.fetcher.finish()
        return Report(writer.done - shared, shared, len(pending) - len(ready), self._seconds)

    def _finished_elsewhere(self, ready: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Rows with the wanted fingerprints: an exact copy's, or those of a variant and its lake."""
        table = self._stage.table
        batches = {self._batch, *ready["first_batch"]}
        left = set(ready["fingerprint"])
        for lake in (self._lake, *self._lake.relatives()):
            # A copy may have had its turn before its original. Delta lists the latest files first.
            files = by_partition(lake.files(table.name))
            near = [file for batch in {*islice(files, _SEARCHED), *batches} for file in files[batch]]
            stored = f"({views.scan(table, near)})"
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
            start_mesh_workers(self._settings, [self._stage.name], len(ids))
            if not self._stage.workers:
                finish_imports()
        if asks_vlm and self._tools.lanes:
            return self._overlapped(ids, self._tools.lanes)
        return self._in_turn(_chunks(ids, lambda: self._tools.objects_at_once() or LARGEST_CHUNK))

    def _in_turn(self, chunks: Iterator[list[str]]) -> Generator[pl.DataFrame, None, None]:
        """Mesh work is begun a chunk ahead, so that no worker waits for a download or a slow neighbour."""
        begun: list[tuple[list[str], Outcomes]] = []
        ahead = 1 if self._stage.workers else 0
        try:
            for ids in chain(chunks, [[]] * ahead):
                if self._tools.is_stopped:
                    raise Postponed("The run was stopped.")
                objects = self._read(ids) if ids else []
                with self._timed():
                    if objects:
                        own = [subject.object_id for subject in objects]
                        begun.append((own, self._stage.compute(objects, self._tools)))
                    is_due = begun and (len(begun) > ahead or not ids)
                    rows = tabulate(self._stage, *begun.pop(0)) if is_due else None
                if rows is not None:
                    yield rows
        finally:
            for _, outcomes in begun:
                if isinstance(outcomes, MeshWork):
                    outcomes.close()

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = self._clock()
        yield
        self._seconds += self._clock() - started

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
        if object_id in removed_objects(self._lake):  # since the step began, and it must not be sent out
            return pl.DataFrame()
        SUBJECT.set(object_id)
        with self._reading:
            objects = self._read([object_id])
        return tabulate(self._stage, [object_id], self._stage.compute(objects, self._tools))

    def _read(self, ids: list[str]) -> Objects:
        chunk = {}
        own = [self._stage.name] if self._stage.parts else []
        for name in {OBJECTS.name, *self._stage.table.reads, *own}:
            stored = f"raw.{name}" if name in LAYOUT.stages else name
            chunk[name] = self._db.sql(f"FROM {stored} WHERE {among('object_id', ids)}").pl()
        return subjects(self._stage, chunk, self._settings)


def _chunks(ids: list[str], largest: Callable[[], int]) -> Iterator[list[str]]:
    """Each is sized by how long it was until the next was asked for."""
    queue, size = iter(ids), min(2, largest())
    while chunk := list(islice(queue, size)):
        started = time.monotonic()
        yield chunk
        fits = int(len(chunk) * CHUNK_SECONDS / (time.monotonic() - started + 1e-3))
        size = max(1, min(fits, 4 * size, largest()))


def _originals(objects: pl.DataFrame) -> list[str]:
    return objects.unique("fingerprint", keep="first", maintain_order=True)["object_id"].to_list()
