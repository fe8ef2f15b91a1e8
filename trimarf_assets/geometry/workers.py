"""Worker processes for mesh work, so that a loader that hangs or crashes costs one object.

The parent imports neither OpenGL nor Open3D: both clash with torch in one process.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.util import Finalize
from tempfile import TemporaryDirectory
from typing import Any

from loky.backend.context import LokyContext
from pebble import ProcessExpired, ProcessPool

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry import worker_process
from trimarf_assets.geometry.faults import out_of_memory, past_limit
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.suspension import last_awakening
from trimarf_assets.settings.geometry import Axis, Cloud, Limits, Mesh, MeshOptions, Views

Rows = list[dict[str, Any]]

_START_SECONDS = 300
_BEFORE_QUEUES = 100
"""A priority at exit, above those at which `multiprocessing` closes its own queues and locks."""


@dataclass(frozen=True)
class MeshJob:
    file: ModelFile
    seed: int
    up: Axis | None = None
    """The up axis that the object's source declares. Like `mesh.up`, it yields to the file's own."""
    stance: Stance | None = None
    """How the object was found to stand and face, if that has been done."""


class MeshWorkers:
    """Pools that start on first use. Each job gives its table's rows, or the reason why it has none."""

    def __init__(self, limits: Limits, processes: int | None = None) -> None:
        self._limits = limits
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._processes = processes or min(cores, 16)
        self._threads = max(cores // self._processes, 1)
        # One pool a stage, because Open3D brings its own OpenGL libraries.
        self._pools: dict[str, ProcessPool] = {}
        self._sizes: dict[str, int] = {}
        self._proven: set[str] = set()
        self._scratch: TemporaryDirectory[str] | None = None
        self._at_exit: Finalize | None = None
        self._lock = threading.RLock()

    def render(self, jobs: Sequence[MeshJob], mesh: Mesh, views: Views) -> list[Rows | BadObject]:
        with self.begin(jobs, mesh, views) as results:
            return results()

    def sample(self, jobs: Sequence[MeshJob], mesh: Mesh, cloud: Cloud) -> list[Rows | BadObject]:
        with self.begin(jobs, mesh, cloud) as results:
            return results()

    def start(self, options: MeshOptions, jobs: int) -> None:
        """Start the workers that so many jobs can keep busy, without waiting. None may be at work."""
        stage, size = _stage(options), min(jobs, self._processes)
        with self._lock:
            if self._sizes.get(stage, 0) < size:
                self._stop([stage] if stage in self._pools else [])
                self._sizes[stage] = size
                self._schedule(stage, _START_SECONDS, worker_process.describe)

    def describe(self, stage: str) -> str:
        """What does the stage's work here. Raises TrimarfError if nothing can."""
        try:
            return self._schedule(stage, _START_SECONDS, worker_process.describe).result()
        except (ProcessExpired, TimeoutError) as error:
            raise TrimarfError(f"The workers that make the {stage} do not start: {error}.") from error

    def close(self) -> None:
        with self._lock:
            self._stop(list(self._pools))
            if self._scratch:
                self._scratch.cleanup()
                self._scratch = None
            if self._at_exit:
                self._at_exit.cancel()
                self._at_exit = None

    @contextmanager
    def begin(
        self, jobs: Sequence[MeshJob], mesh: Mesh, options: MeshOptions
    ) -> Iterator[Callable[[], list[Rows | BadObject]]]:
        """Queue the jobs, and give a function that waits for them. Leaving cancels what is not done."""
        stage = _stage(options)

        def start(job: MeshJob) -> Future[Rows]:
            stance = job.stance or Stance(job.up if mesh.up == "auto" else mesh.up)
            arguments = (job.file, stance, job.seed, options, self._limits)
            return self._schedule(stage, self._limits.seconds, worker_process.work, *arguments)

        def finish(job: MeshJob, future: Future[Rows]) -> Rows | BadObject:
            # A worker may die of what an earlier file did to it, or be killed from outside: try once more.
            # And the time for which this process was suspended is not the file's.
            with suppress(ProcessExpired):
                outcome = self._outcome(future)
                if not (isinstance(future.exception(), TimeoutError) and awake_since != last_awakening()):
                    return outcome
            try:
                return self._outcome(start(job))
            except ProcessExpired as error:
                self.describe(stage)
                return BadObject("crash", f"The file crashed its loader (exit code {error.exitcode}).")

        if jobs and stage not in self._proven:
            self.describe(stage)
            self._proven.add(stage)
        awake_since = last_awakening()
        futures = [start(job) for job in jobs]
        try:
            yield lambda: [finish(job, future) for job, future in zip(jobs, futures, strict=True)]
        finally:
            for future in futures:
                future.cancel()

    def _stop(self, stages: list[str]) -> None:
        for stage in stages:
            self._pools[stage].stop()
        for stage in stages:
            self._pools.pop(stage).join()
            del self._sizes[stage]
            self._proven.discard(stage)

    def _outcome(self, future: Future[Rows]) -> Rows | BadObject:
        try:
            return future.result()
        except BadObject as fault:
            return fault
        except TimeoutError:
            return past_limit("The model took too many seconds to load and draw", "seconds", self._limits)
        except (ProcessExpired, MemoryError) as error:
            if isinstance(error, ProcessExpired) and error.exitcode != worker_process.OUT_OF_MEMORY:
                raise
            return out_of_memory(self._limits)

    def _schedule(self, stage: str, seconds: float, function: Callable[..., Any], *args: Any) -> Future[Any]:
        with self._lock:
            self._scratch = self._scratch or TemporaryDirectory(prefix="trimarf-", ignore_cleanup_errors=True)
            # A child process, such as a run of Dagster's, calls no `atexit` hook and waits for its children.
            self._at_exit = self._at_exit or Finalize(None, self.close, exitpriority=_BEFORE_QUEUES)
            if stage not in self._pools:
                self._pools[stage] = ProcessPool(
                    self._sizes.setdefault(stage, self._processes),
                    initializer=worker_process.start,
                    initargs=[stage, self._limits, self._threads, self._scratch.name],
                    context=LokyContext(),  # unlike `spawn`, it does not run the caller's script again
                )
            return self._pools[stage].schedule(function, [stage, *args], timeout=seconds)


def _stage(options: MeshOptions) -> str:
    return "cloud" if isinstance(options, Cloud) else "views"


def check_rendering() -> str:
    """Draw a test view in a worker, and name the driver that drew it. Raises TrimarfError if none can."""
    workers = MeshWorkers(Limits(), processes=1)
    try:
        return workers.describe("views")
    finally:
        workers.close()
