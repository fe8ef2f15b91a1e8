"""What the taught VLM is shown of an object, and the measured facts that it is told.

The adapter was trained on exactly these words, so a change here needs `trimarf teach` again.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from trimarf_assets.agents.colors import leading_colors, pictured_colors

PAIRS = (("front_right", "back_left"), ("front_left", "back_right"))
"""Each pair shows the front, the back, both sides and the top."""

_AMOUNTS = ((0.5, "mostly"), (0.2, "much"), (0.0, "some"))
MANY_FACES = 20_000
_FACES = ((MANY_FACES, "many"), (3_000, "some"), (600, "few"), (0, "very few"))


def shown(views: Collection[str], turn: int = 0) -> list[str]:
    """The two views of one prompt: the first pair, then the second. Empty once all have been shown."""
    paired = [view for pair in PAIRS for view in pair if view in views]
    return [*paired, *(view for view in views if view not in paired)][2 * turn : 2 * turn + 2]


def has_own_colors(render: Mapping[str, Any]) -> bool:
    """False where some or all of what the views show is our grey."""
    return render["has_color"] and not render["missing_textures"]


def seen_colors(images: Sequence[bytes]) -> np.ndarray:
    """(n, 3) uint8"""
    return np.concatenate([pictured_colors(image) for image in images])


def measured_colors(images: Sequence[bytes], render: Mapping[str, Any]) -> dict[str, float]:
    """The leading colours and their shares. Empty where the grey is ours."""
    return _leading(tuple(images)) if has_own_colors(render) else {}


@lru_cache(maxsize=64)
def _leading(images: tuple[bytes, ...]) -> dict[str, float]:
    """Each question about the same pictures needs them."""
    return leading_colors(seen_colors(images))


def facts(images: Sequence[bytes], render: Mapping[str, Any]) -> str:
    """Such as "Colors: mostly brown, some white. Faces: few." `render` is a row of `renders`."""
    colors = measured_colors(images, render)
    listed = ", ".join(f"{_word(_AMOUNTS, share)} {color}" for color, share in colors.items())
    return f"Colors: {listed or 'none'}. Faces: {_word(_FACES, render['faces'])}."


def _word(scale: Sequence[tuple[float, str]], value: float) -> str:
    return next(word for least, word in scale if value >= least)
