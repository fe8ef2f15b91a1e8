"""Which colours a model really has. Where it has none our grey stands in, and that is recorded."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from trimarf_assets.geometry.color import to_linear, to_srgb
from trimarf_assets.geometry.paint import spots_on, texels
from trimarf_assets.geometry.scene import CLAY, Material, Part, bounds, thinned

# What Maya, 3ds Max, Assimp, Blender, MeshLab and glTF give an object that nobody painted.
_DEFAULT_GREYS = np.array([0.4, 0.5, 0.588, 0.6, 0.64, 0.753, 0.8, 1.0])
_PLAIN = Material()


def dress(parts: list[Part], texture_side: int) -> tuple[list[Part], bool, list[str]]:
    """The parts with drawable materials, whether their colours are the file's, and the missing textures."""
    missing: list[str] = []
    parts = [_dressed(part, texture_side, missing) for part in parts]
    if _unpainted(parts):
        return [replace(part, material=CLAY, colors=None, uvs={}) for part in parts], False, missing
    has_color = not missing
    if has_color and any(part.material is CLAY for part in parts):
        corners = max(part.corners for part in parts)
        surfaces = [part for part in parts if part.corners == corners]
        has_color = sum(part.sizes().sum() * (-1 if part.material is CLAY else 1) for part in surfaces) > 0
    return _with_outlines_culled(parts), bool(has_color), missing


def with_sound_colors(part: Part) -> Part:
    """Without the vertex colours that nobody painted. One that is NaN takes its neighbours'."""
    if (colors := part.colors) is None:
        return part
    if not np.isfinite(colors).all():
        colors = np.column_stack([colors[:, :3], np.nan_to_num(colors[:, 3], nan=1)])
        if not (known := np.isfinite(colors).all(1)).any():
            return replace(part, colors=None)
        colors[~known] = np.median(colors[known], axis=0)
        for corner, neighbour in permutations(part.indices.T, 2):
            mended = ~known[corner] & known[neighbour]
            colors[corner[mended]] = colors[neighbour[mended]]
    # Exporters write all-black or all-transparent vertex colours for a layer that was never painted.
    if not colors[:, :3].any() and part.material:
        return replace(part, colors=None)
    if not colors[:, 3].any():
        colors = colors + np.array([0, 0, 0, 1], np.float32)
    return replace(part, colors=colors)


def _dressed(part: Part, side: int, missing: list[str]) -> Part:
    colors = part.colors
    if part.material is None:
        return replace(part, material=CLAY if colors is None else _PLAIN, colors=colors, uvs={})

    material, uvs = _with_glow_settled(part, part.material, side), part.uvs
    if material.alpha == "auto":
        # Exporters disagree on which way transparency runs, so none at all means the opposite.
        opacity = material.opacity or 1.0
        material = replace(material, opacity=opacity, alpha="blend" if opacity < 1 else "auto")
    if texture := material.color_map:
        if (pixels := texture.picture.pixels(side)) is None:
            missing.append(texture.picture.name)
            return replace(part, material=CLAY if colors is None else _PLAIN, colors=colors, uvs={})
        if not uvs:
            mean = to_linear(pixels[::4, ::4, :3].mean((0, 1)) / 255)
            material = replace(material, color=tuple((mean * material.color).tolist()))
    # The shader takes two sets of coordinates, and a map whose set is absent gets the first there is.
    sets = (
        list(dict.fromkeys(t.uv_set for t in material.maps.values() if t.uv_set in uvs))[:2] or list(uvs)[:1]
    )
    changes: dict[str, Any] = {
        name: replace(t, uv_set=sets.index(t.uv_set) if t.uv_set in sets else 0) if sets else None
        for name, t in material.maps.items()
    }
    if material.emission_map and not (sets and material.emission_map.picture.pixels(side) is not None):
        changes |= {"emission_map": None, "emission": (0.0, 0.0, 0.0)}
    if material.alpha in ("mask", "blend") and _solid(material, colors, side):
        changes["alpha"] = "opaque"
    material = replace(material, **changes)
    return replace(
        part, material=material, colors=colors, uvs=dict(enumerate(uvs[n] for n in sets if material.maps))
    )


