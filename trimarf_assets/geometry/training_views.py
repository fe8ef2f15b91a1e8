"""Views to train on, laid out as TRELLIS's toolkit lays out its own: Z up, in the unit cube."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from trimarf_assets.geometry.cameras import Camera, looking_from
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.renderer import Studio
from trimarf_assets.geometry.scene import Part, bounds
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.settings.geometry import Limits, TrainingViews

_DISTANCE, _FIELD = 2.0, math.radians(40)
_NEAREST, _FARTHEST = _DISTANCE - 3**0.5 / 2, _DISTANCE + 3**0.5 / 2
_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_GOLDEN_ANGLE = 180 * (3 - 5**0.5)


def rows(
    file: ModelFile, stance: Stance, seed: int, views: TrainingViews, limits: Limits
) -> list[dict[str, Any]]:
    """Writes the files, which are too many to hand back, and names their folder."""
    folder, texture_side = Path(tempfile.mkdtemp(dir=views.scratch), "views"), max(2 * views.size, 1024)
    folder.mkdir()  # the temporary one is for this user's eyes only
    with open_scene(file, stance, texture_side, limits) as scene:
        side = float(np.ptp(bounds(scene.parts), axis=0).max())
        cameras = _cameras(views.count, side, np.random.default_rng(seed))
        with Studio(scene.parts, views.size, texture_side) as studio:
            frames = [_frame(studio, camera, side, folder) for camera in cameras]
        from_cloud = np.diag([*[1 / side] * 3, 1]) @ _Z_UP
        _mesh(scene.parts).apply_transform(from_cloud).export(folder / "mesh.ply")
    from_file = from_cloud @ scene.transform
    about = {
        "aabb": [[-0.5] * 3, [0.5] * 3],
        "scale": float(np.linalg.norm(from_file[:3, 0])),
        "offset": from_file[:3, 3].tolist(),
        "file_to_world": from_file.tolist(),
        "cloud_to_world": from_cloud.tolist(),
        "frames": frames,
    }
    (folder / "transforms.json").write_text(json.dumps(about), encoding="utf-8")
    return [{"folder": folder}]


def _cameras(count: int, side: float, random: np.random.Generator) -> list[Camera]:
    """On a rising spiral, with three in four looking down. `side` is the cube's, in the scene."""
    shares = (np.arange(count) + random.uniform(0.25, 0.75)) / count
    ups = np.degrees(np.arcsin(np.interp(shares, [0, 0.25, 1], [-1, 0, 1])))
    arounds = random.uniform(0, 360) + _GOLDEN_ANGLE * np.arange(count)
    return [
        Camera(f"{n:03d}", looking_from(*angles, _DISTANCE * side), _FIELD, _NEAREST * side, _FARTHEST * side)
        for n, angles in enumerate(zip(arounds, ups, strict=True))
    ]


def _frame(studio: Studio, camera: Camera, side: float, folder: Path) -> dict[str, Any]:
    pose = _Z_UP @ camera.pose
    pose[:3, 3] /= side
    depth, normals = studio.survey(camera)
    levels = ((depth / side - _NEAREST) / (_FARTHEST - _NEAREST)).clip(0, 1) * 65535
    turned = (normals @ pose[:3, :3].T.astype(np.float32) + 1) * 127.5
    pictures = {
        "file_path": ("", studio.cut_out(camera)),
        "depth_path": ("_depth", levels.round().astype(np.uint16)),
        "normal_path": ("_normal", turned.round().clip(0, 255).astype(np.uint8)),
    }
    frame: dict[str, Any] = {}
    for key, (suffix, pixels) in pictures.items():
        frame[key] = f"{camera.name}{suffix}.png"
        Image.fromarray(pixels).save(folder / frame[key], compress_level=2)
    return frame | {
        "camera_angle_x": _FIELD,
        "transform_matrix": pose.tolist(),
        "depth": {"min": _NEAREST, "max": _FARTHEST},
    }


def _mesh(parts: list[Part]) -> trimesh.Geometry:
    """The triangles or, where there are none, the vertices."""
    if faces := [trimesh.Trimesh(p.positions, p.indices, process=False) for p in parts if p.corners == 3]:
        return trimesh.util.concatenate(faces)
    return trimesh.PointCloud(np.concatenate([part.positions for part in parts]))
