"""Colour words, and how much of a point cloud each is true of."""

import io
from collections.abc import Iterable
from itertools import product

import numpy as np
from PIL import Image

from trimarf_assets.models.encoders import Points

# Boxes of hue (degrees), saturation and value. They overlap, because people's colour words do.
_ANY = (0, 360)
_BOXES: dict[str, list[tuple[tuple[float, float], ...]]] = {
    "black": [(_ANY, (0, 1), (0, 0.16)), (_ANY, (0, 0.4), (0, 0.3))],
    "white": [(_ANY, (0, 0.17), (0.72, 1))],
    "gray": [(_ANY, (0, 0.2), (0.2, 0.86))],
    "silver": [(_ANY, (0, 0.2), (0.42, 1))],
    "red": [((340, 16), (0.45, 1), (0.25, 1))],
    "orange": [((13, 42), (0.5, 1), (0.62, 1)), ((13, 36), (0.42, 1), (0.9, 1))],
    "yellow": [((40, 68), (0.35, 1), (0.6, 1))],
    "gold": [((32, 58), (0.3, 1), (0.45, 1))],
    "brown": [((5, 48), (0.2, 1), (0.12, 0.66)), ((12, 40), (0.28, 0.65), (0.66, 0.92))],
    "beige": [((18, 60), (0.1, 0.45), (0.55, 1))],
    "green": [((62, 175), (0.16, 1), (0.13, 1)), ((50, 62), (0.3, 1), (0.15, 0.55))],
    "teal": [((155, 200), (0.2, 1), (0.2, 1))],
    "blue": [((180, 255), (0.2, 1), (0.18, 1))],
    "purple": [((250, 320), (0.16, 1), (0.18, 1))],
    "pink": [((300, 14), (0.15, 0.6), (0.6, 1)), ((305, 345), (0.6, 1), (0.6, 1))],
}
_METALS = {"silver", "gold"}
_SHADES = {
    "gray": "grey grayish greyish charcoal",
    "red": "reddish maroon burgundy crimson scarlet",
    "yellow": "yellowish",
    "gold": "golden",
    "brown": "brownish",
    "beige": "tan cream ivory khaki off-white",
    "green": "greenish",
    "teal": "turquoise cyan aqua",
    "blue": "bluish navy",
    "purple": "violet lavender lilac",
    "pink": "pinkish magenta",
}
COLOR_WORDS = {color: color for color in _BOXES} | {
    word: color for color, words in _SHADES.items() for word in words.split()
}
"""Each colour word, and the basic colour that it is checked as."""


def outer_colors(points: Points) -> np.ndarray:
    """The colours of the points that show from the sides or from above, once for each direction."""
    low, high = points.xyz.min(0), points.xyz.max(0)
    # About this many cells a side still leaves several points of the nearest surface in each.
    cells = round(len(points.xyz) ** 0.5 / 4)
    grid = ((points.xyz - low) / max((high - low).max(), 1e-6) * cells).astype(int)
    seen = []
    for axis, sign in set(product(range(3), (1, -1))) - {(1, -1)}:
        nearest_first = np.argsort(-sign * points.xyz[:, axis], kind="stable")
        cell = np.delete(grid[nearest_first], axis, 1) @ (1, cells + 1)
        seen.append(nearest_first[np.unique(cell, return_index=True)[1]])
    return points.rgb[np.concatenate(seen)]


def pictured_colors(image: bytes) -> np.ndarray:
    """The colours of a view's pixels, without those of the background, which its corner shows."""
    picture = Image.open(io.BytesIO(image)).convert("RGB").resize((96, 96), Image.Resampling.NEAREST)
    rgb = np.asarray(picture).reshape(-1, 3)
    differs = np.abs(rgb.astype(int) - rgb[0]).max(1) > 8
    return rgb[differs] if differs.any() else rgb


def color_shares(rgb: np.ndarray) -> dict[str, float]:
    """For (n, 3) uint8 colours, the share that each basic colour is a fair word for."""
    return {color: float(fits.mean()) for color, fits in _fits(rgb).items()}


def fitting(rgb: np.ndarray, color: str) -> np.ndarray:
    """Which of (n, 3) uint8 colours one basic colour is a fair word for."""
    return _fits(rgb, [color])[color]


def leading_colors(rgb: np.ndarray) -> dict[str, float]:
    """Up to four colours, commonest first, each with its share of what the earlier ones leave."""
    fits = {color: fit for color, fit in _fits(rgb).items() if color not in _METALS}
    left = np.ones(len(rgb), bool)
    shares = {}
    for _ in range(4):
        color = max(fits, key=lambda color: (fits[color] & left).sum())
        if (share := float((fits[color] & left).mean())) < 0.03:
            break
        shares[_shaded(color, rgb[left])] = share
        left &= ~fits[color]
    return shares


def main_colors(rgb: np.ndarray) -> list[str]:
    """The one or two colours that sum an object up, or none."""
    main = [(name.split()[-1], share) for name, share in leading_colors(rgb).items() if share >= 0.2][:2]
    return [color for color, _ in main] if sum(share for _, share in main) > 0.58 else []


def _shaded(color: str, rgb: np.ndarray) -> str:
    """The word, with "light" or "dark" where the points that it fits clearly are."""
    _, saturation, value = np.median(_hsv(rgb[_fits(rgb)[color]]), 1)
    if color in {"brown", "blue", "green", "purple", "red", "gray"} and value < 0.36:
        return f"dark {color}"
    if color in {"brown", "blue", "green", "purple"} and value > 0.75 and saturation < 0.45:
        return f"light {color}"
    return color


def _hsv(rgb: np.ndarray) -> np.ndarray:
    """(3, n), each from 0 to 1."""
    return np.asarray(Image.fromarray(rgb[None]).convert("HSV"))[0].T / 255


def _fits(rgb: np.ndarray, colors: Iterable[str] = _BOXES) -> dict[str, np.ndarray]:
    hue, saturation, value = _hsv(rgb)

    def within(hues: tuple[float, float], *rest: tuple[float, float]) -> np.ndarray:
        span = hues[1] - hues[0] if hues[1] > hues[0] else hues[1] - hues[0] + 360
        inside = (hue * 360 - hues[0]) % 360 <= span
        for channel, (low, high) in zip((saturation, value), rest, strict=True):
            inside &= (low <= channel) & (channel <= high)
        return inside

    return {color: np.any([within(*box) for box in _BOXES[color]], 0) for color in colors}
