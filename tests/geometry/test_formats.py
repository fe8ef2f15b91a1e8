import gc
import html
import struct

import numpy as np
import pytest
import trimesh

from tests.geometry.builders import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    SQUARE_FACES,
    SQUARE_OBJ,
    YELLOW,
    chair,
    faces,
    load,
    model_file,
    picture,
    plain_colors,
    quarters,
    refused,
    write,
)
from trimarf_assets.geometry.color import to_srgb
from trimarf_assets.geometry.files import inspect

EXPORTS = ["glb", "obj", "stl", "stl_ascii", "ply", "off", "3mf"]

FBX = """; FBX 7.4.0 project file
FBXHeaderExtension: {{ FBXVersion: 7400 }}
GlobalSettings: {{ Properties70: {{
 P: "UpAxis", "int", "Integer", "",{up}
 P: "FrontAxis", "int", "Integer", "",{front}
 P: "CoordAxis", "int", "Integer", "",0
}} }}
Objects: {{
 Geometry: 1, "Geometry::", "Mesh" {{
  Vertices: *12 {{ a: 0,0,0,1,0,0,1,1,0,0,1,0 }}
  PolygonVertexIndex: *4 {{ a: 0,1,2,-4 }}
  LayerElementUV: 0 {{
   MappingInformationType: "ByPolygonVertex"
   ReferenceInformationType: "Direct"
   UV: *8 {{ a: 0,0,1,0,1,1,0,1 }}
  }}
 }}
 Model: 2, "Model::square", "Mesh" {{ Properties70: {{ P: "Lcl Scaling", "Lcl Scaling", "", "A",2,3,1 }} }}
 Material: 3, "Material::m", "" {{ ShadingModel: "lambert" }}
 Texture: 4, "Texture::t", "" {{ RelativeFilename: "..\\old\\skin.png" }}
}}
Connections: {{
 C: "OO",2,0
 C: "OO",1,2
 C: "OO",3,2
 C: "OP",4,3, "DiffuseColor"
}}
"""

COLLADA = """<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.01"/><up_axis>Z_UP</up_axis></asset>
<library_images><image id="i"><init_from>my%20skin.png</init_from></image></library_images>
<library_effects><effect id="e"><profile_COMMON><technique sid="t"><lambert>
<diffuse><texture texture="i" texcoord="uv"/></diffuse></lambert></technique></profile_COMMON></effect>
</library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="pa" count="12">0 0 0 1 0 0 1 0 2 0 0 2</float_array><technique_common>
<accessor source="#pa" count="4" stride="3"><param name="X"/><param name="Y"/><param name="Z"/></accessor>
</technique_common></source>
<source id="t"><float_array id="ta" count="8">0 0 1 0 1 1 0 1</float_array><technique_common>
<accessor source="#ta" count="4" stride="2"><param name="S"/><param name="T"/></accessor>
</technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<lines count="1"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1</p></lines>
<polylist count="1" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
<input semantic="TEXCOORD" source="#t" offset="0"/><vcount>4</vcount><p>0 1 2 3</p></polylist>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n"><instance_geometry url="#g"><bind_material>
<technique_common><instance_material symbol="m" target="#m"/></technique_common></bind_material>
</instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>
"""


def exported(folder, kind, shape=None):
    return write(
        folder / f"Chaise à bras.{kind.split('_')[0].upper()}", (shape or chair()).export(file_type=kind)
    )


def ply(properties, body, faces="", form="ascii", comment=""):
    lines = "".join(f"property {entry}\n" for entry in ["float x", "float y", "float z", *properties])
    header = f"ply\nformat {form} 1.0\n{comment}element vertex 4\n{lines}{faces}end_header\n"
    return header.encode() + (body.encode() if isinstance(body, str) else body)


def vertex_colors(scene):
    return {tuple(c) for part in scene.parts for c in (to_srgb(part.colors[:, :3]) * 255).round().tolist()}


