"""A scene as coloured points, spread evenly by Open3D's Poisson-disk elimination."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import to_srgb
from trimarf_assets.geometry.exposure import Exposure
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.paint import paint, shows
from trimarf_assets.geometry.scene import Scene
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.surface import Surface
from trimarf_assets.geometry.twins import has_twins
from trimarf_assets.settings.geometry import Cloud, Limits

# Importing Open3D would also import scikit-learn, pandas and Dash for these, which takes seconds.
sys.modules.setdefault("open3d.ml", ModuleType("open3d.ml"))
sys.modules.setdefault("open3d.visualization", ModuleType("open3d.visualization"))
import open3d  # noqa: E402

_TEXTURE_SIDE = 1024
_SCATTERED = 4
"""Random points for each one that is kept."""
_CANDIDATES = 1.3
"""How many of those reach Open3D, whose time grows with the cube of this."""


def describe() -> str:
    return f"Open3D {open3d.__version__}"


def rows(file: ModelFile, stance: Stance, seed: int, cloud: Cloud, limits: Limits) -> list[dict[str, Any]]:
    """The object's row of `point_clouds`."""
    with open_scene(file, stance, _TEXTURE_SIDE, limits) as scene:
        xyz, rgb = sample(scene, cloud.points, np.random.default_rng(seed))
    return [{"xyz": xyz.astype("<f4").tobytes(), "rgb": rgb.tobytes(), "has_color": scene.has_color}]


def sample(scene: Scene, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(count, 3) float positions in the frame of the views, and (count, 3) uint8 sRGB, in random order."""
    # Outline shells are not the object's surface. But a part that faces inwards and has far more
    # detail than all that it holds is a furnished room.
    shells = [part for part in scene.parts if part.material and part.material.single_sided]
    rest = [part for part in scene.parts if part not in shells]
    detail = 20 * max(sum(len(part.indices) for part in rest if part.corners == 3), 500)
    surface = Surface(rest + [part for part in shells if len(part.indices) > detail])
    if surface.size == 0:
        raise BadObject("degenerate", "The model's faces have no area.")
    wanted = count * _SCATTERED if surface.corners == 3 else count
    exposure = Exposure(surface.parts, open3d) if has_twins(surface.parts) else None
    xyz, rgb = _visible(surface, exposure, wanted, random)
    share = len(xyz) / wanted
    if 0 < share < 0.9:  # The rest is cut out, as around leaves, or hidden.
        xyz, rgb = _visible(surface, exposure, int(wanted / max(share, 0.02)), random)
    if not len(xyz):
        raise BadObject("blank", "The model is wholly transparent.")
    if len(xyz) > count and surface.corners == 3:
        area = surface.size * share
        candidates = _thin(xyz, int(count * _CANDIDATES), area)
        if len(candidates) <= count:
            candidates = random.permutation(len(xyz))[: 2 * count]
        kept = random.permutation(candidates[_eliminate(xyz[candidates], count, area)])
    else:
        kept = np.resize(random.permutation(len(xyz)), count)
    return xyz[kept], (to_srgb(rgb[kept]) * 255).round().astype(np.uint8)


def _visible(
    surface: Surface, exposure: Exposure | None, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and linear colours of those of `count` places where there is something to see."""
    found = []
    for spots in list(surface.scatter(count, random)):
        xyz, color = spots.blend(spots.part.positions), paint(spots, _TEXTURE_SIDE)
        visible = shows(spots.part, color[:, 3])
        if exposure:
            visible &= exposure.seen(xyz, spots.normals(), random)
        found.append((xyz[visible], np.nan_to_num(color[visible, :3])))
    xyz, rgb = map(np.concatenate, zip(*found, strict=True))
    return xyz, rgb


def _thin(xyz: np.ndarray, count: int, area: float) -> np.ndarray:
    """(about count,) int: from each cell of a grid, the point nearest its middle."""
    side = (area / count) ** 0.5
    # Surfaces close together share cells, and thin ones fill few, so the side takes some tries.
    for _ in range(8):
        grid = xyz / max(side, 1e-6)
        cells = (np.floor(grid).astype(np.int64) + 2**20) @ [1, 2**21, 2**42]
        ratio = (np.count_nonzero(np.diff(np.sort(cells))) + 1) / count
        if abs(ratio - 1) < 0.04:
            break
        side *= ratio**0.5
    offsets = grid - np.floor(grid) - 0.5
    order = np.argsort(np.einsum("ij,ij->i", offsets, offsets))
    return order[np.unique(cells[order], return_index=True)[1]]


def _eliminate(xyz: np.ndarray, count: int, area: float) -> np.ndarray:
    """(count,) int: the candidates that lie farthest from each other."""
    vectors = open3d.utility.Vector3dVector
    candidates = open3d.geometry.PointCloud(vectors(xyz))
    candidates.colors = vectors(np.arange(len(xyz), dtype=float).repeat(3).reshape(-1, 3))
    # Given candidates, Open3D takes only the area from the mesh, so one triangle of that area serves.
    corners = vectors([[0, 0, 0], [2 * area, 0, 0], [0, 1, 0]])
    mesh = open3d.geometry.TriangleMesh(corners, open3d.utility.Vector3iVector([[0, 1, 2]]))
    return np.asarray(mesh.sample_points_poisson_disk(count, pcl=candidates).colors)[:, 0].astype(int)
