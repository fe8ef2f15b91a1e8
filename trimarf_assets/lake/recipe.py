"""Which rows count as done: those of each stage's present recipe, and those that earlier releases made."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.table import BOOL, FLOAT, INT, TEXT, Column, Table

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings

RECIPE = Table(
    "recipe",
    "What the SQL models need to know of the stages and the settings. A set of stages is a sum of bits.",
    (
        Column("stage", TEXT, "The stage's table."),
        Column("digest", TEXT, "Of its version and the settings that shape it."),
        Column("hinted", BOOL, "Whether its rows depend on the file's name."),
        Column("is_present", BOOL, "True on one row a stage: the recipe that new rows get."),
        Column("is_old", BOOL, "Whether this release would make other rows."),
        Column("threshold", FLOAT, "The gate's."),
        Column("step", INT, "The stage's place in their order."),
        Column("reads_file", BOOL, "Whether it needs the 3D file."),
        Column("after_review", BOOL, "Whether it is made on request, for accepted objects."),
        Column("bit", INT, "The stage, as a set."),
        Column("needs", INT, "The stage and all that come before it. None of them if it is idle."),
        Column("skips", INT, "The stages before it that this recipe did without."),
        Column("tied", INT, "The stages that read those."),
        Column("parts", TEXT, "For a stage whose work the user divides into parts, those, as JSON."),
    ),
    key=("stage", "digest"),
)


class Recipe(NamedTuple):
    """A row of `RECIPE`."""

    stage: str
    digest: str | None
    hinted: bool
    is_present: bool
    is_old: bool
    threshold: float | None
    step: int
    reads_file: bool
    after_review: bool
    bit: int
    needs: int
    skips: int
    tied: int
    parts: str | None = None


class Earlier(NamedTuple):
    """A stage's recipe in an earlier release. Its rows count as done until the user changes that stage."""

    stage: str
    digest: str | None
    """None where that release marked the rows with nothing but their content."""
    hinted: bool
    is_old: bool
    """False where only the way of taking the digest has changed."""
    threshold: float | None
    known: Sequence[str]
    """The stages of that release."""

    def skips(self, layout: Layout) -> set[str]:
        """The stages that have since been put before this one."""
        new = [name for name in layout.inputs_of(self.stage) if name not in self.known]
        return set(layout.upstream_of(*new)) - set(self.known)

    def is_outdated(self, layout: Layout) -> bool:
        return self.is_old or bool(self.skips(layout))

    def tied(self, layout: Layout) -> set[str]:
        """The stages whose old rows stand or fall with this one's, as they did without the same stages."""
        skips = self.skips(layout)
        readers = (name for name, stage in layout.stages.items() if not stage.after_review)
        return {self.stage, *skips, *(name for name in readers if skips & set(layout.inputs_of(name)))}


def untouched(earlier: Iterable[Earlier], stages: Collection[str], layout: Layout) -> list[Earlier]:
    """Those that still hold when these stages are to be redone."""
    return [each for each in earlier if each.tied(layout).isdisjoint(stages)]


def recipes(layout: Layout, settings: "Settings", earlier: Iterable[Earlier] = ()) -> list[Recipe]:
    steps = {name: step for step, name in enumerate(layout.stages, start=1)}

    def bits(names: Iterable[str]) -> int:
        return sum(1 << steps[name] for name in names)

    present = {
        name: Recipe(
            *(name, stage.digest(settings), stage.hinted(settings), True, False, settings.gate.threshold),
            *(steps[name], stage.reads_file, stage.after_review),
            *(bits([name]), 0 if stage.is_idle(settings) else bits(layout.upstream_of(name)), 0, 0),
            json.dumps(stage.parts(settings)) if stage.parts else None,
        )
        for name, stage in layout.stages.items()
    }
    former = [
        present[each.stage]._replace(
            digest=each.digest,
            hinted=each.hinted,
            is_present=False,
            is_old=each.is_outdated(layout),
            threshold=each.threshold if each.is_old else settings.gate.threshold,
            skips=bits(each.skips(layout)),
            tied=bits(each.tied(layout)),
        )
        for each in earlier
        if each.digest != present[each.stage].digest
    ]
    return [*present.values(), *former]
