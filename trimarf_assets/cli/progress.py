"""A bar for each stage on a terminal, and a line now and then in a log."""

import sys
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from rich import progress
from rich.console import Console

from trimarf_assets.cli.output import say

LOG_SECONDS = 30


def waiting(what: str) -> AbstractContextManager:
    """A spinner on a terminal, for work whose size is not known."""
    return Console(stderr=True).status(what) if sys.stderr.isatty() else nullcontext()


class Bars:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description:<18}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=300,
            redirect_stdout=False,
        )
        self._tasks: dict[str, progress.TaskID] = {}
        self._logged_at = time.monotonic()

    def partition(self, batch: str, number: int, total: int) -> None:
        while self._tasks:
            self._bars.remove_task(self._tasks.popitem()[1])
        if total > 1:
            say(f"Partition {number} of {total}: {batch}")

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage, total=total)
        self._bars.update(self._tasks[stage], completed=done, total=total)
        if self._bars.disable and (done == total or time.monotonic() - self._logged_at > LOG_SECONDS):
            self._logged_at = time.monotonic()
            say(f"{stage}: {done} of {total}")

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()
