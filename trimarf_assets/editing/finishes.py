"""What words such as "dark red leather" ask of a surface."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import ImageColor

from trimarf_assets.editing.vocabulary import listed
from trimarf_assets.geometry.color import to_linear

_LONGEST_NAME = 3
"""Words."""
_GRAIN_SIDE = 512


@dataclass(frozen=True)
class Finish:
    """None keeps what the surface has."""

    color: str | None = None
    """As `#rrggbb`."""
    material: bool = False
    metallic: float = 0.0
    roughness: float | None = None
    opacity: float | None = None
    grain: str | None = None
    gain: float = 1.0

    def albedo(self, old: np.ndarray) -> np.ndarray:
        """(3,) linear, for a surface whose usual colour was `old`."""
        color = to_linear(np.divide(ImageColor.getrgb(self.color), 255)) if self.color else old
        # To lighten is to mix in white, as a pure colour is already as bright as it gets.
        color = color * self.gain if self.gain <= 1 else 1 - (1 - color) / self.gain**0.6
        # No paint is wholly black or white, and one that was would show no shape.
        return np.clip(color, 0.008, 0.9)


def finish_of(words: Sequence[str]) -> Finish | None:
    """None unless every word is part of one colour, one material or an adjective for them."""
    finishes, colors, materials = listed("finishes"), [], []
    adjectives: dict[str, Any] = {}
    while words:
        names = (" ".join(words[:count]) for count in range(min(len(words), _LONGEST_NAME), 0, -1))
        if (name := next((name for name in names if name in finishes or _color(name)), None)) is None:
            return None
        if (entry := finishes.get(name)) is None:
            colors.append(_color(name))
        elif entry.get("material"):
            materials.append(entry)
        else:
            adjectives |= entry
        words = words[name.count(" ") + 1 :]
    # "Oak wood" is one material, and "wood metal" is not.
    kinds = {(entry.get("grain"), entry.get("metallic")) for entry in materials}
    if len(colors) > 1 or len(kinds) > 1:
        return None
    finish = Finish(**(materials[0] if materials else {}) | adjectives)
    finish = replace(finish, color=colors[0]) if colors else finish
    return None if finish == Finish() else finish


def _color(name: str) -> str | None:
    from matplotlib.colors import CSS4_COLORS, XKCD_COLORS

    if re.fullmatch("#([0-9a-f]{3}){1,2}", name):
        return name
    # The survey's colours are what people mean by the words. CSS's "green" and "brown" are not.
    spelled = name.replace("gray", "grey").replace("-", " ")
    found = XKCD_COLORS.get(f"xkcd:{spelled}") or CSS4_COLORS.get(name)
    return str(found) if found else None


def grain(kind: str) -> np.ndarray:
    """(side, side) factors near 1, which tile. Wood runs along the rows."""
    y, x = np.mgrid[:_GRAIN_SIDE, :_GRAIN_SIDE] * (2 * np.pi / _GRAIN_SIDE)
    match kind:
        case "wood":
            pattern = 0.17 * np.sin(14 * y + 2.5 * _noise(1.5, 5)) + 0.13 * _noise(3, 90)
        case "veins":
            pattern = -0.55 * np.exp(-6 * np.abs(np.sin(x + y + 0.7 * _noise(3, 3) + 0.15 * _noise(18, 18))))
        case "blotches":
            pattern = 0.17 * _noise(7, 7) + 0.14 * _noise(70, 70)
        case "weave":
            pattern = 0.14 * (_noise(12, 170) + _noise(170, 12))
        case _:
            pattern = 0.06 * _noise(8, 8) + 0.09 * _noise(110, 110)
    return np.clip(1 + pattern, 0.2, None)


def _noise(across: float, down: float) -> np.ndarray:
    """Of unit spread, with about so many waves each way."""
    waves = np.fft.fftfreq(_GRAIN_SIDE, 1 / _GRAIN_SIDE)
    band = np.exp(-((waves / across) ** 2) - (waves[:, None] / down) ** 2)
    noise = np.fft.ifft2(np.fft.fft2(np.random.default_rng(0).standard_normal(band.shape)) * band).real
    return (noise - noise.mean()) / noise.std()
