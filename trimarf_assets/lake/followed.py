"""A lake for a process that asks about it again and again."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from deltalake import DeltaTable

from trimarf_assets.lake.schemas import SETTINGS, TABLES
from trimarf_assets.lake.store import Lake, by_partition, live_files


@dataclass
class _Log:
    table: DeltaTable
    version: int | None = None
    files: dict[str, list[str]] = field(default_factory=dict)
    """By partition."""


class FollowedLake(Lake):
    """As current as `Lake`, but it reads only the commits that it has not seen. Safe between threads."""

    def __init__(self, location: str | Path) -> None:
        super().__init__(location)
        self._logs: dict[str, _Log] = {}
        self._recipe: tuple[list[str], list] | None = None
        self._lock = threading.Lock()
        self.recipe()  # says so now if there is no lake

    def files(self, name: str, batches: Collection[str] | None = None) -> list[str]:
        with self._lock:
            if name not in self._logs and not self.has(name):
                return []
            files = self._followed(name).files
        chosen = files if batches is None or not TABLES[name].partitioned else batches
        return [file for batch in chosen for file in files.get(batch, ())]

    def recipe(self) -> list:
        files = self.files(SETTINGS.name) if self._recipe else []
        if self._recipe is None or self._recipe[0] != files:
            self._recipe = files, super().recipe()
        return self._recipe[1]

    def _followed(self, name: str) -> _Log:
        if name not in self._logs:
            self._logs[name] = _Log(self.delta(name))
        log = self._logs[name]
        log.table.update_incremental()
        if log.version != log.table.version():
            log.version, log.files = log.table.version(), by_partition(live_files(log.table))
        return log
