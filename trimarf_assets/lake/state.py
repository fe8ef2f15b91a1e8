"""A lake's settings and recipes as this release reads them, whichever release stored them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from typing import Any

from packaging.version import Version

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import format_1
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.recipe import Earlier, Recipe, recipes, untouched
from trimarf_assets.lake.schemas import FORMAT_VERSION
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import flatten
from trimarf_assets.settings.origins import chosen, with_present_defaults


@dataclass(frozen=True, eq=False)
class State:
    layout: Layout
    settings: Settings
    earlier: tuple[Earlier, ...] = ()
    heirs: Mapping[str, str] | None = None
    """Each stage's digest when `earlier` was last added to. One that differs now was changed by the user."""
    is_stored: bool = False
    """Whether the lake has it just so, and so needs no upgrade."""

    def changed(self, settings: Settings, redo: Collection[str] = ()) -> "State":
        """Under other settings, and with the old rows of the stages in `redo` no longer counted."""
        kept = untouched(self.earlier, redo, self.layout)
        earlier = tuple(each for each in self.earlier if each in kept or not each.is_outdated(self.layout))
        is_same = settings == self.settings and earlier == self.earlier
        return self if is_same else replace(self, settings=settings, earlier=earlier, is_stored=False)

    @cached_property
    def recipes(self) -> list[Recipe]:
        """Earlier ones are set aside, not forgotten, so that taking a change back redoes nothing."""
        digests = _digests(self.layout, self.settings)
        changed = [name for name, heir in (self.heirs or {}).items() if digests.get(name) != heir]
        return recipes(self.layout, self.settings, untouched(self.earlier, changed, self.layout))

    def as_row(self) -> dict[str, Any]:
        """Most columns of `settings`."""
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.model_dump_json(),
            "release": _release(),
            "layout": self.layout.signature,
            "recipes": json.dumps(self.recipes),
            "origins": json.dumps(
                {
                    "chosen": chosen(flatten(self.settings.model_dump(mode="json"))),
                    "earlier": self.earlier,
                    "heirs": self.heirs,
                }
            ),
        }


def state_of(row: Mapping[str, Any], layout: Layout) -> State:
    """From a row of `settings`."""
    if Version(row.get("release") or "0") > Version(_release()):
        raise TrimarfError(f"The lake was written by release {row['release']}. Upgrade trimarf-assets.")
    return _state(layout, *(row.get(column) for column in ("settings", "layout", "recipes", "origins")))


@lru_cache(maxsize=8)
def _state(layout: Layout, text: str, signature: str | None, marks: str | None, origins: str | None) -> State:
    stored = json.loads(text)
    if not (marks and origins):
        settings = with_present_defaults(flatten(stored), *format_1.chosen_in(stored))
        earlier = format_1.recipes_of(stored, settings, layout)
        return State(layout, settings, tuple(earlier), _digests(layout, settings))

    before, were = json.loads(origins), [Recipe(*each) for each in json.loads(marks)]
    settings = with_present_defaults(flatten(stored), *before["chosen"])
    digests, known = _digests(layout, settings), [each.stage for each in were if each.is_present]
    earlier = [Earlier(*each) for each in before["earlier"] if each[0] in digests]
    if digests == {each.stage: each.digest for each in were if each.is_present}:
        is_stored = signature == layout.signature and stored == json.loads(settings.model_dump_json())
        return State(layout, settings, tuple(earlier), before["heirs"], is_stored)
    # Whatever counted as done before still does.
    counted = {(each.stage, each.digest): each for each in were}
    superseded = [
        Earlier(each.stage, each.digest, each.hinted, True, each.threshold, known)
        for each in were
        if each.is_present and digests.get(each.stage, each.digest) != each.digest
    ]
    outdated = {each.stage for each in superseded}
    earlier = [
        each._replace(is_old=each.is_old or each.stage in outdated, threshold=was.threshold)
        for each in earlier
        if (was := counted.get((each.stage, each.digest)))
    ]
    return State(layout, settings, (*earlier, *superseded), digests)


def _digests(layout: Layout, settings: Settings) -> dict[str, str]:
    return {name: stage.digest(settings) for name, stage in layout.stages.items()}


@cache
def _release() -> str:
    return version("trimarf-assets")
