"""Alpha, emission, broken vertex colours and back-to-back faces, in the views and the cloud alike."""

import io

import numpy as np
import pytest
from PIL import Image
from trimesh.creation import box, icosphere

from tests.geometry.builders import (
    BLUE,
    GREEN,
    RED,
    SQUARE,
    SQUARE_OBJ,
    SQUARE_UV,
    Gltf,
    chair,
    cloud,
    hues,
    load,
    picture,
    pixels,
    silhouette,
    write,
)
from tests.geometry.test_formats import COLLADA, FBX

UNLIT = {"extensions": {"KHR_materials_unlit": {}}}


@pytest.fixture
def shares(render, sample):
    """The lesser share of a hue, over the views and over the cloud."""

    def shares(path, hue):
        drawn = np.concatenate([pixels(row)[silhouette(row)] for row in render(path, set="oblique4")])
        return min(hues(drawn)[hue], hues(cloud(sample(path))[1])[hue])

    return shares


CARDS = {"obj": "mtllib a.mtl\n" + SQUARE_OBJ, "fbx": FBX.format(up=1, front=2), "dae": COLLADA}


@pytest.mark.parametrize("kind", CARDS)
def test_a_colour_map_cuts_out_by_its_alpha(tmp_path, shares, kind):
    for name in ("skin.png", "my skin.png"):
        write(tmp_path / name, picture(colors=[(*GREEN, 255), *[(0, 0, 0, 0)] * 3]))
    write(tmp_path / "a.mtl", "newmtl m\nmap_Kd skin.png\n")
    assert shares(write(tmp_path / f"a.{kind}", CARDS[kind]), "green") > 0.9


@pytest.mark.parametrize(
    ("alphas", "closed", "mode"),
    [
        pytest.param([0, 0, 0, 255], False, "blend", id="leaf cut from a photograph"),
        pytest.param([0, 255, 255, 255], True, "blend", id="holes"),
        pytest.param([0, 0, 0, 255], True, "opaque", id="glow mask"),
        pytest.param([0, 60, 90, 160], True, "opaque", id="gloss"),
        pytest.param([0, 0, 0, 0], False, "opaque", id="unused channel"),
    ],
)
def test_alpha_that_holds_other_data_cuts_nothing(tmp_path, alphas, closed, mode):
    texels = np.random.default_rng(0).integers(0, 255, (32, 32, 4), np.uint8)
    texels[..., 3] = np.kron(np.reshape(alphas, (2, 2)), np.ones((16, 16)))
    Image.fromarray(texels).save(encoded := io.BytesIO(), "TGA")
    write(tmp_path / "a.tga", encoded.getvalue())
    write(tmp_path / "a.mtl", "newmtl m\nmap_Kd a.tga\n")
    ball = icosphere(1)
    lines = [f"v {x} {y} {z}\nvt {x / 2 + 0.5} {y / 2 + 0.5}" for x, y, z in ball.vertices]
    lines += ["usemtl m", *(f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in ball.faces + 1)]
    path = write(tmp_path / "a.obj", "mtllib a.mtl\n" + ("\n".join(lines) if closed else SQUARE_OBJ))
    assert load(path).parts[0].material.alpha == mode


@pytest.mark.parametrize(("alpha", "hides"), [(0.94, True), (0.87, True), (0.3, False)])
def test_a_nearly_opaque_skin_hides_its_inside(tmp_path, render, alpha, hides):
    gltf, skin, inside = Gltf(), icosphere(2), icosphere(2, 0.9)
    both = skin + inside
    colors = np.repeat(np.float32([[1, 0, 0, alpha], [0, 0, 1, alpha]]), len(skin.vertices), axis=0)
    gltf.shape(both, attributes={"COLOR_0": colors}, material=gltf.material(alphaMode="BLEND"))
    red, _, blue = pixels(render(gltf.save(tmp_path / "a.glb"))[0])[64, 64]
    assert (red > 200 and blue < 70) == hides


