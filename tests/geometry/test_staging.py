import io

import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh.creation import box, cylinder, icosphere, revolve, torus, uv_sphere

from tests.geometry.builders import SQUARE_FACES, SQUARE_UV, Gltf, chair, cloud, faces, load, picture, write
from trimarf_assets.geometry.upright import rotation

UNLIT = {"extensions": {"KHR_materials_unlit": {}}}


def inside_out(shape):
    return trimesh.Trimesh(shape.vertices, shape.faces[:, ::-1])


def only(shape, chosen):
    return shape.submesh([np.flatnonzero(chosen(shape))])[0]


def room(width, height, depth=None):
    return inside_out(box([width, height, depth or width]).apply_translation([0, height / 2, 0]))


def corner(width, height):
    return only(room(width, height), lambda shape: shape.face_normals.sum(1) > 0)


def dome(radius):
    return only(inside_out(icosphere(3, radius)), lambda shape: shape.triangles_center[:, 1] > 0)


def disc(radius):
    shape = cylinder(radius, segment=[[0, -1, 0], [0, 0, 0]])
    return only(shape, lambda shape: shape.face_normals[:, 1] > 0.9)


def sweep(width, height, bend):
    """A floor that turns up into a wall behind the origin."""
    angles = np.linspace(0, np.pi / 2, 7)
    arc = np.column_stack([bend * (1 - np.cos(angles)), bend - width / 3 - bend * np.sin(angles)])
    profile = [(0, width / 2), *arc, (height, -width / 3)]
    points = [(x, y, z) for y, z in profile for x in (-width / 2, width / 2)]
    quads = np.arange(len(profile) - 1)[:, None] * 2 + [0, 1, 3, 0, 3, 2]
    return trimesh.Trimesh(points, quads.reshape(-1, 3))


def thick(sheet):
    return sheet + trimesh.Trimesh(sheet.vertices - [0, 0.05, 0.05], sheet.faces[:, ::-1])


def turned(shape):
    return shape.apply_transform(trimesh.transformations.rotation_matrix(0.6, (0, 1, 0)))


def lathed(*profile, sections=32):
    """A sheet around the Y axis, from (radius, height) pairs. It faces outwards if they rise."""
    shape = revolve(profile, sections=sections)
    return trimesh.Trimesh(shape.vertices @ rotation("z").T, shape.faces)


def staged(folder, stage, thing=None, pictured=False, **look):
    gltf = Gltf()
    gltf.shape(thing or chair(), material=gltf.material((1, 0, 0, 1)))
    material = gltf.material(texture=gltf.texture(picture()) if pictured else None, **look)
    for piece in stage if isinstance(stage, list) else [stage]:
        gltf.shape(piece, attributes={"TEXCOORD_0": np.float32(piece.vertices[:, :2])}, material=material)
    return gltf.save(folder / "a.glb")


STAGES = {
    "sky": inside_out(uv_sphere(30)),
    "near sky": inside_out(icosphere(3, 4)),
    "sky that faces outwards": icosphere(3, 50),
    "dome": dome(8),
    "flattened dome": dome(15).apply_scale([1, 0.4, 1]),
    "shallow dome": only(dome(16), lambda s: s.triangles_center[:, 1] > 9).apply_translation([0, -9, 0]),
    "dome on its side": only(inside_out(icosphere(3, 8)), lambda s: s.triangles_center[:, 2] > -0.5),
    "coarse sky": inside_out(icosphere(1, 5)),
    "sky off centre": inside_out(icosphere(3, 30)).apply_translation([18, 0, 0]),
    "panorama": inside_out(lathed((20, -2), (20, 18))),
    "dome and ground": dome(15) + disc(15),
    "ground through a sky": inside_out(icosphere(3, 15)) + disc(15),
    "sky and clouds": inside_out(icosphere(3, 30)) + dome(28),
    "sky box": inside_out(box([12] * 3)),
    "hangar": room(40, 20),
    "sweep": sweep(16, 8, 2),
    "small sweep": sweep(5, 3, 0.7),
    "turned sweep": turned(sweep(12, 6, 2)),
    "thick sweep": thick(sweep(16, 8, 2)),
    "floor and wall": only(room(8, 4), lambda shape: shape.face_normals[:, 1:].sum(1) > 0),
    "studio corner": corner(16, 8),
    "screen": only(room(8, 5), lambda shape: shape.face_normals[:, 2] > 0),
    "sweep under a sky": sweep(12, 6, 2) + inside_out(icosphere(3, 90)),
}


