"""Takes a partition through several stages at once, so that no resource waits for another.

The objects go in waves, each in a thread of its own, and each through the stages in order. A wave enters a
stage when the wave before has left it. So one is downloaded while others are drawn, embedded and described.
Every wave and stage is an ordinary `Runner`, which finds its work in the lake and commits it there.
"""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from trimarf_assets.engine.head_start import finish_imports, start_ahead
from trimarf_assets.engine.runner import Report, Runner, Snapshot
from trimarf_assets.engine.tools import Toolbox, start_mesh_workers
from trimarf_assets.errors import BudgetSpent, Postponed
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.progress import Progress
from trimarf_assets.sources.addresses import is_remote
from trimarf_assets.stages import Stage

SMALLEST_WAVE, LARGEST_WAVE = 8, 64
"""Distinct contents. Finding and committing a wave's rows costs about what two objects do."""
_UNDER_WAY = 4


class _Content(NamedTuple):
    """Exact copies go in one wave, where they share the work."""

    object_ids: list[str]
    stages: list[str]
    uri: str


@dataclass
class _Passage:
    """One wave in one stage."""

    stage: Stage
    tools: Toolbox
    total: int
    done: int = 0
    report: Report = field(default_factory=lambda: Report(0, 0, 0))
    makes_room: threading.Event = field(default_factory=threading.Event)


class _SharedClock:
    """Divides the time among the stages at work, so that the `seconds` of their rows add up to the run's."""

    def __init__(self) -> None:
        self._lock, self._at_work, self._shown, self._read_at = threading.Lock(), 0, 0.0, time.monotonic()

    def __call__(self, joining: int = 0) -> float:
        with self._lock:
            now = time.monotonic()
            self._shown += (now - self._read_at) / max(self._at_work, 1)
            self._read_at, self._at_work = now, self._at_work + joining
            return self._shown

    @contextmanager
    def sharing(self) -> Iterator[None]:
        self(1)
        try:
            yield
        finally:
            self(-1)


class Waves:
    def __init__(self, lake: Lake, stages: Sequence[Stage], batch: str, run_id: str) -> None:
        self._lake, self._stages, self._batch, self._run_id = lake, stages, batch, run_id
        self._passages: dict[str, list[_Passage]] = {}
        self._postponed: dict[str, Postponed] = {}
        self._reporting, self._clock = threading.Lock(), _SharedClock()

    def run(self, snapshot: Snapshot, only: Collection[str] | None, progress: Progress) -> bool:
        """False, with nothing done, where the stages may as well take turns."""
        self._settings, self._db = snapshot
        self._progress, names = progress, [stage.name for stage in self._stages]
        found = self._db.execute(f"""
            SELECT list(DISTINCT object_id), list(DISTINCT stage), min(uri)
            FROM pending JOIN objects USING (object_id)
            WHERE {among("stage", names)} AND {"true" if only is None else among("object_id", only)}
            GROUP BY content_hash ORDER BY min(object_id)
        """).fetchall()  # fmt: skip
        contents = [_Content(*row) for row in found]
        due = [stage for stage in self._stages if any(stage.name in content.stages for content in contents)]
        self._start_ahead(due, len(contents))
        if len(contents) < 2 * SMALLEST_WAVE or len(due) < 2 or not self._has_another_resource(contents, due):
            return False
        self._tools = Toolbox(self._settings, open_replies(self._lake, self._run_id, self._batch), self._lake)
        waves = list(_waves(contents, max(LARGEST_WAVE, self._tools.lanes)))
        for stage in due:
            tools = self._tools.for_another_stage(stage)
            totals = (sum(len(c.object_ids) for c in wave if stage.name in c.stages) for wave in waves)
            self._passages[stage.name] = [_Passage(stage, tools, total) for total in totals]
        with ThreadPoolExecutor(_UNDER_WAY, "trimarf-wave") as pool:
            try:
                for future in as_completed([pool.submit(self._carry, *wave) for wave in enumerate(waves)]):
                    future.result()
            except BaseException:  # The other waves commit what they have, and end.
                self._tools.stop()
                raise
        return True

    def report(self, stage: str) -> Report:
        """What the waves did in a stage. Raises why some objects had to stay pending there, if any did."""
        if fault := self._postponed.pop(stage, None):
            raise fault
        return sum((passage.report for passage in self._passages.get(stage, ())), Report(0, 0, 0))

    def _start_ahead(self, stages: Sequence[Stage], objects: int) -> None:
        start_mesh_workers(self._settings, [stage.name for stage in stages], objects)
        start_ahead(self._settings, stages)

    def _has_another_resource(self, contents: Sequence[_Content], stages: Sequence[Stage]) -> bool:
        """An endpoint, the network or a GPU. A CPU alone is kept busy by any one stage."""
        if self._settings.vlm.base_url and any(stage.asks_vlm(self._settings) for stage in stages):
            return True
        if not any(stage.workers for stage in stages):
            return False
        return any(is_remote(content.uri) for content in contents) or has_accelerator()

    def _carry(self, number: int, wave: Sequence[_Content]) -> None:
        object_ids = [object_id for content in wave for object_id in content.object_ids]
        # All waves keep the settings with which the first began, as they share its tools.
        snapshot = Snapshot(self._settings, self._db.within([self._batch]))
        try:
            for passages in self._passages.values():
                if number:
                    passages[number - 1].makes_room.wait()
                if self._tools.is_stopped:
                    return
                if passages[number].total:
                    self._pass(passages[number], object_ids, snapshot)
                passages[number].makes_room.set()
        except BaseException:
            self._tools.stop()
            raise
        finally:
            for passages in self._passages.values():
                passages[number].makes_room.set()

    def _pass(self, passage: _Passage, object_ids: list[str], snapshot: Snapshot) -> None:
        stage = passage.stage

        def note(name: str, done: int, total: int) -> None:
            # The next wave's requests take the slots that this one's last replies leave empty.
            if stage.asks_vlm(self._settings) and total - done <= self._tools.lanes // 2:
                passage.makes_room.set()
            with self._reporting:
                passage.done, passage.total, own = done, total, self._passages[name]
                self._progress(name, sum(each.done for each in own), sum(each.total for each in own))

        snapshot.db.refresh()
        runner = Runner(
            self._lake, stage, self._batch, self._run_id, note, snapshot, passage.tools, self._clock
        )
        try:
            with self._clock.sharing():
                passage.report = runner.run(object_ids)
        except Postponed as fault:  # The wave's other objects go on.
            if not isinstance(self._postponed.get(stage.name), BudgetSpent):
                self._postponed[stage.name] = fault
        if passage.total and not passage.done:
            note(stage.name, 0, 0)


def has_accelerator() -> bool:
    finish_imports()
    from trimarf_assets.models.device import placement

    return placement().device.type != "cpu"


def _waves(contents: Sequence[_Content], largest: int) -> Iterator[Sequence[_Content]]:
    """The first are small, so that the later stages start soon, and the last, so that all end together."""
    start = 0
    while left := len(contents) - start:
        size = max(SMALLEST_WAVE, min(largest, 2 * start, 2 * left // 3))
        size = left if left - size < SMALLEST_WAVE // 2 else size
        yield contents[start : start + size]
        start += size
