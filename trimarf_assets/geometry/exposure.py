"""Which places on a surface of back-to-back faces can be seen, found by casting rays with Open3D."""

from typing import Any

import numpy as np

from trimarf_assets.geometry.scene import CLAY, Part

_LIFT = 5e-5
"""Each face is moved this far forwards, which turns two twins into the sides of a thin solid."""
_OUTSIDE = 40.0
"""What a ray that leaves the object counts for. No other is longer than 2."""
_ROOM = 0.2
"""The mean length of the rays in a closed room, at least."""
_FIRST_RAYS, _MORE_RAYS = 2, 10


class Exposure:
    def __init__(self, parts: list[Part], open3d: Any) -> None:
        self._tensor = open3d.core.Tensor
        self._scene = open3d.t.geometry.RaycastingScene(nthreads=1)
        for part in parts:
            if (material := part.material or CLAY).alpha != "opaque" or material.transmission:
                continue
            corners = part.positions[part.indices]
            spans = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            corners += _LIFT * (spans / np.linalg.norm(spans, axis=1, keepdims=True).clip(1e-20))[:, None]
            indices = np.arange(corners.size // 3, dtype=np.uint32).reshape(-1, 3)
            self._scene.add_triangles(self._tensor(corners.reshape(-1, 3)), self._tensor(indices))

    def seen(self, places: np.ndarray, normals: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(n,) bool. Of two twins one is chosen, mostly the one that more of the outside sees."""
        sides = np.stack([normals, -normals])
        starts = places + 2 * _LIFT * sides
        views = self._view(starts.reshape(-1, 3), sides.reshape(-1, 3), _FIRST_RAYS, random).reshape(2, -1)
        unsure = views.max(0) < 2
        for side in range(2):
            views[side, unsure] = self._view(starts[side, unsure], sides[side, unsure], _MORE_RAYS, random)
        front, back = views**2
        has_twin = self._lengths(places, -normals) < 1.5 * _LIFT
        return (views.max(0) > _ROOM) & ~(has_twin & (random.random(len(places)) * (front + back) > front))

    def _view(
        self, starts: np.ndarray, normals: np.ndarray, rays: int, random: np.random.Generator
    ) -> np.ndarray:
        """(n,) the mean length of some rays from each start, spread as a matte surface spreads light."""
        spread = random.standard_normal((rays, *starts.shape), np.float32)
        directions = normals + 0.99 * spread / np.linalg.norm(spread, axis=2, keepdims=True)
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        return self._lengths(np.broadcast_to(starts, directions.shape), directions).mean(0)

    def _lengths(self, starts: np.ndarray, directions: np.ndarray) -> np.ndarray:
        rays = self._tensor(np.concatenate([starts, directions], axis=-1, dtype=np.float32))
        return np.minimum(self._scene.cast_rays(rays, nthreads=1)["t_hit"].numpy(), _OUTSIDE)
