"""Giving some of a mesh's elements a new finish. The light and dark of their textures are kept."""

from dataclasses import replace

import numpy as np

from trimarf_assets.agents.colors import fitting
from trimarf_assets.editing.finishes import Finish, grain
from trimarf_assets.geometry.color import as_bytes, rgba, to_srgb
from trimarf_assets.geometry.paint import paint, shows, spots_on
from trimarf_assets.geometry.scene import CLAY, Material, Part
from trimarf_assets.geometry.textures import TEXTURE_SIDE, Picture, Texture

_LINEAR = rgba(np.linspace([0] * 3, 1, 256), srgb=True)[:, 0]
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_DARKEST = 0.03
"""Added before luminances are compared, so that the noise in a black texture stays noise."""
_CONTRAST = 0.7
_GRAIN_SIZE = 1.0
"""Of one tile, in the unit ball."""


def repainted(part: Part, finish: Finish, only: str | None = None) -> Part | None:
    """With `only`, a colour word, what is of another colour keeps it. None if nothing is left to change."""
    material = part.material or CLAY
    if (spots := spots_on(part)) is None:
        return None
    dark = replace(material, emission=(0.0, 0.0, 0.0), specular_map=None)
    seen = paint(replace(spots, part=replace(part, material=dark)), TEXTURE_SIDE)
    seen = seen[shows(part, seen[:, 3]), :3]
    if not (len(seen) and (fits := _fits(seen, only)).any()):
        return None
    usual = np.median(seen[fits], axis=0)
    if fits.mean() < 0.9:  # A material can't differ from texel to texel, but a colour can.
        return _recolored(part, finish, usual, only)
    is_cut_out = material.color_map is not None and material.alpha != "opaque"
    if finish.grain and part.corners == 3 and not is_cut_out:
        part = _grained(part, finish.albedo(usual), finish.grain)
    elif finish.color or finish.gain != 1:
        part = _recolored(part, finish, usual, only)
    return replace(part, material=_finished(part.material or CLAY, finish, finish.albedo(usual)))


def _fits(colors: np.ndarray, word: str | None) -> np.ndarray:
    """(n,) bool from (n, 3) linear colours."""
    return fitting(_bytes(colors), word) if word else np.ones(len(colors), bool)


def _bytes(linear: np.ndarray) -> np.ndarray:
    return as_bytes(to_srgb(linear))


def _recolored(part: Part, finish: Finish, usual: np.ndarray, only: str | None) -> Part:
    material = part.material or CLAY

    def changed(old: np.ndarray) -> np.ndarray:
        """(n, 3) from (n, 3)."""
        if not finish.color:
            new = old * (finish.albedo(usual) + _DARKEST) / (usual + _DARKEST)
        else:
            relative = (old @ _LUMINANCE + _DARKEST) / (usual @ _LUMINANCE + _DARKEST)
            # A new material shows only a trace of the old one's pattern.
            contrast = _CONTRAST / 3 if finish.material else _CONTRAST
            new = np.clip(relative**contrast, 0.25, 1.6)[:, None] * finish.albedo(usual)
        return np.where(_fits(old, only)[:, None], new, old).clip(0, 1)

    white, tint = (1.0, 1.0, 1.0), np.array(material.color, np.float32)
    if (texture := material.color_map) and (pixels := texture.picture.pixels(TEXTURE_SIDE)) is not None:
        colors = part.colors
        if colors is not None:  # They multiply the texture, so only their light and dark may stay.
            tint *= colors[:, :3].mean(0)
            grey = colors[:, :3] @ _LUMINANCE
            colors = np.column_stack([*[(grey / max(grey.mean(), 1e-6)).clip(0, 1)] * 3, colors[:, 3]])
        texels = _bytes(changed(_LINEAR[pixels[..., :3].reshape(-1, 3)] * tint))
        picture = Picture.of(np.dstack([texels.reshape(*pixels.shape[:2], 3), pixels[..., 3]]))
        material = replace(material, color=white, color_map=replace(texture, picture=picture))
        return replace(part, material=material, colors=colors)
    if part.colors is not None:
        colors = np.column_stack([changed(part.colors[:, :3] * tint), part.colors[:, 3]])
        return replace(part, material=replace(material, color=white), colors=colors)
    return replace(part, material=replace(material, color=tuple(changed(tint[None])[0].tolist())))


def _grained(part: Part, albedo: np.ndarray, kind: str) -> Part:
    """With a new texture, laid on each triangle from the side that it faces most."""
    corners = part.positions[part.indices]
    facing = np.abs(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])).argmax(1)
    # The grain runs the way that the edges mostly do: along a leg, a rail or a plank.
    lengths = ((corners - np.roll(corners, 1, 1)) ** 2).sum((0, 1))
    planes = np.array([[axis for axis in np.argsort(-lengths) if axis != across] for across in range(3)])
    uv = np.take_along_axis(corners, planes[facing][:, None], 2).reshape(-1, 2) / _GRAIN_SIZE
    texture = Texture(Picture.of(_bytes(grain(kind)[..., None] * albedo)))
    return Part(
        corners.reshape(-1, 3),
        np.arange(len(uv)).reshape(-1, 3),
        Material(color_map=texture, single_sided=(part.material or CLAY).single_sided),
        None if part.normals is None else part.normals[part.indices.ravel()],
        {0: uv},
    )


def _finished(material: Material, finish: Finish, albedo: np.ndarray) -> Material:
    if finish.color:
        # Paint covers metal, and a lampshade glows in its new colour.
        glow = tuple((albedo * max(material.emission)).tolist())
        material = replace(material, metallic=0.0, specular_map=None, emission=glow)
    if finish.material:
        material = replace(material, metallic=finish.metallic, transmission=0.0, opacity=1.0, unlit=False)
        material = replace(material, emission=(0.0, 0.0, 0.0), emission_map=None, transmission_map=None)
    if finish.roughness is not None:
        # Without its map, the factor would make the whole surface metal.
        is_mapped = material.metal_rough_map is not None and not finish.material
        metallic = 0.0 if is_mapped else material.metallic
        material = replace(material, roughness=finish.roughness, metallic=metallic, metal_rough_map=None)
    if finish.opacity is not None:
        material = replace(material, opacity=finish.opacity, alpha="blend")
    return material
