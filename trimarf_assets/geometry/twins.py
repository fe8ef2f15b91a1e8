"""Faces that lie back to back, which is how SketchUp and ShapeNet give a sheet two looks."""

import numpy as np

from trimarf_assets.geometry.cells import cell_keys
from trimarf_assets.geometry.scene import Part, thinned
from trimarf_assets.geometry.surface import Spots, Surface

_SPOTS = 200
_LEAST_SHARE = 0.05
"""Less is common where the solid parts of ordinary objects touch."""
_CELL = 2e-4
_TOUCHING = 1e-5
_TABLE_BITS = 20


def has_twins(parts: list[Part]) -> bool:
    """Whether a fair share of a scene's surface is two opposite faces that look different."""
    faces = [part for part in parts if part.corners == 3]
    if len(faces) < 2 and not any(part.uvs or part.colors is not None for part in faces):
        return False
    if (surface := Surface(faces)).corners < 3:
        return False
    found = list(surface.scatter(_SPOTS, np.random.default_rng(0)))
    places = np.concatenate([spots.blend(spots.part.positions) for spots in found])
    normals = np.concatenate([spots.normals() for spots in found])
    looks = np.concatenate([_looks(spots, faces.index(spots.part)) for spots in found])

    # Twins share corners even where their polygons were split differently, so few faces need a look.
    marked = np.zeros(1 << _TABLE_BITS, bool)
    for spots in found:
        marked[_slots(spots.part.positions[spots.vertices.ravel()])] = True
    twinned = np.zeros(len(places), bool)
    for number, part in enumerate(faces):
        a, b, c = marked[_slots(part.positions)].view(np.uint8)[part.indices.T]
        near = part.indices[a + b + c >= 2]
        # A part of one colour has the same look on both sides, so its own spots need no test.
        asked = np.flatnonzero((looks[:, 0] != number) | bool(part.uvs or part.colors is not None))
        if len(near) and len(asked):
            covered, backs = _backs(places[asked], normals[asked], part, thinned(near, 50 * _SPOTS))
            covered = asked[covered]
            twinned[covered[np.abs(_looks(backs, number) - looks[covered]).max(1) > 0.01]] = True
    return bool(twinned.mean() >= _LEAST_SHARE)


def _slots(positions: np.ndarray) -> np.ndarray:
    return cell_keys(positions, _CELL) >> np.uint64(64 - _TABLE_BITS)


def _looks(spots: Spots, number: int) -> np.ndarray:
    """(n, 7): the part's number, and the texture coordinates and vertex colours at the spots."""
    looks = np.full((len(spots.weights), 7), float(number))
    if spots.part.uvs:
        looks[:, 1:3] = spots.blend(spots.part.uvs[0])
    if spots.part.colors is not None:
        looks[:, 3:] = spots.blend(spots.part.colors)
    return looks


def _backs(
    places: np.ndarray, normals: np.ndarray, part: Part, faces: np.ndarray
) -> tuple[np.ndarray, Spots]:
    """Which of the places lie on one of these faces that looks the other way, and where on it."""
    a, b, c = part.positions[faces.T].astype(float)
    spans = np.cross(b - a, c - a)
    sizes = np.linalg.norm(spans, axis=1)
    place, face = np.nonzero(normals @ spans.T < -0.999 * sizes)
    level = np.abs(np.einsum("ni,ni->n", a[face] - places[place], spans[face])) < _TOUCHING * sizes[face]
    place, face = place[level], face[level]
    facing = spans[face] / sizes[face, None]
    a, b, c = (corner[face] - places[place] for corner in (a, b, c))
    weights = np.einsum("kni,ni->nk", np.cross([b, c, a], [c, a, b]), facing) / sizes[face, None]
    on = (weights >= 0).all(1)
    return place[on], Spots(part, faces[face[on]], weights[on])
