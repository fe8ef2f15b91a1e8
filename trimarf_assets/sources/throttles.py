"""Waiting for hosts that throttle. All the downloads from one host wait together."""

import threading
import time

from trimarf_assets.notices import say_once

_LONGEST_GUESS = 60
"""Seconds between tries at a host that does not say how long to wait."""


class Throttles:
    def __init__(self, patience: float, stop: threading.Event) -> None:
        self._patience, self._stop = patience, stop
        self._noting = threading.Lock()
        self._since: dict[str, float] = {}
        self._until: dict[str, float] = {}

    def refused(self, host: str, seconds: float | None) -> None:
        """Where the host states no wait, it is as long as the throttle has lasted, and so doubles."""
        now = time.monotonic()
        lasted = now - self._since.setdefault(host, now)
        self.pause(host, max(1, min(lasted, _LONGEST_GUESS) if seconds is None else seconds))

    def served(self, host: str) -> None:
        self._since.pop(host, None)

    def pause(self, host: str, seconds: float) -> None:
        with self._noting:
            self._until[host] = max(self._until.get(host, 0), time.monotonic() + seconds)

    def wait(self, host: str) -> bool:
        """False, at once, if that would take more than the patience that is left, or the run is stopped."""
        while (until := self._until.get(host, 0)) > (now := time.monotonic()):
            if until - self._since.get(host, now) > self._patience:
                return False
            say_once(f"{host} is throttling downloads, so they wait and then go on.")
            if self._stop.wait(until - now):
                return False
        return True