def _with_glow_settled(part: Part, material: Material, side: int) -> Material:
    """Scans and cartoons keep their colours in the emission, to escape the light. They become paint."""
    if not any(material.emission):
        return material
    glow, picture = np.array(material.emission), material.emission_map
    dark = replace(material, emission=(0.0, 0.0, 0.0), emission_map=None)
    if max(material.color) < 0.01:
        if material.color_map and material.alpha in ("mask", "blend"):
            return material  # The colour map is there for its alpha.
        is_paint = material.unlit or picture is None or _glows_all_over(part, side)
    elif material.unlit:
        return dark
    elif material.color_map:
        # One picture in both places would be drawn twice as bright as it is.
        twice = picture and picture.picture is material.color_map.picture and glow.min() >= 0.5
        return replace(dark, unlit=True) if twice else material
    elif part.colors is not None or not _is_default_grey(np.array(material.color)):
        return material
    else:
        is_paint = glow.max() >= 0.5 and (_glows_all_over(part, side) if picture else glow.min() < 0.1)
    color = tuple((glow / max(glow.max(), 1)).tolist())
    return replace(dark, color=color, color_map=picture, unlit=True) if is_paint else material


def _glows_all_over(part: Part, side: int) -> bool:
    """Whether the emission map is a whole picture, and not some lights on black."""
    spots = spots_on(part)
    return spots is not None and bool((texels(spots, "emission_map", side)[:, :3].max(1) > 0.01).mean() > 0.5)


def _solid(material: Material, colors: np.ndarray | None, side: int) -> bool:
    pixels = material.color_map.picture.pixels(side) if material.color_map else None
    return bool(
        material.opacity >= 1
        and (colors is None or colors[:, 3].min() >= 1)
        and (pixels is None or pixels[..., 3].min() == 255)
    )


def _unpainted(parts: list[Part]) -> bool:
    """Whether the whole object is one default grey, which says nothing about its colour."""
    found = []
    for part in parts:
        if (material := part.material) is None or material is CLAY:
            continue
        if material.color_map or material.see_through or any(material.emission):
            return False
        if "white" in material.name.lower():  # Exporters' defaults have no such name.
            return False
        colors = np.ones((1, 3)) if part.colors is None else part.colors[:, :3]
        found += [colors.min() * np.array(material.color), colors.max() * np.array(material.color)]
    return not found or _is_default_grey(np.concatenate(found))


def _is_default_grey(values: np.ndarray) -> bool:
    grey = values[0]
    return bool(np.ptp(values) < 0.005 and np.abs(_DEFAULT_GREYS - [[grey], [to_srgb(grey)]]).min() < 0.004)


def _with_outlines_culled(parts: list[Part]) -> list[Part]:
    """Only inside-out shells around other parts stay single-sided: cartoon outlines, and rooms.

    All else is drawn from both sides, because wrong winding is far commoner than a face meant to vanish.
    """
    if not any(part.material and part.material.single_sided for part in parts):
        return parts
    boxes = np.array([bounds([part]) for part in parts])
    convexity = np.array([_convexity(part) if part.corners == 3 else 0 for part in parts])

    def is_shell(index: int) -> bool:
        if convexity[index] > -0.3:
            return False
        inside = (boxes[:, 0] >= boxes[index, 0]).all(1) & (boxes[:, 1] <= boxes[index, 1]).all(1)
        return bool((convexity[inside] > 0.1).any())

    return [
        replace(part, material=replace(part.material, single_sided=False))
        if part.material and part.material.single_sided and not is_shell(index)
        else part
        for index, part in enumerate(parts)
    ]


def _convexity(part: Part) -> float:
    """1 if all faces look away from the part's middle, -1 if all look towards it."""
    a, b, c = part.positions[thinned(part.indices, 2000).T]
    volumes = np.einsum("ij,ij->i", np.cross(b - a, c - a), a - a.mean(0))
    return float(volumes.sum() / (np.abs(volumes).sum() + 1e-12))
