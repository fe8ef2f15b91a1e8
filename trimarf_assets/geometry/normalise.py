"""From a model as its file has it to a scene that is clean, upright and in the unit ball."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.appearance import dress, with_sound_colors
from trimarf_assets.geometry.clutter import without_ground, without_shadows, without_strays
from trimarf_assets.geometry.faults import check_triangles
from trimarf_assets.geometry.game_assets import helpers
from trimarf_assets.geometry.scene import Model, Part, Scene, bounds, thinned
from trimarf_assets.geometry.staging import without_staging
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.transparency import with_alpha_settled, without_invisible
from trimarf_assets.geometry.upright import rotation
from trimarf_assets.settings.geometry import Limits

_MOST_INVALID = 0.05


def normalise(model: Model, stance: Stance, texture_side: int, limits: Limits) -> Scene:
    parts = [part for part in model.parts if len(part.indices) and len(part.poses)]
    if not parts:
        if model.animated:
            raise BadObject("animation_only", "The file holds an animation but no geometry.")
        raise BadObject("no_geometry", "The file holds no visible triangles, lines or points.")
    left_out = []

    def cleaned(what: str, rest: list[Part] | None) -> list[Part]:
        if rest:
            left_out.append(what)
        return rest or parts

    unwanted = helpers({name for part in parts for name in part.names})
    if 0 < len(wanted := [part for part in parts if unwanted.isdisjoint(part.names)]) < len(parts):
        parts = wanted
        left_out.append("helpers")
    check_triangles(sum(len(part.indices) * len(part.poses) for part in parts), limits)

    parts, origin = _placed(_valid(_copies_joined(parts)))
    parts = [with_sound_colors(part) for part in parts]
    parts = cleaned("invisible", without_invisible(parts, texture_side))
    parts = cleaned("strays", without_strays(parts))
    up = model.up or stance.up or model.likely_up
    turn = rotation(up, stance.front)
    parts = cleaned("staging", without_staging(parts, turn[1], texture_side))
    if not np.array_equal(turn, np.eye(3)):
        parts = [_turned(part, turn) for part in parts]
    parts = cleaned("ground", without_ground(parts))
    parts = cleaned("shadow", without_shadows(parts, texture_side))

    low, high = bounds(parts)
    centre = ((low + high) / 2).astype(np.float32)
    if (width := float((high - low).max())) <= 0:
        raise BadObject("degenerate", "All the model's vertices lie at one point.")
    for part in parts:  # Placing made these arrays, so they are ours to change.
        np.divide(np.subtract(part.positions, centre, out=part.positions), width, out=part.positions)
    radius = max(np.einsum("ij,ij->i", part.positions, part.positions).max() for part in parts) ** 0.5
    for part in parts:
        np.divide(part.positions, radius, out=part.positions)
    transform = np.eye(4)
    transform[:3] = np.column_stack([turn, -turn @ origin - centre]) / (width * float(radius))

    materials = len({id(part.material) for part in parts if part.material})
    parts, has_color, missing = dress(parts, texture_side)
    return Scene(
        parts=with_alpha_settled(_merged(parts), texture_side),
        transform=transform,
        extents=high - low,
        metres_per_unit=model.metres_per_unit,
        up=up,
        up_guessed=not model.up and (stance.up_guessed or not stance.up),
        materials=materials,
        animated=model.animated,
        rigged=model.rigged,
        has_color=has_color and not model.missing,
        missing_textures=sorted({*missing, *model.missing}),
        left_out=left_out,
    )


def _copies_joined(parts: list[Part]) -> list[Part]:
    """Parts that share their arrays become one, with several poses."""
    copies = defaultdict(list)
    for part in parts:
        copies[id(part.positions), id(part.indices), id(part.material)].append(part)
    return [replace(same[0], poses=np.concatenate([part.poses for part in same])) for same in copies.values()]


def _valid(parts: list[Part]) -> list[Part]:
    """Without unused vertices, or the few elements at NaN that scanners and exporters leave."""
    kept, total = [], sum(len(part.indices) for part in parts)
    for part in parts:
        if part.indices.min() < 0 or part.indices.max() >= len(part.positions):
            raise BadObject("corrupt", "The model's faces name vertices that it does not have.")
        if any(
            len(a) != len(part.positions)
            for a in (part.normals, part.colors, *part.uvs.values())
            if a is not None
        ):
            raise BadObject("corrupt", "The model's normals, colours or UVs do not match its vertices.")
        chosen: np.ndarray | slice = slice(None)
        if not np.isfinite(part.positions).all():
            chosen = np.isfinite(part.positions).all(1)[part.indices].all(1)
            if part.corners == 1:  # Depth cameras write NaN for every pixel that saw nothing.
                total -= int((~chosen).sum())
        if np.isfinite(part.poses).all() and len((part := part.keep(chosen)).indices):
            kept.append(part)
    if not kept or sum(len(part.indices) for part in kept) < (1 - _MOST_INVALID) * total:
        raise BadObject("not_finite", "The model's coordinates are NaN or infinite.")
    return kept


def _placed(parts: list[Part]) -> tuple[list[Part], np.ndarray]:
    """Each copy where it stands, around a (3,) origin near enough for float32 to keep the detail."""
    middles = [np.sort(thinned(part.positions, 16), axis=0) for part in parts]
    middles = [rows[len(rows) // 2] for rows in middles]
    places = [
        part.poses[:, :3, :3] @ middle + part.poses[:, :3, 3]
        for part, middle in zip(parts, middles, strict=True)
    ]
    origin = places[int(np.argmax([len(part.indices) for part in parts]))][0]
    placed = []
    for part, middle, place in zip(parts, middles, places, strict=True):
        linear, count = part.poses[:, :3, :3], len(part.poses)
        positions = (part.positions - middle).astype(np.float32, copy=False) @ linear.mT.astype(np.float32)
        positions += (place - origin).astype(np.float32)[:, None]
        indices = part.indices.astype(np.int32) + np.arange(count, dtype=np.int32)[:, None, None] * len(
            part.positions
        )
        # The cofactors turn normals as the inverse transpose does, and exist even for a flattening scale.
        cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
        if (mirrored := np.linalg.det(linear) < 0).any():
            indices[mirrored] = indices[mirrored, :, ::-1]
            cofactors[mirrored] *= -1
        normals = None
        if part.normals is not None:
            cofactors /= np.abs(cofactors).max(axis=(1, 2), keepdims=True)
            normals = (part.normals.astype(np.float32, copy=False) @ cofactors.mT.astype(np.float32)).reshape(
                -1, 3
            )
        placed.append(
            Part(
                positions.reshape(-1, 3),
                indices.reshape(-1, part.corners),
                part.material,
                normals,
                {number: np.tile(uv.astype(np.float32), (count, 1)) for number, uv in part.uvs.items()},
                None if part.colors is None else np.tile(part.colors, (count, 1)),
            )
        )
    return placed, origin


def _turned(part: Part, turn: np.ndarray) -> Part:
    matrix = turn.T.astype(np.float32)
    normals = None if part.normals is None else part.normals @ matrix
    return replace(part, positions=part.positions @ matrix, normals=normals)


def _merged(parts: list[Part]) -> list[Part]:
    """One part for each look, since every draw call costs a millisecond of Python."""
    groups = defaultdict(list)
    for part in parts:
        groups[part.material, part.corners, part.normals is None, part.colors is None].append(part)
    return [group[0] if len(group) == 1 else _joined(group) for group in groups.values()]


def _joined(parts: list[Part]) -> Part:
    def join(name: str) -> np.ndarray | None:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    starts = np.cumsum([0, *(len(part.positions) for part in parts[:-1])], dtype=np.int32)
    return Part(
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.indices + start for part, start in zip(parts, starts, strict=True)]),
        parts[0].material,
        join("normals"),
        {number: np.concatenate([part.uvs[number] for part in parts]) for number in parts[0].uvs},
        join("colors"),
    )
