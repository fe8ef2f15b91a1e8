"""What would ruin the framing: stray geometry far from the object, and the floor and shadow under it."""

import numpy as np

from trimarf_assets.geometry.color import to_srgb
from trimarf_assets.geometry.paint import paint, spots_on
from trimarf_assets.geometry.scene import Part, bounds, details, without

_SAMPLE = 4000
_FAR = 5
"""Times the radius that holds nine tenths of the object."""
_GROUND_WIDTH = 2.5
"""Times the object's own, in both directions."""
_SHEET_WIDTH = 1.75
"""Enough in one direction for a floor without thickness, if it is that much wider in the other."""


def without_strays(parts: list[Part]) -> list[Part] | None:
    """Without specks and spikes far from the rest, or None if there are none."""
    corners = details(parts, _SAMPLE)
    centre = np.median(corners, axis=0)
    reach = _FAR * np.quantile(np.linalg.norm(corners - centre, axis=1), 0.9, method="lower")
    if reach == 0 or np.abs(bounds(parts) - centre).max() <= reach:
        return None
    far = [np.linalg.norm(part.positions - centre, axis=1) > reach for part in parts]
    strays = [flags[part.indices].any(1) for part, flags in zip(parts, far, strict=True)]
    # Far vertices alone prove nothing: a plain pole under a detailed lamp has few. But it has much area.
    kind = max(part.corners for part in parts)
    sizes = [(part.sizes(), stray) for part, stray in zip(parts, strays, strict=True) if part.corners == kind]
    total = sum(size.sum(dtype=float) for size, _ in sizes)
    speck = sum(size[stray].sum(dtype=float) for size, stray in sizes) < (0.02 if kind > 1 else 0.1) * total
    tips = np.concatenate([part.positions[flags] for part, flags in zip(parts, far, strict=True)])
    spike = len(np.unique(tips[:1000], axis=0)) <= 3 and np.concatenate(strays).mean() < 0.1
    return without(parts, strays) if speck or spike else None


def without_ground(parts: list[Part]) -> list[Part] | None:
    """Without a plain, level sheet under the object and much wider than it, or None. Y is up."""
    low, high = bounds(parts)
    span = (high - low)[::2]
    faces = sum(len(part.indices) for part in parts)
    if faces > _SAMPLE:  # Most corners then belong to the object, which settles it without a full pass.
        inner = np.quantile(details(parts, _SAMPLE)[:, ::2], [0.2, 0.8], axis=0)
        if (np.ptp(inner, axis=0) * _SHEET_WIDTH > span).any():
            return None
    # A floor reaches the edge of the whole, and the object does not.
    rims = [np.abs(part.positions[:, ::2] - (low + high)[::2] / 2) > 0.45 * span for part in parts]
    heights = np.concatenate([part.positions[rim.any(1), 1] for part, rim in zip(parts, rims, strict=True)])
    slack = 0.001 * span.max()
    if not len(heights) or np.ptp(heights) > 0.02 * span.min():
        return None
    level = [
        (p.positions[:, 1] >= heights.min() - slack) & (p.positions[:, 1] <= heights.max() + slack)
        for p in parts
    ]
    flat = [
        flags[part.indices].all(1) & (part.corners == 3) for part, flags in zip(parts, level, strict=True)
    ]
    if not (rest := without(parts, flat)):
        return None
    bottom, top = bounds(rest)
    size = top - bottom
    stands = size[1] > 0.1 * size[::2].max() and heights.max() < bottom[1] + 0.25 * size[1]
    is_sheet, widths = np.ptp(heights) <= slack, span / np.maximum(size[::2], slack)
    wide = widths.min() >= (_SHEET_WIDTH if is_sheet else _GROUND_WIDTH) and widths.prod() >= _GROUND_WIDTH**2
    if not (stands and wide):
        return None
    beyond = [((p.positions < bottom - slack) | (p.positions > top + slack))[:, ::2].any(1) for p in parts]
    ground = [f & out[part.indices].any(1) for part, f, out in zip(parts, flat, beyond, strict=True)]
    # A floor is a sheet or a plain box. Anything with more shape may be a brim, a saucer or a foot.
    plain = is_sheet or np.concatenate(ground).sum() <= 12
    return without(parts, ground) if plain else None


def without_shadows(parts: list[Part], side: int) -> list[Part] | None:
    """Without the level sheets at the object's foot that only darken the ground, or None. Y is up."""
    if len(parts) < 2:
        return None
    low, high = np.array([bounds([part]) for part in parts]).transpose(1, 0, 2)
    level = high[:, 1] - low[:, 1] < 0.02 * (high - low)[:, ::2].min(1)
    if level.all():
        return None
    bottom, top = low[~level, 1].min(), high[~level, 1].max()
    under = level & (high[:, 1] < bottom + 0.1 * (top - bottom))
    rest = [part for part, flag in zip(parts, under, strict=True) if not (flag and _is_shadow(part, side))]
    return rest if len(rest) < len(parts) else None


def _is_shadow(part: Part, side: int) -> bool:
    """Whether a sheet is colourless, and either a dark veil or a soft dark patch on a pale ground."""
    if part.material is None or part.corners < 3 or (spots := spots_on(part)) is None:
        return False
    color = paint(spots, side)
    rgb, alpha = to_srgb(color[:, :3]), np.where(part.material.alpha == "opaque", 1, color[:, 3])
    if not (shown := alpha > 0.02).any() or np.ptp(rgb[shown], axis=1).mean() > 0.08:
        return False
    if (alpha[shown] < 0.9).mean() > 0.3:
        return bool(rgb[shown].mean() < 0.3)
    places = spots.blend(part.positions)[:, ::2]
    outwards = np.abs((places - places.min(0)) / np.ptp(places, axis=0) - 0.5).max(1)
    light = 1 - alpha * (1 - rgb.mean(1))
    rim, middle = light[outwards > 0.46], light[outwards < 0.15]
    if not (len(rim) and len(middle)):
        return False
    fading = (light > middle.mean() + 0.05) & (light < rim.mean() - 0.05)
    return bool(rim.mean() > 0.7 and rim.std() < 0.03 and fading.mean() > 0.1)
