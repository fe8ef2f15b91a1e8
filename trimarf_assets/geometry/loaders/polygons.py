"""From polygons with values at their corners, as most formats store them, to parts."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import mapbox_earcut
import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.scene import Material, Part
from trimarf_assets.geometry.textures import flip_v


class UvNames:
    """Numbers for the UV sets that a file's textures ask for by name. 0 is each mesh's usual set."""

    def __init__(self) -> None:
        self._names = [""]

    def number(self, name: str | None) -> int:
        if name and name not in self._names:
            self._names.append(name)
        return self._names.index(name or "")

    def sets(
        self, materials: Sequence[Material | None], named: Callable[[str], np.ndarray | None]
    ) -> dict[int, np.ndarray]:
        """Those that a mesh's materials use. The set named "" stands in for any that the mesh lacks."""
        wanted = {texture.uv_set for material in materials if material for texture in material.maps.values()}
        found = {number: named(self._names[number]) for number in sorted(wanted) or [0]}
        usual = named("") if any(uv is None for uv in found.values()) else None
        return {n: kept for n, uv in found.items() if (kept := usual if uv is None else uv) is not None}


def from_polygons(
    positions: np.ndarray,
    counts: np.ndarray,
    corners: np.ndarray,
    *,
    normals: np.ndarray | None = None,
    uv: np.ndarray | dict[int, np.ndarray] | None = None,
    colors: np.ndarray | None = None,
    materials: Sequence[Material | None] = (),
    chosen: np.ndarray | None = None,
) -> list[Part]:
    """One part for each material and kind of element.

    positions: (n, 3). counts: (f,) corners of each polygon, 2 for a line and 1 for a point.
    corners: (c,) the vertex of each. normals: (c, 3). colors: (c, 4).
    uv: (c, 2), from the bottom left, or several such sets by number.
    chosen: (f,) each polygon's place in `materials`.
    """
    if counts.sum() != len(corners) or (
        len(corners) and not 0 <= corners.min() <= corners.max() < len(positions)
    ):
        raise BadObject("corrupt", "The model's faces name vertices that it does not have.")
    uvs = uv if isinstance(uv, dict) else {} if uv is None else {0: uv}
    values = [value for value in (normals, *uvs.values(), colors) if value is not None]
    vertex_of, sources = _weld(corners, len(positions), values)
    whole = Part(
        positions[corners[sources]],
        np.empty((0, 3), int),
        normals=None if normals is None else normals[sources],
        uvs={number: flip_v(value[sources]) for number, value in uvs.items()},
        colors=None if colors is None else colors[sources],
    )
    starts = np.cumsum(counts) - counts
    kinds = [_triangles(positions, counts, starts, corners)]
    kinds += [(starts[counts == k, None] + np.arange(k), np.flatnonzero(counts == k)) for k in (2, 1)]
    parts = []
    for elements, polygons in kinds:
        slots = np.zeros(len(polygons), int) if chosen is None else chosen[polygons]
        part = replace(whole, indices=vertex_of[elements])
        for slot in np.unique(slots):
            material = materials[slot] if 0 <= slot < len(materials) else None
            parts.append(replace(part.keep(slots == slot), material=material))
    return parts


def as_points(positions: np.ndarray, colors: np.ndarray | None = None) -> Part:
    return Part(positions, np.arange(len(positions))[:, None], colors=colors)


def _weld(corners: np.ndarray, count: int, values: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's new vertex, and a corner of each. Those that agree with a vertex's first share it."""
    own = np.arange(len(corners))
    first = np.empty(count, int)
    first[corners[::-1]] = own[::-1]
    source = first[corners]
    for value in values:
        source = np.where((value == value[source]).all(1), source, own)
    stays = source == own
    return (np.cumsum(stays) - 1)[source], own[stays]


def _triangles(
    positions: np.ndarray, counts: np.ndarray, starts: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(t, 3) corners, and the (t,) polygons that they come from."""
    triangles, polygons = [np.empty((0, 3), int)], [np.empty(0, int)]
    for sides in np.unique(counts[counts >= 3]):
        group = np.flatnonzero(counts == sides)
        rings = starts[group, None] + np.arange(sides)
        if sides > 3:
            points = positions[corners[rings]].astype(float)
            points -= points[:, :1].copy()
            fan = np.cross(points[:, 1:-1], points[:, 2:])
            normals = fan.sum(1)
            # A fan from the first corner is right unless one of its triangles folds back.
            folds = (np.einsum("fki,fi->fk", fan, normals) < 0).any(1)
            if sides == 4:
                rings[folds] = np.roll(rings[folds], 1, axis=1)
            else:
                for index in np.flatnonzero(folds):
                    triangles.append(rings[index][_ears(points[index], normals[index])])
                    polygons.append(np.full(len(triangles[-1]), group[index]))
                rings, group = rings[~folds], group[~folds]
        triangles.append(rings[:, [(0, k, k + 1) for k in range(1, sides - 1)]].reshape(-1, 3))
        polygons.append(group.repeat(sides - 2))
    return np.concatenate(triangles), np.concatenate(polygons)


def _ears(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    flat = np.ascontiguousarray(np.delete(points, np.abs(normal).argmax(), axis=1))
    return mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
