"""What a material's alpha means, judged by where it falls on the surface."""

from dataclasses import replace

import numpy as np

from trimarf_assets.geometry.paint import paint, shows, spots_on, texels
from trimarf_assets.geometry.scene import SOLID, Material, Part, bounds
from trimarf_assets.geometry.surface import Spots, Surface, place_numbers
from trimarf_assets.geometry.textures import Cutout

_NEARLY_SOLID = 0.85
_CLEAR = 0.05


def with_alpha_settled(parts: list[Part], side: int) -> list[Part]:
    """With `auto` decided, and nearly opaque skins made solid.

    Blended triangles are drawn in the file's order, so a character's teeth would cover its face.
    """
    parts = [replace(part, material=_decided(part, side)) for part in parts]
    nearly = [part for part in parts if _is_nearly_solid(part, side)]
    if nearly and Surface(nearly).size < Surface(parts).size / 2:
        # Order matters little within one colour, and tinted glass is meant to be looked through.
        nearly = [p for p in nearly if p.colors is not None or (p.material and p.material.color_map)]
    return [
        replace(part, material=replace(part.material, opacity=part.material.opacity / _NEARLY_SOLID))
        if part.material and part in nearly
        else part
        for part in parts
    ]


def _is_nearly_solid(part: Part, side: int) -> bool:
    material = part.material
    if not (
        material and material.alpha == "blend" and not material.transmission and (spots := spots_on(part))
    ):
        return False
    alpha = paint(spots, side)[:, 3]
    return bool(np.sum((alpha >= _NEARLY_SOLID) & (alpha < SOLID)) > 0.15 * np.sum(alpha > _CLEAR))


def _decided(part: Part, side: int) -> Material | None:
    if (material := part.material) is None or material.alpha != "auto":
        return material
    if (texture := material.color_map) and part.corners == 3:
        pixels = texture.picture.pixels(side)
        has_alpha = pixels is not None and pixels[..., 3].min() < 255
        if has_alpha and (spots := spots_on(part)) and _cuts_out(spots, texels(spots, "color_map", side)):
            cutout = replace(texture, picture=Cutout(texture.picture, texture.picture))
            return replace(material, alpha="blend", color_map=cutout)
    return replace(material, alpha="opaque")


def _cuts_out(spots: Spots, color: np.ndarray) -> bool:
    """Whether the alpha of these (n, 4) texels is opacity. Games also keep gloss and glow there."""
    alpha = color[:, 3]
    clear = alpha < _CLEAR
    if clear.mean() < 0.005 or clear.mean() > 0.998:
        return False
    # Nobody paints what is cut away, while a gloss map lies over a whole picture.
    if color[clear, :3].std(0).max() < 0.01:
        return True
    if (alpha > SOLID).mean() > 0.5:
        return True
    return bool(_on_open_edges(spots)[clear].mean() > 0.25)


def _on_open_edges(spots: Spots) -> np.ndarray:
    """(n,) whether each spot's triangle has an edge that no other shares, as those of a leaf's card do."""
    places = place_numbers(spots.part.positions)

    def edges(triangles: np.ndarray) -> np.ndarray:
        return triangles[:, [0, 0, 1]] * len(places) + triangles[:, [1, 2, 2]]

    # A card's two sides count once.
    triangles = np.unique(np.sort(places[spots.part.indices]), axis=0)
    found, uses = np.unique(edges(triangles), return_counts=True)
    return np.any(np.isin(edges(np.sort(places[spots.vertices])), found[uses == 1]), axis=1)


def without_invisible(parts: list[Part], side: int) -> list[Part] | None:
    """Without the parts that can't be seen but would set the framing, or None if there are none."""
    if all(part.material is None or part.material.alpha == "opaque" for part in parts):
        return None
    boxes = np.array([bounds([part]) for part in parts])
    kept = np.ones(len(parts), bool)
    judged = np.zeros(len(parts), bool)
    while kept.any():
        outermost = (boxes == [boxes[kept, 0].min(0), boxes[kept, 1].max(0)]).any((1, 2)) & ~judged
        if not outermost.any():
            break
        judged |= outermost
        kept[outermost] = [not _is_invisible(parts[index], side) for index in np.flatnonzero(outermost)]
    # Some exporters write opacity 0 for a solid. It is believed of a few faces around all the others.
    doubtful = np.array([_is_doubtful(part) for part in parts])
    if doubtful.any() and (others := boxes[kept & ~doubtful]).size:
        around = (boxes[:, 0] <= others[:, 0].min(0)) & (boxes[:, 1] >= others[:, 1].max(0))
        kept &= ~(doubtful & (around | (boxes[:, 0] == boxes[:, 1])).all(1))
    return [part for part, keep in zip(parts, kept, strict=True) if keep] if 0 < kept.mean() < 1 else None


def _is_invisible(part: Part, side: int) -> bool:
    if part.material is None or part.material.alpha not in ("mask", "blend"):
        return False
    # Vertex colours that are all transparent were never painted, and are ignored.
    spots = spots_on(replace(part, colors=None))
    return spots is not None and not shows(part, paint(spots, side)[:, 3]).any()


def _is_doubtful(part: Part) -> bool:
    material = part.material
    return bool(material and material.alpha == "auto" and material.opacity == 0 and not material.color_map)
