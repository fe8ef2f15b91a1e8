"""The cues tell shapes apart, and are numbers for any cloud."""

import numpy as np
import pytest
import trimesh

from tests.agents.objects import picture
from trimarf_assets.agents.cues import cues
from trimarf_assets.models.encoders import Points

BALL = trimesh.creation.icosphere(4)


def cues_of(xyz):
    xyz = xyz - (xyz.min(0) + xyz.max(0)) / 2
    points = Points(np.float32(xyz / np.linalg.norm(xyz, axis=1).max()), np.zeros(xyz.shape, np.uint8), False)
    return cues(points, [picture("gray")], {"faces": 12})


def sampled(*meshes):
    return cues_of(trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), 10_000, seed=0)[0])


def test_a_piece_is_beside_another_only_if_it_has_its_own_ground():
    pair, stack = (sampled(BALL, BALL.copy().apply_translation(step)) for step in ([2.3, 0, 0], [0, 2.3, 0]))
    assert pair["loose"] > 0.6 < stack["loose"] and sampled(BALL)["loose"] == 0
    assert pair["standing"] > 0.6 and stack["standing"] == 0 and stack["beside"] < 0.15


def test_things_that_touch_have_a_waist():
    gem = trimesh.convex.convex_hull(np.r_[np.eye(3), -np.eye(3)])
    assert sampled(gem, gem.copy().apply_translation([2, 0, 0]))["waist"] < 0.5 < sampled(BALL)["waist"]


@pytest.mark.parametrize("mesh", [BALL, trimesh.creation.box([1, 2, 3]), trimesh.creation.cylinder(1, 3, 64)])
def test_a_primitive_fits_however_it_is_turned_and_a_second_part_spoils_that(mesh):
    turned = mesh.copy().apply_transform(trimesh.transformations.euler_matrix(0.3, 0.7, 1.1))
    assert sampled(turned)["unfitted"] < 0.2
    assert sampled(turned, trimesh.creation.torus(2, 0.5))["unfitted"] > 0.5


@pytest.mark.parametrize(
    "xyz",
    [
        np.resize([[0.0, 0, 0], [1, 1, 1]], (10_000, 3)),
        np.linspace([0, 0, 0], [0, 1, 0], 512),
        np.random.default_rng(0).random((512, 3)) * [1, 0, 1],
        np.random.default_rng(0).normal(size=(1_000_000, 3)),
    ],
    ids=["two points", "line", "sheet", "dust"],
)
def test_any_cloud_gives_numbers(xyz):
    assert np.isfinite([*cues_of(xyz).values()]).all()
