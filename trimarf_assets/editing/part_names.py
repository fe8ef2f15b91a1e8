"""What a part's name says about where it lies, before any picture is looked at."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import yaml

from trimarf_assets.agents.words import singular
from trimarf_assets.shipped import RESOURCES

_TOLERANCE = 0.12
"""How far outside a range counts as one fault."""
_USUAL_SHARE = [0.03, 0.7]


def is_known(word: str) -> bool:
    return bool(_ranges(word))


def faults(name: str, measures: Mapping[str, np.ndarray]) -> np.ndarray:
    """(regions,): how far each region's measures lie from those of such a part. 0 where all fit."""
    *qualifiers, noun = name.split()
    ranges = {"share": _USUAL_SHARE} | _ranges(noun)
    for word in qualifiers:
        # Of "seat cushion" or "back legs", the noun is the better guide wherever it is one.
        own = _ranges("rear" if word == "back" and noun != "cushion" else word)
        ranges = ranges | own if len(own) == 1 else own | ranges
    total = np.zeros(len(measures["share"]))
    for measure, limits in ranges.items():
        value, (low, high) = measures[measure], np.array(limits)
        if measure == "share":  # Half the least share is as far off as 0.15 of the height.
            value, low, high = (0.22 * np.log(np.maximum(each, 1e-4)) for each in (value, low, high))
        total += np.log1p((np.maximum(low - value, value - high).clip(0) / _TOLERANCE) ** 2)
    return total


def _ranges(word: str) -> dict[str, list[float]]:
    return _listed().get(singular(word), {})


@cache
def _listed() -> dict[str, dict[str, list[float]]]:
    listed = yaml.safe_load((RESOURCES / "editing" / "parts.yaml").read_text(encoding="utf-8"))
    return {singular(name): entry for names, entry in listed.items() for name in names.split(", ")}
