import numpy as np
import pytest
import trimesh
from trimesh.creation import box, cylinder, icosphere

from tests.geometry.builders import Gltf, chair, faces, file_positions, load, refused, write
from trimarf_assets.geometry.upright import SIDES, direction

Z_TO_Y = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def saved(folder, *shapes, kind="glb"):
    return write(folder / f"a.{kind}", trimesh.util.concatenate(shapes).export(file_type=kind))


def sheet(width):
    corners = np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]) * width / 2
    return trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e9, 0), (1, 5e7)])
def test_any_unit_at_any_distance_gives_the_same_scene(tmp_path, scale, offset):
    shape = chair().apply_scale(scale).apply_translation([offset] * 3)
    lines = [f"v {x!r} {y!r} {z!r}" for x, y, z in shape.vertices.tolist()]
    lines += [f"f {a} {b} {c}" for a, b, c in shape.faces + 1]
    scene = load(write(tmp_path / "far.obj", "\n".join(lines)))
    positions = scene.parts[0].positions
    assert positions == pytest.approx(load(saved(tmp_path, chair(), kind="obj")).parts[0].positions, abs=1e-5)
    assert np.linalg.norm(positions, axis=1).max() == pytest.approx(1)
    assert np.abs(file_positions(scene).min(0) - shape.bounds[0]).max() < 1e-4 * scale


@pytest.mark.parametrize(("kind", "axis"), [("stl", "z"), ("obj", "y"), ("ply", "y")])
def test_without_a_stance_a_file_keeps_its_formats_usual_axis(tmp_path, kind, axis):
    scene = load(saved(tmp_path, chair(), kind=kind))
    assert (scene.up, scene.up_guessed) == (axis, True)


@pytest.mark.parametrize("axis", SIDES)
def test_a_given_axis_wins_unless_the_format_declares_one(tmp_path, axis):
    for front in SIDES[axis]:
        turn = np.sign(load(saved(tmp_path, chair(), kind="stl"), up=axis, front=front).transform[:3, :3])
        assert [(turn @ direction(each)).tolist() for each in (axis, front)] == [[0, 1, 0], [0, 0, 1]]
        assert np.linalg.det(turn) > 0
    assert load(saved(tmp_path, chair()), up=axis).up == "y"


def test_stray_specks_and_spikes_are_left_out(tmp_path):
    speck = trimesh.Trimesh(np.eye(3) * 0.01 + 500, [[0, 1, 2]])
    spiked = icosphere(2)
    spiked.vertices[0] *= 1000
    for shapes, extents in (([chair(), speck], [1, 2, 1]), ([spiked], [2, 2, 2])):
        scene = load(saved(tmp_path, *shapes))
        assert scene.left_out == ["strays"]
        assert scene.extents == pytest.approx(extents, abs=0.1)


@pytest.mark.parametrize(
    "floor", [sheet(200), sheet(6).subdivide(), box([9, 0.1, 9]).apply_translation([0, -0.05, 0])]
)
def test_the_floor_is_left_out(tmp_path, floor):
    scene = load(saved(tmp_path, chair(), floor))
    assert (scene.left_out, scene.extents.round(1).tolist()) == (["ground"], [1, 2, 1])


@pytest.mark.parametrize(
    "shapes",
    [
        pytest.param([icosphere(4), box([0.2, 20, 0.2]).apply_translation([0, -10, 0])], id="lamp on a pole"),
        pytest.param([chair(), sheet(1.5)], id="chair on a mat"),
        pytest.param([sheet(9), box([1, 0.05, 1])], id="chip on a board"),
        pytest.param([sheet(9), box([1, 3, 1]).apply_translation([0, -1.5, 0])], id="table on one leg"),
        pytest.param(
            [cylinder(3, segment=[[0, 0, 0], [0, 0.05, 0]]), icosphere(3).apply_translation([0, 1, 0])],
            id="hat",
        ),
        pytest.param([icosphere(3), box().apply_translation([9, 0, 0])], id="two things"),
    ],
)
def test_parts_of_the_object_stay(tmp_path, shapes):
    scene = load(saved(tmp_path, *shapes))
    assert (scene.left_out, faces(scene)) == ([], sum(len(shape.faces) for shape in shapes))


def test_a_few_nans_are_dropped_and_many_are_refused(tmp_path):
    def with_nans(count):
        gltf, ball = Gltf(), icosphere(3)
        vertices = np.array(ball.vertices)
        vertices[:count] = np.nan
        gltf.add("nodes", mesh=gltf.mesh(vertices, ball.faces))
        return gltf.save(tmp_path / "a.glb")

    assert faces(load(with_nans(1))) == 1280 - 5
    with refused("not_finite", "NaN"):
        load(with_nans(300))


@pytest.mark.parametrize(
    ("colors", "has_color"),
    [
        ([None], False),
        ([(0.8, 0.8, 0.8, 1)], False),
        ([(0.02, 0.02, 0.02, 1)], True),
        ([(0.8, 0.8, 0.8, 1), (0.8, 0, 0, 1)], True),
        ([None, None, (0.8, 0, 0, 1)], False),
    ],
)
def test_a_default_grey_is_no_colour(tmp_path, colors, has_color):
    gltf = Gltf()
    for place, color in enumerate(colors):
        gltf.shape(box(), {"translation": [place, 0, 0]}, material=color and gltf.material(color))
    assert load(gltf.save(tmp_path / "a.glb")).has_color is has_color
