"""What a part's name says about where it lies, before any picture is looked at."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from trimarf_assets.agents.words import singular
from trimarf_assets.editing.vocabulary import listed

_TOLERANCE = 0.12
"""How far outside a range counts as one fault."""
_USUAL_SHARE = [0.03, 0.7]


def is_known(name: str) -> bool:
    return bool(_ranges(name))


def faults(name: str, measures: Mapping[str, np.ndarray]) -> np.ndarray:
    """(regions,): how far each region's measures lie from those of such a part. 0 where all fit."""
    *qualifiers, noun = [name] if is_known(name) else name.split()
    ranges = {"share": _USUAL_SHARE} | _ranges(noun)
    for word in qualifiers:
        # Of "seat cushion" or "back legs", the noun is the better guide wherever it is one.
        own = _ranges("rear" if word == "back" and noun != "cushion" else word)
        if len(own) == 1:  # All the legs are in balance, but the front ones are not.
            ranges.pop("aside", None)
        ranges = ranges | own if len(own) == 1 else own | ranges
    total = np.zeros(len(measures["share"]))
    for measure, limits in ranges.items():
        value, (low, high) = measures[measure], np.array(limits)
        if measure == "share":  # Half the least share is as far off as 0.15 of the height.
            value, low, high = (0.22 * np.log(np.maximum(each, 1e-4)) for each in (value, low, high))
        total += np.log1p((np.maximum(low - value, value - high).clip(0) / _TOLERANCE) ** 2)
    return total


def _ranges(name: str) -> dict[str, list[float]]:
    """ "Arm rests" have those of "armrest"."""
    return _by_stem().get(singular(name.replace(" ", "")), {})


@cache
def _by_stem() -> dict[str, dict[str, list[float]]]:
    return {singular(word): ranges for word, ranges in listed("parts").items()}
