import numpy as np
import pytest
from scipy.spatial import cKDTree
from trimesh import Scene
from trimesh.creation import icosphere
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from tests.geometry.builders import (
    QUARTERS,
    RED,
    SQUARE,
    Gltf,
    chair,
    cloud,
    picture,
    project,
    silhouette,
    write,
)


def test_points_are_even_seeded_and_on_the_surface(tmp_path, sample):
    path = write(tmp_path / "a.stl", icosphere(4, 30).export(file_type="stl"))
    row = sample(path)
    xyz, rgb = cloud(row)
    assert xyz.shape == rgb.shape == (2000, 3) and not row["has_color"]
    assert np.linalg.norm(xyz, axis=1) == pytest.approx(1, abs=0.01)
    # Random points come a hundred times closer.
    assert cKDTree(xyz).query(xyz, 2)[0][:, 1].min() > 0.5 * (4 * np.pi / 2000) ** 0.5
    assert row == sample(path) != sample(path, seed=1)


def test_colours_come_from_the_texture(tmp_path, sample):
    gltf = Gltf()
    gltf.square(gltf.material(texture=gltf.texture(picture())))
    xyz, rgb = cloud(sample(gltf.save(tmp_path / "a.glb")))
    assert (rgb == np.take(QUARTERS, 2 * (xyz[:, 1] < 0) + (xyz[:, 0] > 0), axis=0)).all()


def test_cut_out_parts_get_no_points(tmp_path, sample):
    gltf = Gltf()
    leaf = picture(colors=[(*RED, 255), *[(0, 0, 0, 0)] * 3])
    gltf.square(gltf.material(texture=gltf.texture(leaf), alphaMode="MASK"))
    xyz, rgb = cloud(sample(gltf.save(tmp_path / "a.glb")))
    assert (rgb == RED).all() and len(np.unique(xyz, axis=0)) == 2000


@pytest.mark.parametrize(("mode", "distinct"), [(0, 4), (2, 2000)])
def test_points_and_lines_fill_the_cloud(tmp_path, sample, mode, distinct):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(SQUARE, None, mode=mode))
    xyz, _ = cloud(sample(gltf.save(tmp_path / "a.glb")))
    assert (len(xyz), len(np.unique(xyz, axis=0))) == (2000, distinct)


def test_the_cloud_lies_on_the_views(tmp_path, sample, render):
    path = write(tmp_path / "a.obj", chair().apply_translation([5, 0, 9]).export(file_type="obj"))
    xyz, _ = cloud(sample(path))
    for row in render(path, set="oblique4", size=256):
        assert silhouette(row)[*project(xyz, row)[0].T].mean() > 0.95


@pytest.mark.parametrize(("subdivisions", "is_sampled"), [(2, False), (5, True)], ids=["outline", "room"])
def test_a_part_that_faces_inwards_is_sampled_only_if_it_holds_the_detail(
    tmp_path, sample, subdivisions, is_sampled
):
    inner, outer = icosphere(2, 0.5), icosphere(subdivisions)
    outer.invert()
    for mesh, red in ((inner, 255), (outer, 0)):
        mesh.visual = TextureVisuals(material=PBRMaterial(baseColorFactor=(red, 0, 0, 255)))
    xyz, _ = cloud(sample(write(tmp_path / "a.glb", Scene([inner, outer]).export(file_type="glb"))))
    assert (np.linalg.norm(xyz, axis=1).max() > 0.9) == is_sampled
