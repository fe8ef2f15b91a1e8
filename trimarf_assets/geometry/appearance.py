"""Which colours a model really has. Where it has none our grey stands in, and that is recorded."""

from dataclasses import replace
from typing import Any

import numpy as np

from trimarf_assets.geometry.color import to_linear, to_srgb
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


def _dressed(part: Part, side: int, missing: list[str]) -> Part:
    colors = part.colors
    # Exporters write all-black or all-transparent vertex colours for a layer that was never painted.
    if colors is not None and not colors[:, :3].any() and part.material:
        colors = None
    if colors is not None and not colors[:, 3].any():
        colors = colors + np.array([0, 0, 0, 1], np.float32)
    if part.material is None:
        return replace(part, material=CLAY if colors is None else _PLAIN, colors=colors, uvs={})

    material, uvs = part.material, part.uvs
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
    if material.alpha != "opaque" and _solid(material, colors, side):
        changes["alpha"] = "opaque"
    material = replace(material, **changes)
    return replace(
        part, material=material, colors=colors, uvs=dict(enumerate(uvs[n] for n in sets if material.maps))
    )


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
    if not found:
        return True
    grey = found[0][0]
    return bool(np.ptp(found) < 0.005 and np.abs(_DEFAULT_GREYS - [[grey], [to_srgb(grey)]]).min() < 0.004)


def _with_outlines_culled(parts: list[Part]) -> list[Part]:
    """Only inside-out shells around other parts stay single-sided: cartoon outlines, and skies.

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