@pytest.mark.parametrize("kind", EXPORTS)
def test_one_shape_in_each_format(tmp_path, kind):
    scene = load(exported(tmp_path, kind))
    assert faces(scene) == len(chair().faces)
    assert sorted(scene.extents) == pytest.approx([1, 1, 2])
    assert not scene.has_color and not scene.missing_textures


@pytest.mark.parametrize("kind", ["obj", "stl_ascii", "off"])
def test_text_saved_on_windows(tmp_path, kind):
    path = exported(tmp_path, kind)
    write(path, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert faces(load(path)) == len(chair().faces)


@pytest.mark.parametrize("kind", ["glb", "stl", "stl_ascii", "ply", "off", "3mf"])
def test_a_file_cut_short_is_named(tmp_path, kind):
    path = exported(tmp_path, kind)
    write(path, path.read_bytes()[: path.stat().st_size * 2 // 3])
    with refused("truncated", "cut short"):
        load(path)


@pytest.mark.parametrize("suffix", ["glb", "obj", "stl", "fbx", "usdz", "blend", "zip"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("", "empty"),
        ("\n<!DOCTYPE html><title>404</title>", "html"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "lfs_pointer"),
    ],
)
def test_what_a_failed_download_leaves(tmp_path, suffix, content, kind):
    with refused(kind):
        load(write(tmp_path / f"a.{suffix}", content))


@pytest.mark.parametrize(
    "suffix", ["glb", "gltf", "obj", "stl", "ply", "off", "dae", "3mf", "fbx", "usd", "usdz"]
)
def test_noise_is_a_bad_object(tmp_path, suffix):
    with refused({"obj": "no_geometry", "stl": "truncated"}.get(suffix, "corrupt")):
        load(write(tmp_path / f"a.{suffix}", np.random.default_rng(0).bytes(900)))


def test_unsupported_types_are_named(tmp_path):
    with refused("unsupported", "SketchUp"):
        load(write(tmp_path / "house.skp", "x"))


@pytest.mark.parametrize(
    "change", [lambda d: b"solid" + d[5:], lambda d: d + b"\n", lambda d: d[:80] + bytes(4) + d[84:]]
)
def test_binary_stl_with_a_careless_header(tmp_path, change):
    assert faces(load(write(tmp_path / "a.stl", change(chair().export(file_type="stl"))))) == len(
        chair().faces
    )


def test_off_as_modelnet_writes_it_and_with_colours(tmp_path):
    assert faces(load(write(tmp_path / "a.off", "OFF4 1 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3\n"))) == 2
    by_vertex = "COFF\n3 1 0\n0 0 0 255 0 0 255\n1 0 0 0 255 0 255\n1 1 0 0 0 255 255\n3 0 1 2\n"
    assert vertex_colors(load(write(tmp_path / "b.off", by_vertex))) == {RED, GREEN, BLUE}
    by_face = "OFF\n3 1 0\n0 0 0\n1 0 0\n1 1 0\n3 0 1 2 255 255 0\n"
    assert vertex_colors(load(write(tmp_path / "c.off", by_face))) == {YELLOW}


def test_obj_materials(tmp_path):
    path = write(tmp_path / "a.obj", "mtllib renamed.mtl\n" + SQUARE_OBJ)
    scene = load(path)
    assert (scene.has_color, scene.missing_textures) == (False, ["renamed.mtl"])
    write(tmp_path / "a.mtl", "newmtl m\nKd 1 0.4 0\nd 0.5\n")
    scene = load(path)
    assert (plain_colors(scene), scene.parts[0].material.opacity) == ({(255, 102, 0)}, 0.5)
    write(tmp_path / "skin.png", picture())
    write(tmp_path / "a.mtl", "newmtl m\nKd 0 0 0\nmap_Kd -s 0.5 0.5 1 skin.png\n")
    assert quarters(load(path)) == [BLUE] * 4
    write(tmp_path / "mask.png", picture(colors=[(0, 0, 0)] + [(255, 255, 255)] * 3))
    write(tmp_path / "a.mtl", "newmtl m\nmap_Kd skin.png\nmap_d mask.png\n")
    material = load(path).parts[0].material
    assert material.alpha == "blend"
    assert material.color_map.picture.pixels(256)[[0, -1], 0].tolist() == [[*RED, 0], [*BLUE, 255]]


@pytest.mark.parametrize(
    "outline", [[(0, 0), (2, 1), (0, 2), (1, 1)], [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]]
)
def test_concave_polygons_keep_their_area(tmp_path, outline):
    source = (
        "".join(f"v {x} {y} 0\n" for x, y in outline) + "f " + " ".join(map(str, range(1, len(outline) + 1)))
    )
    scene = load(write(tmp_path / "a.obj", source))
    x, y = np.transpose(outline)
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert scene.parts[0].sizes().sum() / scene.transform[0, 0] ** 2 == pytest.approx(area)


def test_obj_points_lines_and_bad_indices(tmp_path):
    vertices = "v 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\n"
    assert vertex_colors(load(write(tmp_path / "a.obj", vertices))) == {RED, GREEN, BLUE}
    assert load(write(tmp_path / "b.obj", vertices + "l 1 2 3\n")).parts[0].indices.shape == (2, 2)
    assert faces(load(write(tmp_path / "c.obj", vertices + "f 1/1 2/2 3/3\n"))) == 1
    assert (
        faces(load(write(tmp_path / "c.obj", vertices + "vn -nan(ind) 1.#QNAN 0\nf 1//1 2//1 3//1\n"))) == 1
    )
    with refused("corrupt"):
        load(write(tmp_path / "d.obj", vertices + "f 1 2 9\n"))
    gc.collect()  # Crashes if the failure left any of ufbx's objects behind.


def test_ply_with_a_texture(tmp_path):
    write(tmp_path / "skin.png", picture())
    face = "element face 1\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\n"
    body = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3 8 0 0 1 0 1 1 0 1\n"
    path = write(tmp_path / "a.ply", ply([], body, face, comment="comment TextureFile skin.png\n"))
    assert quarters(load(path, up="y")) == QUARTERS


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
def test_ply_with_triangles_and_quads(tmp_path, form):
    body = "0 0 0\n1 0 0\n1 1 0\n0 1 1\n3 0 1 2\n4 0 1 2 3\n"
    if form != "ascii":
        body = struct.pack("<12fB3iB4i", *map(int, body.split()))
    face = "element face 2\nproperty list uchar int vertex_indices\n"
    assert faces(load(write(tmp_path / "a.ply", ply([], body, face, form)))) == 3


def test_gaussian_splats_become_coloured_points(tmp_path):
    properties = ["float f_dc_0", "float f_dc_1", "float f_dc_2", "float opacity"]
    rows = [
        [0, 0, 0, 2, -2, -2, 3],
        [1, 0, 0, -2, 2, -2, 3],
        [0, 1, 1, -2, 2, -2, 3],
        [1, 1, 1, -2, -2, 2, -9],
    ]
    scene = load(
        write(tmp_path / "a.ply", ply(properties, np.float32(rows).tobytes(), form="binary_little_endian"))
    )
    assert (scene.parts[0].corners, vertex_colors(scene)) == (1, {RED, GREEN})


def test_fbx_with_its_axis_pose_and_texture(tmp_path):
    write(tmp_path / "skin.png", picture())
    path = write(tmp_path / "a.fbx", FBX.format(up=1, front=2))
    scene = load(path)
    assert (quarters(scene), scene.extents.tolist()) == (QUARTERS, [2, 3, 0])
    assert inspect(model_file(path)).files == ("a.fbx", "skin.png")
    assert load(write(path, FBX.format(up=2, front=1))).extents.tolist() == [2, 0, 3]
    with refused("corrupt", "cut short"):
        load(write(path, FBX.format(up=1, front=2)[:420]))


def test_collada_with_its_axis_lines_and_texture(tmp_path):
    write(tmp_path / "my skin.png", picture())
    path = write(tmp_path / "a.dae", COLLADA)
    scene = load(path)
    assert (quarters(scene), scene.extents.tolist(), scene.up) == (QUARTERS, [1, 2, 0], "z")
    assert inspect(model_file(path)).files == ("a.dae", "my skin.png")


@pytest.mark.parametrize("kind", ["obj", "stl_ascii", "off"])
def test_decimal_commas(tmp_path, kind):
    path = exported(tmp_path, kind)
    write(path, path.read_bytes().replace(b".", b","))
    assert sorted(load(path).extents) == pytest.approx([1, 1, 2])


def test_decimal_commas_in_ply_and_collada(tmp_path):
    path = write(tmp_path / "a.ply", ply([], "0 0 0\n1,5 0 0\n0 2,5e0 0\n0 0 -0,5\n"))
    assert load(path, up="y").extents.tolist() == [1.5, 2.5, 0.5]
    source = COLLADA.replace("0.01", "0,01").replace("1 0 2 0 0 2<", "1 0 2,5 0 0 2,5<")
    scene = load(write(tmp_path / "a.dae", source))
    assert (scene.extents.tolist(), scene.metres_per_unit) == ([1, 2.5, 0], 0.01)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
@pytest.mark.parametrize("kind", ["obj", "stl", "off", "ply", "dae", "fbx", "usda"])
def test_text_saved_as_utf_16(tmp_path, kind, encoding):
    source = {
        "obj": SQUARE_OBJ,
        "stl": trimesh.Trimesh(SQUARE, SQUARE_FACES).export(file_type="stl_ascii"),
        "off": trimesh.Trimesh(SQUARE, SQUARE_FACES).export(file_type="off"),
        "ply": trimesh.Trimesh(SQUARE, SQUARE_FACES).export(file_type="ply", encoding="ascii").decode(),
        "dae": COLLADA.replace('"1.0"?>', '"1.0" encoding="UTF-16"?>'),
        "fbx": FBX.format(up=1, front=2),
        "usda": '#usda 1.0\ndef Mesh "A" {\npoint3f[] points = [(0,0,0), (1,0,0), (1,1,0), (0,1,0)]\n'
        "int[] faceVertexCounts = [4]\nint[] faceVertexIndices = [0, 1, 2, 3]\n}\n",
    }[kind]
    assert faces(load(write(tmp_path / f"a.{kind}", source.encode(encoding)))) == 2


def test_a_binary_stl_whose_header_is_utf_16(tmp_path):
    data = "Made with care".ljust(39).encode("utf-16") + chair().export(file_type="stl")[80:]
    assert faces(load(write(tmp_path / "a.stl", data))) == len(chair().faces)


def test_units_are_known_only_where_the_file_states_them(tmp_path):
    def unit(name, source):
        return load(write(tmp_path / name, source)).metres_per_unit

    fbx = FBX.format(up=1, front=2)
    inches = fbx.replace(' P: "Coord', ' P: "UnitScaleFactor", "double", "Number", "",2.54\n P: "Coord')
    assert (unit("a.fbx", inches), unit("b.fbx", fbx)) == (pytest.approx(0.0254), None)
    assert (unit("a.dae", COLLADA), unit("b.dae", COLLADA.replace('<unit meter="0.01"/>', ""))) == (
        0.01,
        None,
    )
    cube = '#usda 1.0\n({})\ndef Cube "A" {{}}\n'
    assert (unit("a.usda", cube.format("metersPerUnit = 0.1")), unit("b.usda", cube.format(""))) == (
        0.1,
        None,
    )
    assert unit("a.obj", SQUARE_OBJ) is None


@pytest.mark.parametrize(("name", "colors"), [("paint", [BLUE] * 4), ("default", QUARTERS)])
def test_an_fbx_texture_names_its_uv_set(tmp_path, name, colors):
    write(tmp_path / "skin.png", picture())
    second = """  LayerElementUV: 1 {
       Name: "paint"
       MappingInformationType: "ByPolygonVertex"
       ReferenceInformationType: "Direct"
       UV: *8 { a: 0,0,0.4,0,0.4,0.4,0,0.4 }
      }
     }
     Model: 2"""
    source = FBX.format(up=1, front=2).replace(" }\n Model: 2", second)
    named = f'Properties70: {{\n P: "UVSet", "KString", "", "", "{name}"\n }}\n RelativeFilename'
    assert quarters(load(write(tmp_path / "a.fbx", source.replace("RelativeFilename", named)))) == colors
    gc.collect()


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 2), (3, 0)])
def test_a_collada_texture_is_bound_to_a_uv_set(tmp_path, first, second):
    write(tmp_path / "my skin.png", picture())
    usual = COLLADA[COLLADA.index('<source id="t">') : COLLADA.index("<vertices")]
    other = usual.replace('"t', '"u').replace("#t", "#u").replace("0 0 1 0 1 1 0 1", "0 0 .4 0 .4 .4 0 .4")
    source = COLLADA.replace(usual, usual + other).replace(
        'source="#t" offset="0"/>',
        f'source="#t" offset="0" set="{first}"/>'
        f'<input semantic="TEXCOORD" source="#u" offset="0" set="{second}"/>',
    )
    for bound, colors in ((first, QUARTERS), (second, [BLUE] * 4)):
        binding = f'<bind_vertex_input semantic="uv" input_semantic="TEXCOORD" input_set="{bound}"/>'
        text = source.replace('target="#m"/>', f'target="#m">{binding}</instance_material>')
        assert quarters(load(write(tmp_path / "a.dae", text))) == colors


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ("model://chair/art/skin.png", "chair/art/skin.png"),
        ("package://chair/art/skin.png", "chair/art/skin.png"),
        ("skin.<UDIM>.png", "chair/meshes/skin.1001.png"),
        ("红色.png", "chair/meshes/红色.png"),
    ],
)
@pytest.mark.parametrize("kind", ["fbx", "dae"])
def test_fbx_and_collada_find_their_textures_as_obj_does(tmp_path, kind, written, place):
    write(tmp_path / place, picture())
    source = {
        "fbx": FBX.format(up=1, front=2).replace("..\\old\\skin.png", written),
        "dae": COLLADA.replace("my%20skin.png", html.escape(written)),
    }[kind]
    path = write(tmp_path / f"chair/meshes/a.{kind}", source.encode("gbk"))
    assert quarters(load(path, tmp_path)) == QUARTERS
    assert inspect(model_file(path, tmp_path)).files[1:] == (place,)


def test_a_picture_in_the_ambient_slot_alone(tmp_path):
    write(tmp_path / "skin.png", picture())
    fbx = FBX.format(up=1, front=2).replace("DiffuseColor", "AmbientColor")
    collada = COLLADA.replace("diffuse", "ambient").replace("my%20", "")
    assert quarters(load(write(tmp_path / "a.fbx", fbx))) == QUARTERS
    assert quarters(load(write(tmp_path / "a.dae", collada))) == QUARTERS


@pytest.mark.parametrize("shader", ["constant", "lambert"])
def test_collada_with_its_picture_in_the_emission(tmp_path, shader):
    write(tmp_path / "my skin.png", picture())
    scene = load(write(tmp_path / "a.dae", COLLADA.replace("diffuse", "emission").replace("lambert", shader)))
    assert quarters(scene) == QUARTERS and scene.parts[0].material.unlit and scene.has_color
