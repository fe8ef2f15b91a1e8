import struct

import DracoPy
import meshopt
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
    SQUARE_UV,
    YELLOW,
    Gltf,
    chair,
    faces,
    file_positions,
    load,
    picture,
    plain_colors,
    quarters,
    refused,
)


def span(scene):
    positions = file_positions(scene)
    return np.array([positions.min(0), positions.max(0)]).round(3).tolist()


def test_draco(tmp_path):
    gltf, shape = Gltf(), chair()
    draco = {
        "bufferView": gltf.view(DracoPy.encode(shape.vertices, shape.faces)),
        "attributes": {"POSITION": 0},
    }
    primitive = {
        "attributes": {"POSITION": gltf.accessor(np.float32(shape.vertices), stored=False)},
        "indices": gltf.accessor(np.uint32(shape.faces).ravel(), stored=False),
        "extensions": {"KHR_draco_mesh_compression": draco},
    }
    gltf.add("nodes", mesh=gltf.add("meshes", primitives=[primitive]))
    scene = load(gltf.save(tmp_path / "a.glb"))
    assert faces(scene) == len(shape.faces)
    assert scene.extents == pytest.approx(shape.extents, abs=1e-3)


def test_meshopt_with_quantised_positions(tmp_path):
    gltf = Gltf()

    def packed(array, mode, stride):
        view = gltf.view(meshopt.encode_gltf_buffer(array, mode))
        stream = gltf.json["bufferViews"][view] | {"mode": mode, "count": len(array), "byteStride": stride}
        return gltf.add(
            "bufferViews", buffer=1, byteStride=stride, extensions={"EXT_meshopt_compression": stream}
        )

    padded, indices = np.int16(np.c_[SQUARE, np.zeros(4)] * 32767), SQUARE_FACES.ravel()
    position = gltf.accessor(
        padded[:, :3], False, normalized=True, bufferView=packed(padded, "ATTRIBUTES", 8)
    )
    index = gltf.accessor(indices, False, bufferView=packed(indices, "TRIANGLES", 4))
    mesh = gltf.add("meshes", primitives=[{"attributes": {"POSITION": position}, "indices": index}])
    gltf.add("nodes", mesh=mesh, scale=[2, 3, 1])
    assert span(load(gltf.save(tmp_path / "a.glb"))) == [[0, 0, 0], [2, 3, 0]]


def test_nested_nodes_several_roots_and_instances(tmp_path):
    gltf = Gltf()
    mesh = gltf.mesh()
    copies = {"attributes": {"TRANSLATION": gltf.accessor(np.float32([[0, 0, 0], [0, 0, 1], [0, 0, 2]]))}}
    child = gltf.add(
        "nodes", mesh=mesh, translation=[1, 0, 0], extensions={"EXT_mesh_gpu_instancing": copies}
    )
    roots = [
        gltf.add("nodes", children=[child], rotation=[0, 0, 0.5**0.5, 0.5**0.5]),
        gltf.add("nodes", mesh=mesh),
    ]
    gltf.add("nodes", mesh=mesh, translation=[0, 0, -1])
    gltf.add("scenes", nodes=roots)
    scene = load(gltf.save(tmp_path / "a.gltf"))
    assert (faces(scene), span(scene)) == (8, [[-1, 0, 0], [1, 2, 2]])


def test_a_mirrored_copy_keeps_its_outside_out(tmp_path):
    gltf, ball = Gltf(), trimesh.creation.icosphere(1)
    gltf.shape(ball, {"scale": [-1, 1, 1]}, attributes={"NORMAL": np.float32(ball.vertices)})
    (part,) = load(gltf.save(tmp_path / "a.glb")).parts
    assert trimesh.Trimesh(part.positions, part.indices).volume > 0
    assert ((part.normals * part.positions).sum(1) > 0).all()


def test_a_skin_follows_its_joints_and_not_its_node(tmp_path):
    gltf = Gltf()
    joints = [gltf.add("nodes"), gltf.add("nodes", translation=[0, 3, 0])]
    binding = np.float32([np.eye(4), trimesh.transformations.translation_matrix([0, -1, 0]).T])
    attributes = {"JOINTS_0": np.uint8([[0, 1, 0, 0]] * 4), "WEIGHTS_0": np.eye(4, dtype="f4")[[0, 0, 1, 1]]}
    skin = gltf.add("skins", joints=joints, inverseBindMatrices=gltf.accessor(binding))
    gltf.add("nodes", mesh=gltf.mesh(attributes=attributes), skin=skin, scale=[9, 9, 9])
    scene = load(gltf.save(tmp_path / "a.glb"))
    assert span(scene) == [[0, 0, 0], [1, 3, 0]] and scene.rigged


def test_morph_weights_with_a_sparse_target(tmp_path):
    gltf = Gltf()
    sparse = {
        "count": 1,
        "indices": {"bufferView": gltf.view(bytes([2])), "componentType": 5121},
        "values": {"bufferView": gltf.view(struct.pack("<3f", 0, 2, 0))},
    }
    target = {"POSITION": gltf.accessor(SQUARE, stored=False, sparse=sparse)}
    gltf.add("nodes", mesh=gltf.mesh(targets=[target]), weights=[0.5])
    assert span(load(gltf.save(tmp_path / "a.glb")))[1] == [1, 2, 0]


