"""Proposing the regions of a scene that may each be an object, from its points alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trimarf_assets.models.encoders import Points
from trimarf_assets.perception.clouds import box_of, overlap

VERSION = 1
"""Raised when the same cloud would give other regions."""
MOST = 40
_GRID = 12
_LEAST_POINTS = 40
_WALL = 0.6
"""A floor spans this much of the scene both ways, and a wall this much of its height both ways."""
_SAME = 0.7
"""Regions whose boxes overlap by more are one."""


@dataclass(frozen=True)
class _Surface:
    xyz: np.ndarray
    normals: np.ndarray
    spacing: float

    @staticmethod
    def of(xyz: np.ndarray) -> "_Surface":
        distances, neighbours = KDTree(xyz).query(xyz, k=10)
        around = xyz[neighbours] - xyz[neighbours].mean(1, keepdims=True)
        normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around).eigenvectors[..., 0]
        return _Surface(xyz, normals, max(float(np.median(distances[:, 3])), 1e-6))

    def sheets(self, axis: np.ndarray, among: np.ndarray) -> Iterator[np.ndarray]:
        """The connected flat pieces that face along the axis, as indices."""
        facing = among[np.abs(self.normals[among] @ axis) > 0.97]
        # Stretched along the axis, so that a step of half the spacing parts two pieces.
        xyz = self.xyz[facing] + 4 * np.outer(self.xyz[facing] @ axis, axis)
        return (facing[piece] for piece in _pieces(xyz, 2.5 * self.spacing))

    def without(self, sheets: list[np.ndarray], among: np.ndarray, reach: float) -> np.ndarray:
        """Those of the points that are not within `reach` spacings of a sheet."""
        if not sheets:
            return among
        tree = KDTree(self.xyz[np.concatenate(sheets)])
        return among[np.isinf(tree.query(self.xyz[among], distance_upper_bound=reach * self.spacing)[0])]


def is_scene(points: Points) -> bool:
    """Whether it has a floor that covers much of its plan, and several things apart from that."""
    box = box_of(points.xyz)
    cells = (
        ((points.xyz - box[:3]) / np.maximum(box[3:] - box[:3], 1e-9) * _GRID).astype(int).clip(0, _GRID - 1)
    )
    floor = np.unique(cells[cells[:, 1] < 2, ::2], axis=0)
    return len(floor) > _GRID**2 / 2 and len(propose(points)) > 1


def propose(points: Points) -> list[np.ndarray]:
    """Each region's indices, largest first. A region may lie within another, as a lamp on a desk does.

    Floors, ceilings and walls are taken away, and what is left falls into connected pieces. Those are parted
    further by a shorter reach, and by taking away the tops of tables and the like.
    """
    surface, box = _Surface.of(points.xyz), box_of(points.xyz)
    everything, up = np.arange(len(points.xyz)), np.eye(3)[1]
    level = list(surface.sheets(up, everything))
    shell = [sheet for sheet in level if _spans(points.xyz[sheet], box)[::2].min() > _WALL]
    for axis in _wall_axes(surface.normals):
        for sheet in surface.sheets(axis, everything):
            across, high, deep = np.ptp(points.xyz[sheet], axis=0) / (box[4] - box[1])
            if high > _WALL and np.hypot(across, deep) > _WALL:
                shell.append(sheet)
    inner = surface.without(shell, everything, 1.5)
    tops = [sheet for sheet in level if len(sheet) > 0.008 * len(points.xyz)]
    found: list[np.ndarray] = []
    boxes: list[np.ndarray] = []
    for among, reach in ((inner, 2.5), (inner, 1.3), (surface.without(tops, inner, 1.5), 1.6)):
        for piece in _pieces(points.xyz[among], reach * surface.spacing):
            own = points.xyz[among[piece]]
            padded = box_of(own) + surface.spacing * np.repeat((-1, 1), 3)  # or a flat one has no volume
            # A sliver is what is left of an edge between two walls.
            is_sliver = np.sort(np.ptp(own, axis=0))[1] < 4 * surface.spacing
            is_new = all(overlap(padded, other) < _SAME for other in boxes)
            if is_new and not is_sliver and _spans(own, box)[::2].max() < 0.8:
                found.append(among[piece])
                boxes.append(padded)
    return sorted(found, key=len, reverse=True)[:MOST]


def _pieces(xyz: np.ndarray, reach: float) -> list[np.ndarray]:
    pairs = KDTree(xyz).query_pairs(reach, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(xyz), len(xyz)))
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= _LEAST_POINTS)]


def _spans(xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.ptp(xyz, axis=0) / np.maximum(box[3:] - box[:3], 1e-9)


def _wall_axes(normals: np.ndarray) -> list[np.ndarray]:
    """The two level directions that most upright surfaces face. A room need not lie along the axes."""
    upright = normals[np.abs(normals[:, 1]) < 0.1]
    angle = np.angle(np.exp(4j * np.arctan2(upright[:, 2], upright[:, 0])).sum()) / 4
    return [np.array([np.cos(a), 0, np.sin(a)]) for a in (angle, angle + np.pi / 2)]