@pytest.mark.parametrize("name", STAGES)
def test_staging_is_left_out_in_any_format(tmp_path, name):
    whole = chair() + STAGES[name]
    lying = trimesh.Trimesh(whole.vertices @ rotation("z"), whole.faces)
    for path in (
        staged(tmp_path, STAGES[name], doubleSided=True),
        write(tmp_path / "a.obj", whole.export(file_type="obj")),
        write(tmp_path / "a.stl", lying.export(file_type="stl")),
    ):
        scene = load(path)
        assert "staging" in scene.left_out, path.name
        assert (faces(scene), scene.extents.round(2).tolist()) == (72, [1, 2, 1]), path.name


def test_a_sky_box_of_six_pictures_is_left_out_of_the_cloud_too(tmp_path, sample):
    walls = inside_out(box([30] * 3))
    _, rgb = cloud(sample(staged(tmp_path, list(walls.submesh(walls.facets)), pictured=True)))
    assert (rgb == (255, 0, 0)).all()


def test_a_pictured_sky_may_fit_closely_around_a_landscape(tmp_path):
    land = chair() + box([9, 0.5, 9])
    assert load(staged(tmp_path, inside_out(icosphere(3, 9)), land, pictured=True)).left_out == ["staging"]


GLASS = {"color": (1, 1, 1, 0.1), "alphaMode": "BLEND"}


@pytest.mark.parametrize(
    ("stage", "how"),
    [
        pytest.param(room(6, 3), {}, id="room"),
        pytest.param(room(12, 5), {"pictured": True, **UNLIT}, id="hall with baked light"),
        pytest.param(corner(5, 3), {}, id="corner of a room"),
        pytest.param(room(6, 3), {"thing": icosphere(1, 0.05).apply_translation([2.9, 1, 2.5])}, id="switch"),
        pytest.param(icosphere(3, 9), {"thing": icosphere(1), "pictured": True, **UNLIT}, id="globe's core"),
        pytest.param(
            icosphere(3, 2).apply_translation([0, 3.5, 0]), {"pictured": True}, id="globe on a stand"
        ),
        pytest.param(inside_out(room(3, 3)), GLASS, id="glass case"),
        pytest.param(inside_out(icosphere(3, 6)), GLASS, id="snow globe"),
        pytest.param(inside_out(room(8, 8)), {}, id="crate"),
        pytest.param(thick(corner(16, 8)), {}, id="shelf"),
        pytest.param(
            only(inside_out(icosphere(3, 6)), lambda s: s.triangles_center[:, 1] < 0), {}, id="bowl"
        ),
    ],
)
def test_rooms_globes_and_cases_stay(tmp_path, stage, how):
    assert load(staged(tmp_path, stage, **how)).left_out == []


def lump(height):
    """Something small that is no bare cube or ball, centred at this height."""
    return chair().apply_translation([0, -1, 0]).apply_scale(0.8).apply_translation([0, height, 0])


CUP = [(0, 0), (4, 0), (4, 9)]
BALL = [(5 * np.sin(angle), 5 - 5 * np.cos(angle)) for angle in np.linspace(0, np.pi, 17)]
HANDLE = torus(2, 0.2, 16, 4).apply_translation([6, 4.5, 0])
VESSELS = {
    "cup and sugar": (lathed(*CUP), lump(0.8)),
    "cup of eight sides": (lathed(*CUP, sections=8), lump(4)),
    "mug and ice": (lathed(*CUP) + HANDLE, lump(6)),
    "tin and sweet": (lathed(*CUP, (0, 9)), lump(4.5)),
    "jar of jam": (lathed(*CUP, (0, 9)), disc(3.9).apply_translation([0, 6, 0])),
    "bottle and ship": (lathed((0, 0), (4, 0), (4, 14), (1, 20)), lump(7)),
    "egg and toy": (icosphere(3, 4).apply_scale([1, 1.5, 1]), lump(0)),
    "bowl and fruit": (lathed(*BALL[:9]), lump(1)),
    "bowl of soup": (lathed(*BALL[:9]), disc(4).apply_translation([0, 3, 0])),
    "fish bowl": (lathed(*BALL[:13]), lump(5)),
    "open box": (only(inside_out(room(8, 8)), lambda shape: shape.face_normals[:, 1] < 0.9), lump(0.8)),
    "carton": (box([7, 16, 7]), lump(0)),
    "drum shade": (lathed((5, 0), (5, 6)), lump(3)),
    "cone shade": (lathed((6, 0), (3, 7)), lump(3)),
    "dome shade": (lathed(*BALL[8:]), lump(8.5)),
}


