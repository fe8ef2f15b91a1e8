"""The stages that are declared in `stages/`, and lakes that are handed them."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from trimarf_assets import stages
from trimarf_assets.lake.followed import FollowedLake
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.store import Lake
from trimarf_assets.stages import Stage


def _declared() -> dict[str, Stage]:
    """By distance from the catalog. Among equals, in the order in which the later stages name them."""
    names = [module.name for module in pkgutil.iter_modules(stages.__path__)]
    modules = [importlib.import_module(f"{stages.__name__}.{name}") for name in names]
    found = {each.name: each for m in modules for each in vars(m).values() if isinstance(each, Stage)}

    def inputs(name: str) -> list[str]:
        return [read for read in found[name].table.reads if read in found]

    @cache
    def depth(name: str) -> int:
        return 1 + max(map(depth, inputs(name)), default=0)

    def after_its_inputs(name: str) -> Iterator[str]:
        for read in inputs(name):
            yield from after_its_inputs(read)
        yield name

    named = dict.fromkeys(n for last in sorted(found, key=depth)[::-1] for n in after_its_inputs(last))
    return {name: found[name] for name in sorted(named, key=lambda n: (found[n].after_review, depth(n)))}


ALL_STAGES = _declared()
"""Each after those that it reads."""
STAGES = {name: stage for name, stage in ALL_STAGES.items() if not stage.after_review}
"""Those that every object passes through."""
LAYOUT = Layout(ALL_STAGES.values())


def open_lake(location: str | Path) -> Lake:
    """A folder or `s3://bucket/prefix`. This touches no storage."""
    return Lake(location, LAYOUT)


def follow_lake(location: str | Path) -> FollowedLake:
    """For a process that asks about a lake again and again."""
    return FollowedLake(location, LAYOUT)
