"""Skies and studio backdrops: a plain shell around or behind a much smaller object.

Names say little and most formats have no flag for it, so shape decides. A room is told from a sky by its low
ceiling, and a globe or a glass case by facing outwards and fitting what it holds. Cups, bottles and lamp
shades are often saved inside out, so facing inwards counts only for a shell that also has the shape of a sky.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trimarf_assets.geometry.paint import paint
from trimarf_assets.geometry.scene import CLAY, Part, bounds, without
from trimarf_assets.geometry.surface import Spots, Surface, place_numbers

_SPOTS = 400
_MOST_PIECES = 8
_MOST_FACES = 70_000
"""Of a stage. A sphere of 256 by 128 quads has fewer."""
_ROOMY = 1.3
"""The least that a stage is larger than its object, from corner to corner."""
_SLENDER = 1.3
"""A shell that is this much taller than wide is a bottle or a carton. Skies are only ever flattened."""


@dataclass(frozen=True)
class _Sample:
    """Places spread evenly over some triangles."""

    spots: list[Spots]
    places: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, parts: list[Part]) -> "_Sample | None":
        if (surface := Surface(parts)).corners < 3:
            return None
        spots = list(surface.scatter(_SPOTS, np.random.default_rng(0)))
        places = np.concatenate([some.blend(some.part.positions) for some in spots])
        return cls(spots, places, np.concatenate([some.normals() for some in spots]))

    def outermost(self) -> np.ndarray:
        """(n,) whether all the other places lie to one side of each one's face, as on a convex shape."""
        heights = self.normals @ self.places.T
        own = heights.diagonal()
        return (
            np.minimum(heights.max(1) - own, own - heights.min(1)) < 0.02 * np.ptp(self.places, axis=0).max()
        )


def without_staging(parts: list[Part], up: np.ndarray, side: int) -> list[Part] | None:
    """Without skies and backdrops, or None if there are none. `up` is the likely (3,) direction."""
    # A stage has most of the area and is convex. Few objects are, so few are taken apart.
    if (whole := _Sample.of(parts)) is None or whole.outermost().mean() < 0.4:
        return None
    for chosen in _outer_pieces(parts):
        stage, rest = without(parts, [~flags for flags in chosen]), without(parts, chosen)
        if _is_stage(stage, rest, up, side):
            return without_staging(rest, up, side) or rest
    return None


def _outer_pieces(parts: list[Part]) -> Iterator[list[np.ndarray]]:
    """Flags on each part's elements: for the largest connected piece, then the two largest, and so on.

    Only sets that are plain, and that leave something much smaller, are given.
    """
    reach = np.linalg.norm(np.ptp(bounds(parts), axis=0))
    labels, boxes = [], []
    count = 0
    for part in parts:
        pieces, box = np.zeros(len(part.indices), int), bounds([part])[None]
        if part.corners == 3 and np.linalg.norm(np.ptp(box[0], axis=0)) > reach / 3:
            pieces, box = _pieces(part)
        labels.append(pieces + count)
        boxes.append(box)
        count += len(box)
    low, high = np.concatenate(boxes).transpose(1, 0, 2)
    order = np.argsort(-np.linalg.norm(high - low, axis=1), kind="stable")
    faces = np.bincount(np.concatenate(labels))
    for taken in range(1, min(_MOST_PIECES + 1, count)):
        outer, inner = order[:taken], order[taken:]
        if faces[outer].sum() > _MOST_FACES:
            return
        smallest = np.linalg.norm(high[outer[-1]] - low[outer[-1]])
        if smallest > _ROOMY * np.linalg.norm(high[inner].max(0) - low[inner].min(0)) > 0:
            yield [np.isin(pieces, outer) for pieces in labels]


