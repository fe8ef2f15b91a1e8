import os
import zipfile

import pytest

from tests.geometry.builders import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE_OBJ,
    load,
    model_file,
    picture,
    quarters,
    surface_colors,
    swatch,
    write,
)
from trimarf_assets.geometry.files import inspect, list_models

NAMED = "mtllib look.mtl\n" + SQUARE_OBJ


def loaded(folder, library, obj=NAMED):
    write(folder / "red.png", swatch(RED))
    write(folder / "look.mtl", library)
    return load(write(folder / "a.obj", obj))


@pytest.mark.parametrize(
    "library",
    [
        "NEWMTL m\nKD 1 0 0",
        "newmtl M\nkd 1 0 0",
        "newmtl m\nKd 1,0 0,0 0,0",
        "newmtl m\nKd 255 0 0 # bright",
        "newmtl m\rKd 1 0 0\r",
        "newmtl m\nKa 1 0 0",
        "newmtl m\nKd 1 0 0\nKs spectral steel.rfl\nNs nan",
        "newmtl\nKd 1 1 1\nnewmtl m\nKd 1 0 0\nnewmtl \n",
        "newmtl m\nKd 1 1 1\n\tMAP_KD -s 0,5 0,5 1 red.png",
        "newmtl m\nKd 0.8 0.8 0.8\nmap_Ka red.png",
        "newmtl m\nKd 1 0 0\nmap_Ka gone.png",
        "newmtl renamed\nKd 1 0 0",
        "newmtl m\nmap_Kd red.png".encode("utf-16"),
    ],
)
def test_ways_to_write_red(tmp_path, library):
    scene = loaded(tmp_path, library)
    assert surface_colors(scene) == {RED} and scene.has_color


def test_an_ambient_map_yields_to_a_colour(tmp_path):
    assert surface_colors(loaded(tmp_path, "newmtl m\nKd 0 0 1\nmap_Ka red.png")) == {BLUE}


@pytest.mark.parametrize(
    ("lines", "opacity"),
    [("Tr 0.75", 0.25), ("Tr 1", 1), ("d 1\nTr 0.75", 1), ("Tr 0.25\nd -halo 0.25", 0.25)],
)
def test_transparency(tmp_path, lines, opacity):
    assert loaded(tmp_path, f"newmtl m\nKd 1 0 0\n{lines}").parts[0].material.opacity == opacity


@pytest.mark.parametrize(("color", "used"), [((128, 128, 255), True), ((90, 90, 90), False)])
def test_a_bump_map_counts_only_if_it_holds_normals(tmp_path, color, used):
    write(tmp_path / "bump.png", swatch(color))
    material = loaded(tmp_path, "newmtl m\nKd 1 0 0\nmap_Bump -bm 1 bump.png").parts[0].material
    assert (material.normal_map.picture.pixels(256) is not None) == used


def test_materials_named_in_a_code_page_stay_apart(tmp_path):
    obj = NAMED.replace("usemtl m", "usemtl 红") + "v 0 0 1\nusemtl 蓝 \nf 1 2 5\nusemtl\nf 2 3 5\n"
    library = "newmtl 蓝\nKd 0 0 1\nnewmtl 红\nKd 1 0 0\nnewmtl\nKd 0 1 0\n"
    assert surface_colors(loaded(tmp_path, library.encode("gbk"), obj.encode("gbk"))) == {RED, GREEN, BLUE}


def test_faces_that_name_no_material_get_the_only_one(tmp_path):
    obj = NAMED.replace("usemtl m\n", "o first\ng inner\n") + "v 0 0 1\no second\nf 1/1 2/2 5/3\n"
    assert surface_colors(loaded(tmp_path, "newmtl x\nKd 1 1 1\nnewmtl y\nmap_Kd red.png", obj)) == {RED}
    assert not loaded(tmp_path, "newmtl x\nKd 1 0 0\nnewmtl y\nKd 0 0 1", obj).has_color
    painted = "mtllib look.mtl\nv 0 0 0 0 0 1\nv 1 0 0 0 0 1\nv 0 1 0 0 0 1\nf 1 2 3\n"
    assert surface_colors(loaded(tmp_path, "newmtl x\nKd 0.5 0.5 0.5", painted)) == {BLUE}


@pytest.mark.parametrize("line", ["", "mtllib lost.mtl\n"])
def test_a_lone_library_serves_if_it_fits_and_has_no_owner(tmp_path, line):
    assert not loaded(tmp_path, "newmtl other\nKd 1 0 0", line + SQUARE_OBJ).has_color
    scene = loaded(tmp_path, "newmtl m\nmap_Kd red.png", line + SQUARE_OBJ)
    assert surface_colors(scene) == {RED} and scene.has_color
    assert inspect(model_file(tmp_path / "a.obj")).files == ("a.obj", "look.mtl", "red.png")
    write(tmp_path / "look.obj", NAMED)
    assert not load(tmp_path / "a.obj").has_color