@pytest.mark.parametrize("name", VESSELS)
@pytest.mark.parametrize("look", [{}, {"pictured": True, **UNLIT}], ids=["plain", "glowing picture"])
def test_vessels_and_shades_stay_whichever_way_they_face(tmp_path, name, look):
    body, contents = VESSELS[name]
    for shape in (body, inside_out(body)):
        scene = load(staged(tmp_path, shape, contents, **look))
        assert (scene.left_out, faces(scene)) == ([], len(body.faces) + len(contents.faces))


def test_a_dome_is_no_bowl_in_a_file_that_is_upside_down(tmp_path):
    whole = (chair() + dome(8)).apply_scale([-1, -1, 1])
    assert load(write(tmp_path / "a.stl", whole.export(file_type="stl")), up="-y").left_out == ["staging"]


def patch(color, ground):
    """A picture that fades from one RGBA colour in the middle to another at the rim."""
    near = np.clip(1.2 - np.hypot(*np.mgrid[-1:1:64j, -1:1:64j]) * 1.4, 0, 1)[..., None]
    encoded = io.BytesIO()
    Image.fromarray(np.uint8(near * color + (1 - near) * np.array(ground))).save(encoded, "PNG")
    return encoded.getvalue()


@pytest.mark.parametrize(
    ("image", "mode", "left_out"),
    [
        pytest.param(patch((0, 0, 0, 200), (0, 0, 0, 0)), "BLEND", ["shadow"], id="veil"),
        pytest.param(patch((40, 40, 40, 255), [255] * 4), "OPAQUE", ["shadow"], id="baked"),
        pytest.param(patch((200, 0, 0, 255), [255] * 4), "OPAQUE", [], id="rug"),
        pytest.param(patch((9, 9, 9, 255), (9, 9, 9, 255)), "BLEND", [], id="black mat"),
    ],
)
def test_a_shadow_is_left_out_however_small(tmp_path, image, mode, left_out):
    gltf = Gltf()
    gltf.shape(chair())
    material = gltf.material(texture=gltf.texture(image), alphaMode=mode)
    corners = np.insert(SQUARE_UV * 2 - 1, 1, 0.01, axis=1)
    gltf.add("nodes", mesh=gltf.mesh(corners, SQUARE_FACES, {"TEXCOORD_0": SQUARE_UV}, material=material))
    assert load(gltf.save(tmp_path / "a.glb")).left_out == left_out


def test_a_sheet_under_a_long_object_is_its_ground(tmp_path):
    assert load(staged(tmp_path, disc(4.5), chair().apply_scale([4, 1, 2]))).left_out == ["ground"]


@pytest.mark.parametrize("mode", ["BLEND", "MASK"])
@pytest.mark.parametrize("by_picture", [False, True])
def test_invisible_parts_do_not_set_the_framing(tmp_path, mode, by_picture):
    gltf = Gltf()
    gltf.shape(chair())
    clear = (
        {"texture": gltf.texture(picture(colors=[(9, 9, 9, 0)] * 4))} if by_picture else {"color": [0] * 4}
    )
    material = gltf.material(**clear, alphaMode=mode)
    for scale in (4, 6):
        mesh = gltf.mesh(attributes={"TEXCOORD_0": SQUARE_UV}, material=material)
        gltf.add("nodes", mesh=mesh, scale=[scale] * 3)
    scene = load(gltf.save(tmp_path / "a.glb"))
    assert (scene.left_out, faces(scene)) == (["invisible"], 72)


@pytest.mark.parametrize(("opacities", "count"), [((1, 0), 72), ((0, 1), 84), ((0, 0), 84)])
def test_an_mtl_opacity_of_zero_is_believed_only_around_the_object(tmp_path, opacities, count):
    shape = chair() + box([5] * 3)
    lines = [f"v {x} {y} {z}" for x, y, z in shape.vertices]
    for name, rows in (("a", shape.faces[:72]), ("b", shape.faces[72:])):
        lines += [f"usemtl {name}", *(f"f {a} {b} {c}" for a, b, c in rows + 1)]
    write(tmp_path / "a.mtl", "newmtl a\nKd 1 0 0\nd {}\nnewmtl b\nKd 0 0 1\nd {}\n".format(*opacities))
    scene = load(write(tmp_path / "a.obj", "\n".join(["mtllib a.mtl", *lines])))
    assert faces(scene) == count and not any(part.material.see_through for part in scene.parts)
