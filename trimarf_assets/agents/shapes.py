"""Whether two point clouds are of one shape, however each was turned, mirrored, sized and placed.

A signature finds the few shapes that may be the same. Laying one cloud on the other decides.
"""

from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import leg2poly
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

_MOST_POINTS = 10_000
_SHELLS = np.array([0.3, 0.8, 1.2, 1.7])
"""Distances from the centre, where the root of the mean square is 1."""
_SHELL_WIDTH = 0.5
_DEGREES = 5

_GRID = 40
_STARTS = 8
_NEIGHBOURS = 8
_GAP, _OFF_PLANE = 1.5, 0.15
"""How far a point may be from the nearest of the other cloud, and from a flat part of it, in spacings."""
_ROUNDING = 0.004


def signature(xyz: np.ndarray) -> np.ndarray:
    """(20,) from (n, 3): for each shell round the centre, the size of each degree of spherical harmonics."""
    points = _centred(xyz)
    radii = np.linalg.norm(points, axis=1)
    weights = np.exp(-(((radii - _SHELLS[:, None]) / _SHELL_WIDTH) ** 2))
    weights /= len(points) * weights.sum(axis=0).clip(1e-30)
    directions = points / radii.clip(1e-9)[:, None]
    # A degree's power is the sum of a Legendre polynomial over the cosines of all pairs of points. And the
    # sum of their k-th powers is the squared norm of the k-th moment, which takes one pass.
    products, sums = np.ones((len(points), 1)), []
    for _ in range(_DEGREES):
        sums.append(((weights @ products) ** 2).sum(axis=1))
        if len(sums) < _DEGREES:
            products = (products[:, :, None] * directions[:, None]).reshape(len(points), -1)
    powers = [leg2poly(np.eye(degree + 1)[degree]) @ sums[: degree + 1] for degree in range(_DEGREES)]
    return np.sqrt(np.clip(powers, 0, None)).ravel()