@pytest.mark.parametrize(
    "reference",
    [
        "model://chair/art/red.png",
        "package://chair/art/red.png",
        "model://as_published/art/red.png",
        "model://common/red.png",
    ],
)
def test_paths_into_packages(tmp_path, reference):
    write(tmp_path / ("common/red.png" if "common" in reference else "chair/art/red.png"), swatch(RED))
    write(tmp_path / "chair/meshes/look.mtl", f"newmtl m\nmap_Kd {reference}")
    assert surface_colors(load(write(tmp_path / "chair/meshes/a.obj", NAMED), tmp_path)) == {RED}


def test_a_package_outside_the_source_is_not_read(tmp_path):
    write(tmp_path / "common/red.png", swatch(RED))
    for reference in ("model://common/red.png", "package://../common/red.png"):
        assert loaded(
            tmp_path / "chair", f"newmtl m\nmap_Kd {reference.replace('red', 'x')}"
        ).missing_textures
        write(tmp_path / "table/look.mtl", f"newmtl m\nmap_Kd {reference}")
        assert load(write(tmp_path / "table/a.obj", NAMED)).missing_textures == ["red.png"]


@pytest.mark.parametrize(
    ("name", "in_library", "in_archive"),
    [
        ("红色亍", "gbk", "gbk"),
        ("表ソ", "cp932", "cp932"),
        ("红色", "gbk", "utf-8"),
        ("빨강", "utf-8", "cp949"),
        ("стул", "cp1251", "cp866"),
        ("grün", "cp1252", "cp850"),
    ],
)
def test_names_in_an_archive_match_in_any_code_page(tmp_path, name, in_library, in_archive):
    written = f"{name}.png".encode(in_archive)
    stand_in = "#" * len(written)  # zipfile itself would write UTF-8.
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        archive.writestr("a.obj", NAMED)
        archive.writestr("look.mtl", f"newmtl m\nmap_Kd {name}.png\n".encode(in_library))
        archive.writestr(stand_in, swatch(RED))
    write(tmp_path / "pack.zip", (tmp_path / "pack.zip").read_bytes().replace(stand_in.encode(), written))
    (path,) = list_models(tmp_path)
    assert surface_colors(load(tmp_path / path, tmp_path)) == {RED}


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such names")
def test_a_name_that_was_unpacked_as_its_bytes(tmp_path):
    write(tmp_path / os.fsdecode("蓝.png".encode("gbk")), swatch(BLUE))
    assert surface_colors(loaded(tmp_path, "newmtl m\nmap_Kd 蓝.png".encode("gbk"))) == {BLUE}


TWO_TILES = NAMED + "v 0 0 1\nvt 1.1 0.1\nvt 1.9 0.1\nvt 1.9 0.9\nf 1/5 2/6 5/7\n"


@pytest.mark.parametrize(
    ("pattern", "tiles"),
    [
        ("t.<UDIM>.png", ("t.1001.png", "t.1002.png")),
        ("t_%(UDIM)d.png", ("textures/T_1001.png", "textures/T_1002.png")),
        ("t.1001.png", ("t.1001.png", "t.1002.png")),
        ("t_<UVTILE>.png", ("t_u1_v1.png", "t_u2_v1.png")),
        ("t_u<u>_v<v>.png", ("t_u0_v0.png", "t_u1_v0.png")),
    ],
)
def test_udim_tiles(tmp_path, pattern, tiles):
    for name, color in zip(tiles, (RED, BLUE), strict=True):
        write(tmp_path / name, swatch(color))
    scene = loaded(tmp_path, f"newmtl m\nmap_Kd {pattern}\nmap_d {pattern}", TWO_TILES)
    assert surface_colors(scene) == {RED, BLUE} and scene.has_color
    contents = inspect(model_file(tmp_path / "a.obj"))
    assert contents.files[2:] == tiles and contents.complete


def test_a_missing_tile_is_named(tmp_path):
    write(tmp_path / "t.1001.png", swatch(RED))
    assert loaded(tmp_path, "newmtl m\nmap_Kd t.<UDIM>.png", TWO_TILES).missing_textures == [
        "t.<UDIM>.png (1002)"
    ]


def test_a_picture_that_only_has_a_tiles_name_still_repeats(tmp_path):
    write(tmp_path / "wood_1001.png", picture())
    write(tmp_path / "wood_1002.png", swatch(BLUE))
    assert quarters(loaded(tmp_path, "newmtl m\nmap_Kd -o 1 3 wood_1001.png")) == QUARTERS
