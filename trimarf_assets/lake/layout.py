"""What a lake should hold: its own tables, and those of the stages that it is handed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from trimarf_assets.digest import digest
from trimarf_assets.lake.schemas import OBJECTS, OWN_TABLES
from trimarf_assets.lake.table import Table

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration:
    """What the lake needs to know of a stage. `stages.stage` explains the fields."""

    table: Table
    version: int
    settings: Callable[["Settings"], Sequence[Any]]
    hinted: Callable[["Settings"], bool]
    after_review: bool
    parts: Callable[["Settings"], list[dict[str, Any]]] | None

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def reads_file(self) -> bool:
        return OBJECTS.name in self.table.reads

    def is_idle(self, settings: "Settings") -> bool:
        return self.parts is not None and not self.parts(settings)

    def digest(self, settings: "Settings") -> str:
        """Of all that shapes the stage's rows, but for the rows that it reads."""
        shaping = [each.identity() if hasattr(each, "identity") else each for each in self.settings(settings)]
        versions = self.version, settings.versions.get(self.name, 1)
        return digest([self.name, versions, sorted(self.table.reads), shaping])


class Layout:
    def __init__(self, stages: Iterable[Declaration]) -> None:
        """Each stage comes after those that it reads."""
        self.stages: Mapping[str, Declaration] = {stage.name: stage for stage in stages}
        self.tables: Mapping[str, Table] = {
            table.name: table for table in (*OWN_TABLES, *(stage.table for stage in self.stages.values()))
        }

    @cached_property
    def signature(self) -> str:
        """It changes with any table, column or stage's version."""
        tables = {name: [table.reads, [c.name for c in table.columns]] for name, table in self.tables.items()}
        return digest([tables, [(name, stage.version) for name, stage in self.stages.items()]])

    def inputs_of(self, stage: str) -> list[str]:
        """The stages that it reads, in order."""
        return [name for name in self.stages if name in self.tables[stage].reads]

    def upstream_of(self, *stages: str) -> list[str]:
        """These stages and all that they need, in order."""
        needed = set(stages)
        for name in reversed(list(self.stages)):
            if name in needed:
                needed.update(self.inputs_of(name))
        return [name for name in self.stages if name in needed]

    def lineage(self, settings: "Settings", *stages: str) -> str:
        """A digest of all the settings behind these stages' rows, for caches outside the tables."""
        return digest([self.stages[name].digest(settings) for name in self.upstream_of(*stages)])
