import numpy as np
import pytest
from trimesh.creation import box, icosphere

from tests.geometry.builders import QUARTERS, SQUARE, Gltf, chair, picture, pixels, refused, silhouette, write
from trimarf_assets.geometry.cameras import VIEW_SETS
from trimarf_assets.geometry.color import factor
from trimarf_assets.settings.geometry import Views


def ball(folder, color=(1, 0, 0, 1), normals=1, flipped=False, **material):
    gltf, shape = Gltf(), icosphere(3)
    attributes = {} if normals is None else {"NORMAL": np.float32(shape.vertices * normals)}
    mesh = gltf.mesh(
        shape.vertices,
        shape.faces[:, ::-1] if flipped else shape.faces,
        attributes,
        material=gltf.material(color, **material),
    )
    gltf.add("nodes", mesh=mesh)
    return gltf.save(folder / "ball.glb")


def quarter_pixels(row):
    return pixels(row)[[32, 32, 96, 96], [32, 96, 32, 96]]


@pytest.mark.parametrize(
    "view_set", [s for s in Views.model_fields["set"].annotation.__args__ if s != "scene"]
)
def test_each_view_fills_its_picture_without_leaving_it(tmp_path, render, view_set):
    rows = render(write(tmp_path / "a.glb", chair().export(file_type="glb")), set=view_set)
    assert [row["view"] for row in rows] == VIEW_SETS[view_set]
    for row in rows:
        places = np.argwhere(silhouette(row))
        assert places.min() > 1 and places.max() < 126 and np.ptp(places, axis=0).max() > 0.85 * 128
        assert row["coverage"] == pytest.approx(silhouette(row).mean(), abs=0.03)
        assert (row["faces"], row["has_color"], row["blank"]) == (72, False, False)


def test_textures_are_upright_and_seen_from_behind(tmp_path, render):
    gltf = Gltf()
    gltf.square(gltf.material(texture=gltf.texture(picture())))
    front, back, left, _ = render(gltf.save(tmp_path / "a.glb"), set="axis4")
    assert np.abs(quarter_pixels(front) - QUARTERS).max() < 55
    assert np.abs(quarter_pixels(back)[[1, 0, 3, 2]] - QUARTERS).max() < 55
    assert (front["blank"], back["blank"], left["blank"]) == (False, False, True)


@pytest.mark.parametrize("given_as", ["factor", "texture", "vertices"])
def test_a_colour_comes_out_as_it_went_in(tmp_path, render, given_as):
    gltf, srgb = Gltf(), (200, 120, 70)
    linear = (*factor(np.divide(srgb, 255), srgb=True), 1)
    if given_as == "vertices":
        gltf.add("nodes", mesh=gltf.mesh(attributes={"COLOR_0": np.float32([linear] * 4)}))
    elif given_as == "factor":
        gltf.square(gltf.material(linear))
    else:
        gltf.square(gltf.material(texture=gltf.texture(picture(colors=[srgb] * 4))))
    assert np.abs(pixels(render(gltf.save(tmp_path / "a.glb"))[0])[64, 64] - srgb).max() < 20


@pytest.mark.parametrize("change", [{"normals": None}, {"normals": -1}, {"normals": 0}, {"flipped": True}])
def test_wrong_normals_and_winding_change_little(tmp_path, render, change):
    right, wrong = (pixels(render(ball(tmp_path, **how))[0]) for how in ({}, change))
    assert np.abs(right - wrong).mean() < 2


