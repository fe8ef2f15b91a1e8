"""Copies of a model file as they turn up in data sets: turned, rescaled, recoloured and exported again."""

from contextlib import closing
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loaders.any_format import load_model
from trimarf_assets.geometry.storage import Store
from trimarf_assets.settings.geometry import Limits

FORMATS = ("stl", "obj", "ply", "glb")


def write_copy(original: ModelFile, path: Path, random: np.random.Generator) -> None:
    """All the file's triangles in one colour, at any angle, size and place. The suffix gives the format."""
    with closing(Store(original.root, Limits())) as store:
        parts = [part for part in load_model(store, original.path).parts if part.corners == 3]
    mesh = trimesh.util.concatenate(
        trimesh.Trimesh(part.positions, part.indices, process=False).apply_transform(pose)
        for part in parts
        for pose in part.poses
    )
    size = 10 ** random.uniform(-1, 3)
    turned = Rotation.random(rng=random).apply(mesh.vertices - mesh.bounds.mean(axis=0))
    mesh.vertices = (turned / mesh.scale + random.normal(size=3)) * size
    mesh.visual.vertex_colors = (*random.integers(256, size=3), 255)
    mesh.export(path)
