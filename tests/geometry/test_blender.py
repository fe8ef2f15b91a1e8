import subprocess

import pytest

from tests.geometry.builders import (
    BLUE,
    QUARTERS,
    RED,
    faces,
    load,
    model_file,
    picture,
    plain_colors,
    quarters,
    refused,
    swatch,
    write,
)
from trimarf_assets.geometry import blender
from trimarf_assets.geometry.files import inspect

BUILD = """
import bpy, math, pathlib, sys
folder = pathlib.Path(sys.argv[-1])

def start():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    material = bpy.data.materials.new("m")
    material.use_nodes = True
    return material, material.node_tree.nodes["Principled BSDF"].inputs["Base Color"]

def save(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / name), compress=True)

material, color = start()
color.default_value = (1, 0, 0, 1)
bpy.ops.mesh.primitive_cube_add()
bpy.context.object.data.materials.append(material)
bpy.context.object.modifiers.new("row", "ARRAY").count = 3
bpy.ops.mesh.primitive_uv_sphere_add()
bpy.context.object.hide_render = True
script = bpy.data.texts.new("run.py")
script.write(f"open({str(folder / 'ran')!r}, 'w')")
script.use_module = True
save("cubes.blend")
if bpy.app.build_options.alembic:
    bpy.data.objects.remove(bpy.context.object)
    bpy.ops.wm.alembic_export(filepath=str(folder / "cubes.abc"), end=1, as_background_job=False)

material, color = start()
node = material.node_tree.nodes.new("ShaderNodeTexImage")
node.image = bpy.data.images.load(str(folder / "inner/skin.png"))
material.node_tree.links.new(node.outputs[0], color)
bpy.ops.mesh.primitive_plane_add(rotation=(math.pi / 2, 0, 0))
bpy.context.object.data.materials.append(material)
save("inner/square.blend")

for corner in bpy.context.object.data.uv_layers.new(name="paint").data:
    corner.uv = corner.uv * 0.4
chooser = material.node_tree.nodes.new("ShaderNodeUVMap")
chooser.uv_map = "paint"
material.node_tree.links.new(chooser.outputs[0], node.inputs[0])
save("inner/second.blend")

for corner in bpy.context.object.data.uv_layers["paint"].data:
    corner.uv.x += 1
node.image.source = "TILED"
node.image.filepath = str(folder / "inner/tile.<UDIM>.png")
save("inner/tiled.blend")

start()
with bpy.data.libraries.load(str(folder / "cubes.blend"), link=True) as (_, wanted):
    wanted.objects = ["Cube"]
bpy.context.scene.collection.objects.link(wanted.objects[0])
save("inner/linked.blend")
bpy.ops.file.make_paths_relative()
save("inner/linked.blend")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not (program := blender.find_blender()):
        pytest.skip("needs Blender")
    folder = tmp_path_factory.mktemp("blender")
    write(folder / "inner/skin.png", picture())
    write(folder / "inner/tile.1001.png", picture())
    write(folder / "inner/tile.1002.png", swatch(RED))
    command = [*blender.command(program, write(folder / "build.py", BUILD)), folder]
    subprocess.run(command, env=blender.environment(), check=True)
    return folder


def test_without_blender_the_row_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIMARF_BLENDER", str(tmp_path / "nowhere"))
    with refused("needs_blender", "pip install"):
        load(write(tmp_path / "a.blend", "BLENDER-v300"))


def test_modifiers_apply_and_scripts_do_not_run(folder):
    scene = load(folder / "cubes.blend")
    assert (faces(scene), scene.extents.tolist(), plain_colors(scene)) == (36, [6, 2, 2], {RED})
    assert scene.metres_per_unit == 1
    assert not (folder / "ran").exists()


def test_textures_are_read_and_hashed(folder):
    path = folder / "inner/square.blend"
    assert quarters(load(path)) == QUARTERS
    assert inspect(model_file(path)).files == ("square.blend", "skin.png")


def test_a_named_uv_map_and_udim_tiles(folder):
    assert quarters(load(folder / "inner/second.blend")) == [BLUE] * 4
    assert quarters(load(folder / "inner/tiled.blend")) == [RED] * 4


def test_libraries_link_only_inside_the_source(folder):
    assert faces(load(folder / "inner/linked.blend", folder)) == 36
    with refused("no_geometry"):
        load(folder / "inner/linked.blend")


def test_alembic(folder):
    if (folder / "cubes.abc").exists():
        assert load(folder / "cubes.abc").extents.tolist() == [6, 2, 2]
    else:
        with refused("needs_blender", "without Alembic"):
            load(write(folder / "other.abc", "Ogawa"))


def test_a_damaged_file(folder):
    with refused("corrupt", "Blender"):
        load(write(folder / "noise.blend", "no such format"))
