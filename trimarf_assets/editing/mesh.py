"""All of an object's elements as one mesh, with what cutting it needs to know of each."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trimarf_assets.geometry.color import to_srgb
from trimarf_assets.geometry.paint import paint
from trimarf_assets.geometry.scene import Part
from trimarf_assets.geometry.surface import Spots, place_numbers

PAINT_SIDE = 128
"""So small that a texture's grain is averaged away."""


class Mesh:
    """Elements are numbered through all the parts, one part after another."""

    def __init__(self, parts: list[Part]) -> None:
        middles = [_middles(part) for part in parts]
        self.corners = np.concatenate([part.positions[part.indices] for part in parts])
        self.centres = self.corners.mean(1)
        self.levels = (self.corners.min(1) + self.corners.max(1)) / 2
        """Unlike their centres, these agree for both triangles of a quad, so that a cut leaves no teeth."""
        self.sizes = np.concatenate([part.sizes() for part in parts]).astype(float) + 1e-12
        self.materials = np.repeat(np.arange(len(parts)), [len(part.indices) for part in parts])
        self.colors = to_srgb(np.concatenate([paint(spots, PAINT_SIDE)[:, :3] for spots in middles]))
        self.has_faces = parts[0].corners == 3
        self.normals = (
            np.concatenate([spots.normals() for spots in middles]) if self.has_faces else 0 * self.centres
        )

    def under(self, places: np.ndarray, nearby: np.ndarray) -> np.ndarray:
        """For (n, 3) places, the one of (n, k) elements, nearest first, in whose plane each lies."""
        heights = np.abs(
            np.einsum("nki,nki->nk", places[:, None] - self.centres[nearby], self.normals[nearby])
        )
        return nearby[np.arange(len(nearby)), (heights + 1e-4 * np.arange(nearby.shape[1])).argmin(1)]

    def connected(self, groups: np.ndarray) -> np.ndarray:
        """For each triangle, which connected piece of its group it is on."""
        a, b, _ = self.neighbours
        together = groups[a] == groups[b]
        graph = coo_array((np.ones(together.sum()), (a[together], b[together])), shape=(len(groups),) * 2)
        return connected_components(graph, False)[1]

    def seams(self, segments: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """As in `Segments`. `segments` has each element's."""
        if not self.has_faces:
            return np.zeros(len(regions))
        a, b, lengths = self.neighbours
        bend = np.linalg.norm(self.normals[a] - self.normals[b], axis=1)
        border = np.linalg.norm(self.colors[a] - self.colors[b], axis=1)
        plain = lengths * np.exp(-((bend / 0.5) ** 2) - (border / 0.2) ** 2)
        between = coo_array((plain, (segments[a], segments[b])), shape=(regions.shape[1],) * 2).tocsr()
        lengths = (regions @ (between + between.T) * ~regions).sum(1)
        return lengths / np.sqrt(regions @ np.bincount(segments, self.sizes))

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs of triangles of one material that share an edge, and its length."""
        places = place_numbers(self.corners.reshape(-1, 3)).reshape(-1, 3)
        ends = np.sort([places, np.roll(places, 1, 1)], 0)
        edges = (ends[0] * (places.max() + 1) + ends[1]).ravel()
        lengths = np.linalg.norm(self.corners - np.roll(self.corners, 1, 1), axis=2).ravel()
        order = np.argsort(edges, kind="stable")
        shared = np.diff(edges[order]) == 0
        first, second = order[:-1][shared], order[1:][shared]
        alike = self.materials[first // 3] == self.materials[second // 3]
        return first[alike] // 3, second[alike] // 3, lengths[first[alike]]


def means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(groups, k) from (n, k)."""
    members = coo_array((weights, (groups, np.arange(len(groups))))).tocsr()
    return members @ values / members.sum(1).clip(1e-30)[:, None]


def _middles(part: Part) -> Spots:
    weights = np.full(part.indices.shape, 1 / part.corners)
    return Spots(part, part.indices, weights, np.arange(len(weights)))