@pytest.mark.parametrize(
    "look",
    [
        pytest.param({"color": (0, 0, 0, 1)}, id="black"),
        pytest.param({"color": (0.98, 0.98, 0.95, 1)}, id="white"),
        pytest.param({"color": (1, 0.8, 0.3, 1), "metallic": 1}, id="gold"),
        pytest.param({"color": (1, 1, 1, 0.1), "alphaMode": "BLEND"}, id="veil"),
        pytest.param(
            {"color": (1, 1, 1, 1), "extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}},
            id="glass",
        ),
    ],
)
def test_hard_materials_show_their_outline_and_shape(tmp_path, render, look):
    (row,) = render(ball(tmp_path, **look))
    assert silhouette(row).mean() > 0.9 * row["coverage"]
    assert np.ptp(pixels(row)[28:100, 28:100].mean(2)) > 15


@pytest.mark.parametrize("level", [210, 235, 250])
def test_white_paint_is_drawn_white_on_dark(tmp_path, render, level):
    (row,) = render(ball(tmp_path, (*factor([level / 255] * 3, srgb=True), 1)))
    shades = pixels(row)[silhouette(row)].mean(1)
    assert row["background"] < 100 and np.median(shades) > 225
    assert np.ptp(np.quantile(shades, [0.1, 0.9])) > 25


@pytest.mark.parametrize(
    "look", [{"color": (0.52, 0.52, 0.52, 1)}, {"color": (0.8, 0.8, 0.8, 1)}, {"color": (0.9, 0.2, 0.2, 1)}]
)
def test_greys_and_colours_and_unpainted_objects_stay_on_white(tmp_path, render, look):
    (row,) = render(ball(tmp_path, **look))
    assert row["background"] == 255 and np.median(pixels(row)[silhouette(row)].min(1)) < 190


def test_a_default_grey_that_is_named_white_is_white(tmp_path, render):
    (row,) = render(ball(tmp_path, (0.8, 0.8, 0.8, 1), name="White_wood"))
    assert row["has_color"] and np.median(pixels(row)[silhouette(row)]) > 225


@pytest.mark.parametrize("mode", ["MASK", "BLEND", "OPAQUE"])
def test_alpha_cuts_holes_only_when_asked(tmp_path, render, mode):
    gltf = Gltf()
    holed = picture(colors=[(255, 0, 0, 0), *[(255, 0, 0, 255)] * 3])
    gltf.square(gltf.material(texture=gltf.texture(holed), alphaMode=mode))
    assert (quarter_pixels(render(gltf.save(tmp_path / "a.glb"))[0])[:, 1] > 200).tolist() == [
        mode != "OPAQUE",
        0,
        0,
        0,
    ]


def test_a_cartoon_outline_does_not_hide_its_object(tmp_path, render):
    gltf, shell = Gltf(), icosphere(2, 1.05)
    shell.invert()
    gltf.shape(icosphere(2), material=gltf.material((1, 0, 0, 1)))
    gltf.shape(shell, material=gltf.material((0, 0, 0, 1)))
    assert pixels(render(gltf.save(tmp_path / "a.glb"))[0])[64, 64, 0] > 200


@pytest.mark.parametrize("mode", [0, 2])
def test_points_and_lines_are_drawn(tmp_path, render, mode):
    gltf = Gltf()
    positions = np.random.default_rng(0).random((300, 3)) if mode == 0 else SQUARE
    gltf.add("nodes", mesh=gltf.mesh(positions, None, mode=mode))
    assert silhouette(render(gltf.save(tmp_path / "a.glb"))[0]).mean() > 0.01


def test_an_invisible_object_is_a_failure(tmp_path, render):
    with refused("blank"):
        render(ball(tmp_path, (1, 0, 0, 0), alphaMode="BLEND"))


def test_occlusion_hides_its_share_by_the_seed(tmp_path, render):
    first, again, other = (render(ball(tmp_path), seed, occlusion=0.4)[0] for seed in (1, 1, 2))
    red = pixels(first)[..., 0] - pixels(first)[..., 1] > 40
    assert red.mean() / first["coverage"] == pytest.approx(0.6, abs=0.05)
    assert first["image"] == again["image"] != other["image"]


def test_scene_views_stand_inside_the_room(tmp_path, render):
    gltf = Gltf()
    gltf.shape(box([6, 3, 6]).apply_translation([0, 1.5, 0]), material=gltf.material((0, 0, 1, 1)))
    gltf.shape(chair(), material=gltf.material((1, 0, 0, 1)))
    for row in render(gltf.save(tmp_path / "a.glb"), set="scene"):
        assert row["coverage"] == 1 and not row["blank"]
        assert (pixels(row)[..., 0] > pixels(row)[..., 2]).mean() > 0.005


@pytest.mark.parametrize(("kind", "size_m"), [("glb", 2), ("stl", None)])
def test_the_size_in_metres_is_known_only_with_the_unit(tmp_path, render, kind, size_m):
    (row,) = render(write(tmp_path / f"a.{kind}", chair().export(file_type=kind)))
    assert (row["size_m"], max(row["extents"])) == (size_m, 2)


@pytest.mark.parametrize(
    ("opacity", "mapped", "facts"), [(1, False, set()), (0.4, False, {"transparent"}), (1, True, {"pbr"})]
)
def test_facts_about_the_materials(tmp_path, render, opacity, mapped, facts):
    gltf = Gltf()
    look = gltf.material((0.1, 0.2, 0.9, opacity), alphaMode="BLEND")
    if mapped:
        gltf.json["materials"][look]["pbrMetallicRoughness"]["metallicRoughnessTexture"] = gltf.texture(
            picture()
        )
    gltf.square(look)
    (row,) = render(gltf.save(tmp_path / "a.glb"))
    assert {name for name in ("transparent", "pbr", "rigged") if row[name]} == facts