def _pieces(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """The (m,) connected piece of each triangle, and the pieces' (k, 2, 3) bounds."""
    places = place_numbers(part.positions)
    a, b, c = places[part.indices.T]
    links = coo_array((np.ones(2 * len(a), bool), (np.r_[a, a], np.r_[b, c])), shape=(places.max() + 1,) * 2)
    count, pieces = connected_components(links, directed=False)
    order = np.argsort(pieces[places])
    starts = np.searchsorted(pieces[places[order]], np.arange(count))
    return pieces[a], np.stack(
        [f.reduceat(part.positions[order], starts) for f in (np.minimum, np.maximum)], 1
    )


def _is_stage(stage: list[Part], rest: list[Part], up: np.ndarray, side: int) -> bool:
    if (sample := _Sample.of(stage)) is None:
        return False
    outer, inner = bounds(stage), bounds(rest)
    span, size = np.ptp(outer, axis=0), np.ptp(inner, axis=0)
    # How many objects would fit along each axis, and how many along the shortest if turned any way.
    fits, headroom = np.sort(span / np.maximum(size, 1e-3 * size.max())), span.min() / size.max()
    within = (inner[0] >= outer[0] - 0.05 * span) & (inner[1] <= outer[1] + 0.05 * span)
    if span.min() < 1e-3 * span.max():  # A screen, which stands clear of the object.
        across = int(span.argmin())
        gap = max(inner[0, across] - outer[1, across], outer[0, across] - inner[1, across])
        behind = not up[across] and within.sum() == 2 and gap > 0.2 * size.max()
        return bool(behind and fits[1] >= 2 and not _is_leftover(rest))
    # A switch on a wall or a drain in a tub is no exhibit.
    central = np.abs(inner.mean(0) - outer.mean(0)) < 0.35 * span
    if not within.all() or central.sum() < 2:
        return False

    facing = np.sign(np.einsum("ij,ij->i", sample.normals, inner.mean(0) - sample.places))
    walls, sides, has_floor = _walls(sample.places, -facing[:, None] * sample.normals, inner)
    shell = _Sample([], sample.places[walls], sample.normals[walls])
    # A sky with a layer of clouds is not convex, but all of it looks straight at the object.
    towards = inner.mean(0) - shell.places
    aimed = np.einsum("ij,ij->i", shell.normals, towards) > 0.95 * np.linalg.norm(towards, axis=1)
    if walls.mean() < 0.1 or (shell.outermost() | aimed).mean() < 0.95:
        return False
    curved = ((np.abs(shell.normals @ shell.normals.T) > 0.9995).mean(1) < 0.08).mean()
    # Each face of a wall with thickness has another that looks the opposite way.
    inwards, is_sheet = facing[walls].mean() > 0.8, abs(facing[walls].mean()) > 0.8
    see_through = np.mean(np.concatenate([_is_clear(spots, side) for spots in sample.spots])) > 0.5

    if sides < 4:
        # What is flat on a solid base is part of it, as keys are of a laptop.
        if see_through or not has_floor or size.min() < (0.005 if is_sheet else 0.05) * size.max():
            return False
        if curved > 0.05:  # Floor and wall in one sweep, which no room has.
            return bool(fits[0] >= _ROOMY and fits[1] >= 2 and (is_sheet or headroom >= 2.4))
        return bool(is_sheet and (headroom >= 3 or (sides == 1 and fits[0] >= _ROOMY and fits[1] >= 2.5)))

    looks = [part.material or CLAY for part in stage]
    pictured = any(m.color_map or m.emission_map for m in looks) or stage[0].colors is not None
    sky_shaped = not see_through and _is_sky_shaped(shell, inner.mean(0), up)
    if inwards and sky_shaped:
        if curved > 0.7:
            return bool(headroom >= 2.4 or (pictured and sides > 4 and fits[2] >= 1.5))
        return bool(headroom >= (4 if has_floor else 2.4))
    glows = pictured and sky_shaped and any(m.unlit or any(m.emission) for m in looks)
    return bool(headroom >= (4 if glows else 8) and (is_sheet or curved > 0.7) and not _is_leftover(rest))


def _is_sky_shaped(shell: _Sample, middle: np.ndarray, up: np.ndarray) -> bool:
    """Whether this is a box, ball or dome that closes over the object's (3,) middle, well away from it."""
    places, span = shell.places - middle, np.ptp(shell.places, axis=0)
    if not ((places @ up > 0) & (np.abs(shell.normals @ up) > 0.9)).any():
        return False
    angles = np.abs(shell.normals @ shell.normals.T)
    if ((angles < 0.05) | (angles > 0.95)).mean() > 0.9:
        return bool(abs(span @ up) < _SLENDER * span[up == 0].max())

    # The nearest ellipsoid, as squares @ p² + shifts @ p = 1. A tube or cone gives a square of zero or less.
    places, span = places / span.max(), span / span.max()
    terms = np.hstack([places**2, places])
    squares, shifts = np.linalg.lstsq(terms, np.ones(len(places)))[0].reshape(2, 3)
    if squares.min() <= 0:
        return False
    centre = -shifts / (2 * squares)
    radii = np.sqrt((1 + squares @ centre**2) / squares)
    is_round = np.linalg.norm((places - centre) / radii, axis=1).std() < 0.05
    # Fruit lies at the bottom of its bowl, and a bulb hangs at the top of its shade.
    is_far = np.linalg.norm(places, axis=1).min() > 0.5 * min(radii.min(), span.min())
    return bool(is_round and is_far and radii.max() < _SLENDER * np.median(radii))


def _walls(places: np.ndarray, outwards: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, int, bool]:
    """Which places are not the floor, on how many of the object's six sides, and whether there is a floor.

    The floor is the widest plane close to a side of the object's (2, 3) box. Up is not known yet.
    """
    axis, each = np.abs(outwards).argmax(1), np.arange(len(places))
    high = (outwards[each, axis] > 0).astype(int)
    sides = 2 * axis + high
    close = np.abs(places[each, axis] - box[high, axis]) < 0.5 * np.ptp(box, axis=0).max()
    planes = np.bincount(sides[close & (np.abs(outwards[each, axis]) > 0.999)], minlength=6)
    has_floor = bool(planes.max() > 0.1 * len(places))
    walls = (sides != planes.argmax()) | (not has_floor)
    return walls, int((np.bincount(sides[walls]) > 0.03 * walls.sum()).sum()), has_floor


def _is_clear(spots: Spots, side: int) -> np.ndarray:
    material = spots.part.material or CLAY
    if material.transmission or material.alpha == "opaque":
        return np.full(len(spots.weights), material.transmission > 0)
    return paint(spots, side)[:, 3] < 0.8


def _is_leftover(parts: list[Part]) -> bool:
    """Whether this is a bare cube or ball, such as a planet's core or a forgotten first shape."""
    if any(part.material and part.material.color_map for part in parts):
        return False
    return (sample := _Sample.of(parts)) is None or bool(sample.outermost().mean() > 0.95)
