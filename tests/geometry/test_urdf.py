import numpy as np
import pytest
import trimesh

from tests.geometry.builders import (
    BLUE,
    RED,
    SQUARE_OBJ,
    faces,
    file_positions,
    load,
    model_file,
    refused,
    surface_colors,
    write,
)
from tests.geometry.test_formats import COLLADA
from trimarf_assets.geometry.files import inspect

QUARTER = np.pi / 2


def link(name, shape, more="", role="visual"):
    return f'<link name="{name}"><{role}><geometry>{shape}</geometry>{more}</{role}></link>'


def joint(parent, child, origin=""):
    return (
        f'<joint type="revolute"><parent link="{parent}"/><child link="{child}"/><origin {origin}/></joint>'
    )


def robot(folder, *body):
    return write(
        folder / "bot/urdf/bot.urdf", f'\n<?xml version="1.0"?><robot name="r">{"".join(body)}</robot>'
    )


def corners(scene):
    positions = file_positions(scene)
    return np.round([positions.min(0), positions.max(0)], 4).tolist()


def test_joints_origins_and_scales_place_each_shape(tmp_path):
    write(tmp_path / "bot/meshes/cube.stl", trimesh.creation.box([1000] * 3).export(file_type="stl"))
    mesh = '<mesh filename="package://bot/meshes/cube.stl" scale="0.001 0.002 0.004"/>'
    path = robot(
        tmp_path,
        link("hand", mesh, '<origin xyz="0 0 1"/>'),
        '<link name="arm"/><gazebo><sensor:camera/></gazebo><!-- -- -->',
        joint("arm", "hand", 'xyz="10 0 0"'),
        joint("world", "arm", f'xyz="0 0 5" rpy="{QUARTER} 0 {QUARTER}"'),
    )
    scene = load(path, tmp_path)
    # The roll, then the yaw, take x, y and z to y, z and x.
    assert corners(scene) == [[-1, 9.5, 4], [3, 10.5, 6]]
    assert (scene.up, scene.metres_per_unit) == ("z", 1)
    assert inspect(model_file(path, tmp_path)).files == ("bot/urdf/bot.urdf", "bot/meshes/cube.stl")


@pytest.mark.parametrize("role", ["visual", "collision"])
@pytest.mark.parametrize(
    ("shape", "extents"),
    [
        ('<box size="1 2 3"/>', [1, 3, 2]),
        ('<cylinder radius="1" length="5"/>', [2, 5, 2]),
        ('<sphere radius="0,5"/>', [1, 1, 1]),
    ],
)
def test_primitives(tmp_path, shape, extents, role):
    assert load(robot(tmp_path, link("a", shape, role=role))).extents == pytest.approx(extents)


def test_collision_shapes_are_not_drawn_beside_visual_ones(tmp_path):
    hull = link("b", '<mesh filename="gone.stl"/>', role="collision")
    path = robot(tmp_path, link("a", '<box size="1 1 1"/>'), hull, joint("a", "b"))
    assert faces(load(path)) == 12 and inspect(model_file(path)).complete


def test_a_mesh_keeps_its_own_colours(tmp_path):
    write(tmp_path / "bot/meshes/a.obj", "mtllib a.mtl\n" + SQUARE_OBJ)
    blue = '<material name="blue"><color rgba="0 0 1 1"/></material>'
    path = robot(tmp_path, link("a", '<mesh filename="meshes/a.obj"/>', '<material name="blue"/>'), blue)
    for own, shown in (("1 0 0", RED), ("0.8 0.8 0.8", BLUE)):
        write(tmp_path / "bot/meshes/a.mtl", f"newmtl m\nKd {own}")
        assert surface_colors(load(path, tmp_path)) == {shown}


def test_a_collada_mesh_has_its_unit_but_not_its_up_axis(tmp_path):
    write(tmp_path / "bot/a.dae", COLLADA.replace("Z_UP", "Y_UP"))
    path = robot(tmp_path, link("a", '<mesh filename="$(find bot)/a.dae"/>'))
    assert corners(load(path, tmp_path)) == [[0, 0, 0], [0.01, 0, 0.02]]


def test_robots_that_can_not_be_put_together(tmp_path):
    box = '<box size="1 1 1"/>'
    write(tmp_path / "outside.obj", SQUARE_OBJ)
    write(tmp_path / "bot/urdf/empty.stl", "")
    for kind, words, *body in [
        ("missing_file", "outside.obj", link("a", '<mesh filename="../../outside.obj"/>')),
        ("empty", "empty.stl", link("a", '<mesh filename="empty.stl"/>')),
        ("corrupt", "not a mesh", link("a", '<mesh filename="bot.urdf"/>')),
        ("corrupt", "loop", link("a", box), link("b", box), joint("a", "b"), joint("b", "a")),
        ("unsupported", "xacro", link("a", '<box size="${side} 1 1"/>')),
    ]:
        with refused(kind, words):
            load(robot(tmp_path, *body))
    path = robot(tmp_path, link("a", box), link("b", box))
    with refused("limit", "triangles"):
        load(path, triangles=20)
    with refused("truncated"):
        load(write(path, path.read_bytes()[:-30]))


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_robot_saved_in_another_encoding(tmp_path, encoding):
    write(tmp_path / "手臂.obj", SQUARE_OBJ)
    arm = link("手臂", '<mesh filename="手臂.obj"/>')
    source = f'<?xml version="1.0" encoding="utf-8"?><!-- 机器人 --><robot>{arm}</robot>'
    assert faces(load(write(tmp_path / "a.urdf", source.encode(encoding)))) == 2


def test_entities_bring_in_no_other_file(tmp_path):
    other = write(tmp_path / "other.xml", link("b", '<box size="9 9 9"/>'))
    own = link("a", '<box size="1 1 1"/>')
    source = f'<!DOCTYPE robot [<!ENTITY more SYSTEM "{other}">]><robot>{own}&more;</robot>'
    assert faces(load(write(tmp_path / "a.urdf", source))) == 12
