import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from trimarf_assets.agents import grouping
from trimarf_assets.agents.shapes import Shape, signature
from trimarf_assets.geometry.cloud import sample
from trimarf_assets.geometry.normalise import normalise
from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.settings.geometry import Limits

ENOUGH = 0.985


def box(*extents, at=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(at)


SHAPES = {
    # No principal axis of the first tells its sides apart, and only one does for the second.
    "cube": box(1, 1, 1),
    "mug": trimesh.creation.cylinder(0.5, 1.4) + box(0.15, 0.1, 0.3, at=(0.55, 0, 0.2)),
    "sheet": trimesh.Trimesh([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]]),
    "crank": box(2, 0.2, 0.2) + box(0.2, 1, 0.2, at=(0.9, 0.6, 0)) + box(0.2, 0.2, 0.6, at=(-0.9, 0, 0.4)),
    "brick": box(1, 1, 1.1),
}


def cloud(mesh, seed):
    turned = Rotation.random(rng=seed).apply(mesh.vertices) * (-3) ** seed + seed
    scene = normalise(Model([Part(turned, np.array(mesh.faces)[:, :: (-1) ** seed])]), Stance(), 64, Limits())
    return sample(scene, 4000, np.random.default_rng(seed))[0]


@pytest.mark.parametrize("name", SHAPES)
def test_a_turned_mirrored_and_rescaled_copy_is_found_and_fits(name):
    original = cloud(SHAPES[name], 0)
    for seed in (1, 2, 3):
        copy = cloud(SHAPES[name], seed)
        assert np.linalg.norm(signature(copy) - signature(original)) < grouping._RADIUS / 2
        assert Shape(original).overlap(Shape(copy), ENOUGH) >= ENOUGH


@pytest.mark.parametrize("points", [60, 1500])
def test_a_file_of_few_points_fits_its_copy(points):
    random, xyz = np.random.default_rng(0), cloud(SHAPES["mug"], 0)[:points]
    original, copy = (np.resize(random.permutation(xyz), (4000, 3)) for _ in range(2))
    assert Shape(original).overlap(Shape(Rotation.random(rng=1).apply(copy))) >= ENOUGH


def test_a_tenth_longer_is_another_shape():
    assert Shape(cloud(SHAPES["cube"], 0)).overlap(Shape(cloud(SHAPES["brick"], 1)), ENOUGH) < 0.9


@pytest.mark.parametrize("xyz", [np.zeros((512, 3)), np.linspace(0, 1, 512)[:, None] * [1, 2, 3]])
def test_a_point_or_a_line_is_a_shape_like_any_other(xyz):
    assert np.isfinite(signature(xyz)).all()
    assert Shape(xyz).overlap(Shape(xyz[::-1] * 2)) >= ENOUGH
    assert Shape(xyz).overlap(cube := Shape(cloud(SHAPES["cube"], 0))) < 0.5 > cube.overlap(Shape(xyz))


@pytest.mark.parametrize("block", [1, 3, 100])
@pytest.mark.parametrize("known", [0, 1])
def test_a_newcomer_joins_the_earliest_group_and_small_steps_do_not_chain(monkeypatch, block, known):
    monkeypatch.setattr(grouping, "_BLOCK", block)
    places = np.array([0, 6, 12, 18, 500, 7, 24, 501, 30]) / 1000

    def judge(questions):
        alike = ([c for c in near if abs(places[c] - places[n]) < 0.01] for n, near in questions)
        return [(found[0], 0.99) if found else None for found in alike]

    firsts = [first for first, _ in grouping.grouped(places[:, None], known, judge)]
    assert firsts == [0, 0, 2, 2, 4, 0, 6, 4, 6][known:]
