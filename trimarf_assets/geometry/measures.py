"""Numbers that tell how a shape stands and faces: its flat sides, its footprint, where its detail lies."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.spatial import ConvexHull, QhullError

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.scene import Part, bounds, details
from trimarf_assets.geometry.surface import Surface

_POINTS = 8000
_CELLS = 16
_SLICES = 6
_TOUCHING = 0.02
"""The share of a side of the box within which a point lies against the box."""


@dataclass(frozen=True)
class Shape:
    """A sample of a surface, with the middle of its box at zero."""

    points: np.ndarray
    """(3, n), spread by area."""
    normals: np.ndarray
    """(3, n), of either sign. Zero for lines and bare points."""
    details: np.ndarray
    """(3, m), spread by the number of faces."""
    size: np.ndarray
    """(3,), of the box."""

    @classmethod
    def of(cls, parts: list[Part]) -> Self:
        box, surface = bounds(parts), Surface(parts)
        if surface.size == 0:
            raise BadObject("degenerate", "The model's faces have no area.")
        spots = list(surface.scatter(_POINTS, np.random.default_rng(0)))
        points = np.concatenate([some.blend(some.part.positions) for some in spots])
        normals = np.concatenate([some.normals() for some in spots]) if surface.corners == 3 else 0 * points
        middle = box.mean(0)
        return cls((points - middle).T, normals.T, (details(parts, 1500) - middle).T, box[1] - box[0])

    def turned(self, turn: np.ndarray) -> "Shape":
        """By a (3, 3) matrix that swaps and reverses axes."""
        return Shape(turn @ self.points, turn @ self.normals, turn @ self.details, np.abs(turn @ self.size))


def measures(shape: Shape) -> np.ndarray:
    """(k,) float, of a shape taken to stand along Y and to face +Z.

    The shipped head was trained on these very numbers, so any change needs a new head.
    """
    size = np.maximum(shape.size, 1e-3 * shape.size.max())
    points, fine = ((some / size[:, None] + 0.5).clip(0, 0.9999) for some in (shape.points, shape.details))
    level = np.abs(shape.normals) > 0.95
    filled = np.zeros((_CELLS,) * 3, bool)
    filled[tuple((points * _CELLS).astype(int))] = True
    sides = [
        [
            _side(np.roll(p, -axis, 0), np.roll(f, -axis, 0), level[axis])
            for p, f in ((points, fine), (1 - points, 1 - fine))
        ]
        for axis in range(3)
    ]
    left, right = sides[0]
    likeness = [np.flip(filled, axis) for axis in range(3)]
    likeness += [np.rot90(filled, turns, axes) for turns in (1, 2) for axes in ((1, 2), (0, 2), (0, 1))]
    near = maximum_filter(filled, 3)
    return np.concatenate(
        [
            # Proportions, and how near a square each face of the box is.
            size / size.max(),
            np.log(size / size.max()) / 3,
            np.abs(np.log(size / np.roll(size, 1))).clip(0, 0.3) * 3,
            # Which way the surface faces, and its symmetries.
            level.mean(1),
            np.abs(shape.normals).mean(1),
            [grid[other].mean() for grid in (filled, near) for other in likeness],
            # The six sides. Which of the two flanks is the left says nothing.
            (left + right) / 2,
            np.abs(left - right),
            *sides[1],
            *sides[2],
            # Where the level faces, the detail, the forward faces and the bulk lie, seen from a flank.
            _profile(points, level[1]),
            _profile(fine, np.ones(fine.shape[1])),
            _profile(points, level[2]),
            filled.mean(0).reshape(4, -1, 4, _CELLS // 4).mean((1, 3)).ravel() ** 0.5,
        ]
    ).astype(np.float32)


def _side(points: np.ndarray, fine: np.ndarray, level: np.ndarray) -> np.ndarray:
    """What a side of the unit box sees. In (3, n) points, the first coordinate is the distance from it."""
    depth, across = points[0], points[1:]
    seen = np.full((_CELLS, _CELLS), np.inf)
    np.minimum.at(seen, tuple((across * _CELLS).astype(int).clip(max=_CELLS - 1)), depth)
    hit = np.isfinite(seen)
    seen[~hit] = 1
    steps = np.abs(
        np.concatenate(
            [np.diff(seen, axis=0)[hit[1:] & hit[:-1]], np.diff(seen)[hit[:, 1:] & hit[:, :-1]], [0]]
        )
    )
    feet = np.concatenate(
        [across[:, depth < _TOUCHING], fine[1:, fine[0] < _TOUCHING], across[:, [depth.argmin()]]], 1
    )
    middle = across.mean(1)
    slices = (depth * _SLICES).astype(int).clip(max=_SLICES - 1)
    counts = np.bincount(slices, minlength=_SLICES)
    spread = np.bincount(slices, ((across - 0.5) ** 2).sum(0), _SLICES) / (counts + 1)
    return np.concatenate(
        [
            # How much is seen, how far away it lies, and how smooth it is.
            [hit.mean(), seen[hit].mean(), seen[hit].std(), np.median(seen[hit])],
            [depth.mean(), fine[0].mean()],
            [(seen[hit] < most).mean() for most in (0.002, _TOUCHING, 0.1, 0.3)],
            [steps.mean() ** 0.5, (steps < 0.002).mean(), (steps > 0.1).mean()],
            # Flat faces and detail near this side.
            [(level & (depth < most)).mean() ** 0.5 for most in (0.002, _TOUCHING, 0.15)],
            [(fine[0] < most).mean() ** 0.5 for most in (0.002, _TOUCHING, 0.15, 0.5)],
            # If it stood on this side: its footprint, its balance, and the bulk and width of its base.
            [_area(feet.T) ** 0.5, np.minimum(middle - feet.min(1), feet.max(1) - middle).min()],
            (counts / len(depth))[: _SLICES // 2] ** 0.5,
            spread[: _SLICES // 2] ** 0.5,
        ]
    )


def _profile(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(16,): where the weight of (3, n) points in the unit box lies, seen from the side."""
    cells = (points[1] * 4).astype(int) * 4 + (points[2] * 4).astype(int)
    return (np.bincount(cells, weights, 16) / len(weights)) ** 0.5


def _area(points: np.ndarray) -> float:
    try:
        return ConvexHull(points).volume
    except QhullError:
        return 0.0