@pytest.mark.parametrize(
    ("mode", "shape"), list(enumerate([(4, 1), (2, 2), (4, 2), (3, 2), (1, 3), (2, 3), (2, 3)]))
)
def test_every_primitive_mode(tmp_path, mode, shape):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(faces=None, mode=mode))
    assert load(gltf.save(tmp_path / "a.glb")).parts[0].indices.shape == shape


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ({}, QUARTERS),
        ({"offset": [0.5, 0]}, [GREEN, RED, YELLOW, BLUE]),
        ({"scale": [0.5, 0.5]}, [RED] * 4),
        ({"rotation": np.pi / 2}, [BLUE, RED, YELLOW, GREEN]),
        ({"texCoord": 1}, QUARTERS[::-1]),
    ],
)
def test_webp_textures_and_their_transforms(tmp_path, transform, expected):
    gltf = Gltf()
    use = gltf.texture(picture("WEBP")) | {"extensions": {"KHR_texture_transform": transform}}
    gltf.json["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    uvs = {"TEXCOORD_0": SQUARE_UV, "TEXCOORD_1": 1 - SQUARE_UV}
    gltf.add("nodes", mesh=gltf.mesh(attributes=uvs, material=gltf.material(texture=use)))
    assert quarters(load(gltf.save(tmp_path / "a.glb"))) == expected


@pytest.mark.parametrize(("diffuse", "specular"), [([1, 0, 0, 1], [0.04] * 3), ([0, 0, 0, 1], [1, 0, 0])])
def test_specular_glossiness_paint_and_metal(tmp_path, diffuse, specular):
    gltf = Gltf()
    glossy = {"diffuseFactor": diffuse, "specularFactor": specular}
    gltf.square(gltf.add("materials", extensions={"KHR_materials_pbrSpecularGlossiness": glossy}))
    assert plain_colors(load(gltf.save(tmp_path / "a.glb"))) == {RED}


@pytest.mark.parametrize("data", [b"not a picture", picture()[:60], b"\xabKTX 20\xbb\r\n\x1a\n" + bytes(99)])
def test_a_damaged_texture_counts_as_missing(tmp_path, data):
    gltf = Gltf()
    gltf.square(gltf.material(texture=gltf.texture(data)))
    scene = load(gltf.save(tmp_path / "a.glb"))
    assert (scene.has_color, scene.missing_textures) == (False, ["image 0"])


def test_collision_shapes_and_lower_levels_are_left_out(tmp_path):
    gltf = Gltf()
    gltf.shape(chair(), {"name": "Chair_LOD0"})
    for name in ("Chair_LOD1", "UCX_Chair_00", "Chair_collider"):
        gltf.shape(trimesh.creation.box([3, 3, 3]), {"name": name})
    scene = load(gltf.save(tmp_path / "a.glb"))
    assert (faces(scene), scene.left_out) == (len(chair().faces), ["helpers"])


def test_files_without_a_usable_scene_say_why(tmp_path):
    gltf = Gltf()
    gltf.add("nodes", name="hip")
    gltf.add("animations", channels=[], samplers=[])
    with refused("animation_only"):
        load(gltf.save(tmp_path / "walk.glb"))
    gltf.add("scenes", nodes=[gltf.add("nodes", children=[1])])
    with refused("corrupt", "loop"):
        load(gltf.save(tmp_path / "loop.glb"))


def test_limits_count_instances_and_texture_pixels(tmp_path):
    gltf = Gltf()
    node = gltf.square(gltf.material(texture=gltf.texture(picture(size=1200))))
    with refused("limit", "texture_megapixels"):
        load(gltf.save(tmp_path / "a.glb"), texture_megapixels=1)
    many = gltf.add("accessors", count=10**9, type="VEC3", componentType=5126)
    gltf.json["nodes"][node]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": many}}}
    with refused("limit", "2,000,000,000 triangles"):
        load(gltf.save(tmp_path / "b.glb"))


def test_an_empty_primitive_and_nan_weights_do_no_harm(tmp_path):
    gltf = Gltf()
    skin = {"JOINTS_0": np.zeros((4, 4), np.uint8), "WEIGHTS_0": np.full((4, 4), np.nan, np.float32)}
    gltf.add("skins", joints=[gltf.add("nodes", translation=[0, 0, 3])])
    gltf.add("nodes", mesh=gltf.mesh(attributes=skin), skin=0)
    empty = gltf.add(
        "accessors", count=0, type="VEC3", componentType=5126, bufferView=gltf.view(b""), byteOffset=12
    )
    gltf.add("nodes", mesh=gltf.add("meshes", primitives=[{"attributes": {"POSITION": empty}}]))
    assert span(load(gltf.save(tmp_path / "a.glb"))) == [[0, 0, 3], [1, 1, 3]]
