"""Noticing that this process was suspended, as by Ctrl-Z or a closed laptop, which time limits can't tell."""

import threading
import time
from functools import cache

_TICK, _GAP = 0.25, 2.0
"""Seconds. Ticks further apart than the gap mean that the process did not run in between."""


class _Clock:
    def __init__(self) -> None:
        self.ticked = self.woke = time.time()
        threading.Thread(target=self._run, name="suspension", daemon=True).start()

    def tick(self) -> None:
        now = time.time()  # not `monotonic`, which stands still while the machine sleeps
        if now - self.ticked > _GAP:
            self.woke = now
        self.ticked = now

    def _run(self) -> None:
        while True:
            time.sleep(_TICK)
            self.tick()


@cache
def _clock() -> _Clock:
    return _Clock()


def last_awakening() -> float:
    """It has changed between two calls if the process was suspended between them."""
    _clock().tick()
    return _clock().woke