@pytest.mark.parametrize(
    ("base", "color_map", "glow", "emission_map", "more"),
    [
        pytest.param(1, True, (1, 1, 1), False, UNLIT, id="unlit ignores emission"),
        pytest.param(0, False, (1, 1, 1), True, UNLIT, id="unlit with only emission"),
        pytest.param(0, False, (1, 1, 1), True, {}, id="picture on black"),
        pytest.param(1, False, (1, 1, 1), True, {}, id="picture on the default white"),
        pytest.param(1, True, (1, 1, 1), True, {}, id="one picture twice"),
        pytest.param(1, False, (0.58, 0.01, 0.01), False, {}, id="colour on the default white"),
    ],
)
def test_emission_gives_the_colour_once(tmp_path, render, sample, base, color_map, glow, emission_map, more):
    gltf, red = Gltf(), (200, 25, 25)
    texture = gltf.texture(picture(colors=[red] * 4))
    more = more | {"emissiveFactor": glow} | ({"emissiveTexture": texture} if emission_map else {})
    gltf.square(gltf.material((base, base, base, 1), texture if color_map else None, **more))
    path = gltf.save(tmp_path / "a.glb")
    (row,) = render(path)
    assert row["has_color"] and np.abs(pixels(row)[64, 64] - red).max() < 35
    assert np.abs(cloud(sample(path))[1] - np.array(red)).max() < 3


def test_lights_on_a_white_body_leave_it_white(tmp_path, sample):
    gltf = Gltf()
    lights = gltf.texture(picture(colors=[RED, *[(0, 0, 0)] * 3]))
    gltf.square(gltf.material(emissiveFactor=(1, 1, 1), emissiveTexture=lights))
    assert cloud(sample(gltf.save(tmp_path / "a.glb")))[1].min() == 255


@pytest.mark.parametrize("step", [5, 1])
def test_nan_vertex_colours_take_their_neighbours(tmp_path, shares, step):
    gltf, shape = Gltf(), chair()
    colors = np.tile(np.float32([1, 0, 0, 1]), (len(shape.vertices), 1))
    colors[::step] = np.nan
    gltf.shape(shape, attributes={"COLOR_0": colors})
    path = gltf.save(tmp_path / "a.glb")
    assert shares(path, "red") > 0.9 if step > 1 else not load(path).has_color


@pytest.mark.parametrize("normals", ["", "own", "shared"])
@pytest.mark.parametrize("order", [1, -1], ids=["outside first", "inside first"])
def test_only_the_outer_of_two_faces_back_to_back_is_seen(tmp_path, shares, normals, order):
    """The two sides of each quad are split along different diagonals."""
    corners = box().vertices
    quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]) + 1
    lines = ["mtllib a.mtl", *(f"v {x} {y} {z}" for x, y, z in corners)]
    lines += [f"vn {x} {y} {z}" for x, y, z in (*corners, *-corners)]
    for name, rows, shift in [("out", quads, 0), ("in", quads[:, ::-1], 8 * (normals == "own"))][::order]:
        lines.append(f"usemtl {name}")
        lines += ["f " + " ".join(f"{n}//{n + shift}" if normals else str(n) for n in row) for row in rows]
    write(tmp_path / "a.mtl", "newmtl out\nKd 1 0 0\nnewmtl in\nKd 1 1 1\n")
    assert shares(write(tmp_path / "a.obj", "\n".join(lines)), "red") > 0.97


def test_a_sheet_shows_each_side_in_its_own_colour(tmp_path, render, sample):
    gltf = Gltf()
    material = gltf.material(texture=gltf.texture(picture(colors=[RED, BLUE] * 2)))
    uv = np.float32(np.concatenate([SQUARE_UV * 0.2 + 0.1, SQUARE_UV * 0.2 + 0.6]))
    both = [[0, 1, 2], [0, 2, 3], [6, 5, 4], [7, 6, 4]]
    gltf.add("nodes", mesh=gltf.mesh(np.tile(SQUARE, (2, 1)), both, {"TEXCOORD_0": uv}, material=material))
    path = gltf.save(tmp_path / "a.glb")
    assert [pixels(row)[64, 64].argmax() for row in render(path, set="axis2")] == [0, 2]
    assert hues(cloud(sample(path))[1])["red"] == pytest.approx(0.5, abs=0.06)


def test_a_tinted_pane_stays_see_through(tmp_path):
    gltf = Gltf()
    gltf.shape(chair(), material=gltf.material((1, 0, 0, 1)))
    gltf.square(gltf.material((0, 0, 0, 0.9), alphaMode="BLEND"))
    assert {part.material.opacity for part in load(gltf.save(tmp_path / "a.glb")).parts} == {1, 0.9}