class Shape:
    """A cloud of (n, 3) points in random order, spread evenly over a surface."""

    def __init__(self, xyz: np.ndarray) -> None:
        points = _centred(xyz)
        self.points = points @ np.linalg.eigh(points.T @ points)[1]
        """Along its principal axes."""

    def overlap(self, other: "Shape", enough: float = 1.0) -> float:
        """The share of each surface that lies on the other, the lesser of the two, where they fit best.

        The search ends at the first fit that is `enough`.
        """
        best = 0.0
        for turn in self._likely_turns(other):
            linear, shift = self._fitted(other.points[:300], turn, np.zeros(3), steps=5)
            if self._covers(other.points[-200:] @ linear + shift) < enough - 0.15:
                continue
            linear, shift = self._fitted(other.points[:1000], linear, shift, steps=3)
            back = (self.points[-2000:] - shift) @ np.linalg.inv(linear)
            best = max(best, min(self._covers(other.points[-2000:] @ linear + shift), other._covers(back)))
            if best >= enough:
                break
        return best

    def _likely_turns(self, other: "Shape") -> list[np.ndarray]:
        """Unlike each other, the best first. Each is a (3, 3) for the other's points."""
        turns = _turns()
        for points, kept in ((24, 400), (300, 400)):
            cells = ((other.points[:points].astype(np.float32) @ turns) / self._cell + _GRID / 2).astype(int)
            x, y, z = np.moveaxis(cells.clip(0, _GRID - 1), -1, 0)
            turns = turns[np.argsort((self._distances[x, y, z] ** 2).mean(axis=1), kind="stable")[:kept]]
        chosen: list[np.ndarray] = []
        while len(turns) and len(chosen) < _STARTS:
            chosen.append(turns[0].astype(float))
            turns = turns[(turns * turns[0]).sum(axis=(1, 2)) < 1 + 2 * np.cos(np.radians(25))]
        return chosen

    def _fitted(
        self, points: np.ndarray, linear: np.ndarray, shift: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Iterative closest points, from point to plane, with a scale."""
        for _ in range(steps):
            moved = points @ linear + shift
            gaps, nearest = self._tree.query(moved)
            normals = self._planes[0][nearest]
            # Planes alone would leave a flat shape free to slide, so a point beyond an edge is drawn back.
            to_nearest, is_beyond = self.points[nearest] - moved, gaps > self._spacing
            normals[is_beyond] = to_nearest[is_beyond] / gaps[is_beyond, None]
            offsets = (to_nearest * normals).sum(axis=1)
            slopes = np.column_stack([np.cross(moved, normals), normals, (moved * normals).sum(axis=1)])
            weighted = slopes.T / (1 + np.abs(offsets) / self._spacing)
            change = np.linalg.solve(weighted @ slopes + 1e-3 * len(points) * np.eye(7), weighted @ offsets)
            step = Rotation.from_rotvec(change[:3]).as_matrix().T * np.exp(change[6])
            linear, shift = linear @ step, shift @ step + change[3:6]
        return linear, shift

    def _covers(self, points: np.ndarray) -> float:
        """The share of the points that lie on this surface."""
        gaps, nearest = self._tree.query(points)
        normals, thickness = (each[nearest] for each in self._planes)
        off_plane = np.abs(((self.points[nearest] - points) * normals).sum(axis=1))
        allowed = _OFF_PLANE * self._spacing + 3 * thickness + _ROUNDING
        return float(np.mean((gaps <= _GAP * self._spacing + _ROUNDING) & (off_plane <= allowed)))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def _spacing(self) -> float:
        """About the distance from a point to those around it."""
        return max(float(np.median(self._tree.query(self.points[:300], [4])[0])), 1e-6)

    @cached_property
    def _planes(self) -> tuple[np.ndarray, np.ndarray]:
        """At each point, the (n, 3) normal, and (n,) how far its neighbours stray from that plane."""
        around = self.points[self._tree.query(self.points, _NEIGHBOURS)[1]]
        around -= around.mean(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(around.mT @ around / _NEIGHBOURS)
        return axes[:, :, 0], np.sqrt(spreads[:, 0].clip(0))

    @cached_property
    def _cell(self) -> float:
        return max(2.4 * float(np.abs(self.points).max()) / _GRID, 1e-6)

    @cached_property
    def _distances(self) -> np.ndarray:
        """For each cell of a grid, how many cells away the surface is."""
        is_empty = np.ones((_GRID,) * 3, bool)
        is_empty[*(self.points / self._cell + _GRID / 2).astype(int).T] = False
        return distance_transform_edt(is_empty).astype(np.float32)


def _centred(xyz: np.ndarray) -> np.ndarray:
    points = xyz[:_MOST_POINTS].astype(float)
    # The cloud of a file with few points repeats them, and would seem to have no spacing.
    firsts = np.sort(np.unique(points @ np.sqrt([1, 2, 3]), return_index=True)[1])
    points = np.resize(points[firsts], (max(len(firsts), _NEIGHBOURS), 3))
    points -= points.mean(axis=0)
    return points / (np.sqrt((points**2).sum(axis=1).mean()) or 1)


@cache
def _turns() -> np.ndarray:
    """(n, 3, 3), each also mirrored.

    Principal axes agree but for their signs. Where two are equally long, they agree but for a turn about the
    third, and where all three are, as in a cube, any turn may be the one.
    """
    angles = np.radians(np.arange(0, 360, 10))
    sweeps = [Rotation.from_rotvec(angles[:, None] * axis) for axis in np.eye(3)]
    flips = Rotation.from_rotvec(np.pi * np.eye(3))
    flipped = [sweep * flips[axis - 1] for axis, sweep in enumerate(sweeps)]
    anyhow = Rotation.from_quat(np.random.default_rng(0).normal(size=(1500, 4)))
    turns = Rotation.concatenate([*sweeps, *flipped, anyhow]).as_matrix().astype(np.float32)
    return np.concatenate([turns, -turns])
