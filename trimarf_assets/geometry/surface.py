"""Random points on a scene's surface."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trimarf_assets.geometry.cells import cell_keys
from trimarf_assets.geometry.scene import Part


@dataclass(frozen=True)
class Spots:
    """Places on one part."""

    part: Part
    vertices: np.ndarray
    """(n, corners) int: the element that each lies on."""
    weights: np.ndarray
    """(n, corners) float, barycentric."""
    elements: np.ndarray | None = None
    """(n,) int: the number of that element."""

    def blend(self, values: np.ndarray) -> np.ndarray:
        """(n, c) from (vertices, c)."""
        return np.einsum("nk,nkc->nc", self.weights, values[self.vertices])

    def normals(self) -> np.ndarray:
        """(n, 3) unit vectors, by the triangles' winding."""
        a, b, c = self.part.positions[self.vertices.T].astype(float)
        spans = np.cross(b - a, c - a)
        return spans / np.linalg.norm(spans, axis=1, keepdims=True).clip(1e-300)


class Surface:
    """A scene's triangles, or its lines or points if it has no area."""

    def __init__(self, parts: list[Part]) -> None:
        for corners in (3, 2, 1):
            self.parts = [part for part in parts if part.corners == corners]
            self._sums = [np.cumsum(part.sizes(), dtype=float) for part in self.parts]
            self.size = float(sum(sums[-1] for sums in self._sums))
            self.corners = corners
            if self.size > 0:
                break

    def scatter(self, count: int, random: np.random.Generator) -> Iterator[Spots]:
        # One draw from each of `count` equal shares, so that no element gets more or less than its due.
        places = (np.arange(count) + random.random(count)) * (self.size / count)
        start = 0.0
        for part, sums in zip(self.parts, self._sums, strict=True):
            first, last = np.searchsorted(places, [start, start + sums[-1]])
            if last > first:
                elements = np.searchsorted(sums, places[first:last] - start).clip(max=len(sums) - 1)
                weights = random.dirichlet([1] * self.corners, len(elements))
                yield Spots(part, part.indices[elements], weights, elements)
            start += sums[-1]

    def points(self, count: int) -> np.ndarray:
        """(count, 3) float, the same for the same surface."""
        spots = self.scatter(count, np.random.default_rng(0))
        return np.concatenate([some.blend(some.part.positions) for some in spots])


def place_numbers(positions: np.ndarray) -> np.ndarray:
    """(n,) int, the same for vertices in one place. Files repeat a vertex for each normal and UV."""
    return np.unique(cell_keys(positions, 1e-6 * np.abs(positions).max() or 1), return_inverse=True)[1]
