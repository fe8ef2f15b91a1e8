"""A lake for a process that asks about it again and again."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from deltalake import DeltaTable

from trimarf_assets.lake.delta import by_partition, live_files
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.recipe import Recipe
from trimarf_assets.lake.schemas import SETTINGS
from trimarf_assets.lake.store import Lake


@dataclass
class _Log:
    table: DeltaTable
    version: int | None = None
    files: dict[str, list[str]] = field(default_factory=dict)
    """By partition."""


class FollowedLake(Lake):
    """As current as `Lake`, but it reads only the commits that it has not seen. Safe between threads."""

    def __init__(self, location: str | Path, layout: Layout) -> None:
        super().__init__(location, layout)
        self._logs: dict[str, _Log] = {}
        self._recipes: tuple[list[str], list[Recipe]] | None = None
        self._lock = threading.Lock()
        self.recipes()  # says so now if there is no lake

    def files(self, name: str, batches: Collection[str] | None = None) -> list[str]:
        with self._lock:
            if name not in self._logs:
                if (table := self.delta_if_any(name)) is None:
                    return []
                self._logs[name] = _Log(table)
            files = self._followed(name).files
        chosen = files if batches is None or not self.layout.tables[name].partitioned else batches
        return [file for batch in chosen for file in files.get(batch, ())]

    def recipes(self) -> list[Recipe]:
        files = self.files(SETTINGS.name) if self._recipes else []
        if self._recipes is None or self._recipes[0] != files:
            self._recipes = files, super().recipes()
        return self._recipes[1]

    def _followed(self, name: str) -> _Log:
        log = self._logs[name]
        log.table.update_incremental()
        if log.version != log.table.version():
            log.version, log.files = log.table.version(), by_partition(live_files(log.table))
        return log
