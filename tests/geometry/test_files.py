import hashlib
import shutil
import subprocess
import sys
import unicodedata
import zipfile

import pytest

from tests.geometry.builders import (
    QUARTERS,
    SQUARE_OBJ,
    Gltf,
    load,
    model_file,
    picture,
    quarters,
    refused,
    write,
)
from trimarf_assets.geometry.files import ModelFile, inspect, list_models
from trimarf_assets.geometry.game_assets import helpers
from trimarf_assets.settings.geometry import Limits


def textured_obj(folder, reference="skin.png", encoding="utf-8"):
    write(folder / "square.mtl", f"newmtl m\nmap_Kd {reference}\n".encode(encoding))
    return write(folder / "square.obj", "mtllib square.mtl\n" + SQUARE_OBJ)


def zipped(folder, path):
    path.parent.mkdir(exist_ok=True)
    shutil.make_archive(path.with_suffix(""), "zip", folder)
    return path


def test_the_light_modules_import_nothing_heavy():
    code = "import sys, trimarf_assets.geometry.workers, trimarf_assets.geometry.blender; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "trimesh", "OpenGL", "open3d", "PIL"} & set(loaded)


def test_lists_models_in_order_and_skips_what_engines_add(tmp_path):
    wanted = ["a b/Été.GLB", "crate.fbx", "crate.obj", "crash_collision.glb", "old.max", "rock_LOD0.fbx"]
    wanted += ["game/Assets/Library/book.stl", "only_lod2.obj"]
    skipped = ["._crate.fbx", "__MACOSX/x.obj", ".git/x.obj", "notes.txt", "rock_LOD1.fbx", "UCX_crate.fbx"]
    skipped += ["crate_collision.obj", "game/Library/x.fbx", "game/ProjectSettings/x.txt"]
    for name in wanted + skipped:
        write(tmp_path / name, "x")
    assert list(list_models(tmp_path)) == sorted(wanted)
    assert list(list_models(tmp_path, "a b")) == ["a b/Été.GLB"]
    assert list(list_models(tmp_path, "rock_LOD1.fbx")) == ["rock_LOD1.fbx"]


def test_ordinary_names_are_not_helpers():
    assert not helpers(
        ["column", "Col.001", "protocol", "lodge_2", "melody1", "broccoli", "wall", "wall_color", ""]
    )


def test_models_in_archives_load_with_their_side_files(tmp_path):
    textured_obj(tmp_path / "inner" / "source")
    write(tmp_path / "inner/textures/skin.png", picture())
    zipped(tmp_path / "inner", tmp_path / "outer/inner.zip")
    root = zipped(tmp_path / "outer", tmp_path / "root/pack.zip").parent
    (path,) = list_models(root)
    assert path == "pack.zip/inner.zip/source/square.obj"
    assert inspect(ModelFile(root, path)).files == ("pack.zip",)
    assert quarters(load(root / path, root)) == QUARTERS


def test_a_broken_archive_is_listed_and_named(tmp_path):
    path = write(tmp_path / "pack.zip", b"PK\3\4 and no more")
    assert list(list_models(tmp_path)) == ["pack.zip"]
    with refused("corrupt", "archive"):
        load(path)


def test_archives_past_the_limit_are_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.stl", bytes(3 << 20))
        archive.writestr("../outside.stl", "x")
    assert list(list_models(tmp_path)) == ["pack.zip/a.stl"]
    for setting in ("archive_mb", "file_mb"):
        with refused("limit", setting):
            inspect(ModelFile(tmp_path, "pack.zip/a.stl"), Limits(**{setting: 1}))


def test_content_covers_side_files_but_not_names(tmp_path):
    path = textured_obj(tmp_path)
    without = inspect(model_file(path))
    write(tmp_path / "skin.png", picture())
    first = inspect(model_file(path))
    assert (without.complete, first.complete) == (False, True)
    assert first.files == ("square.obj", "square.mtl", "skin.png")
    assert first.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (
        inspect(model_file(write(tmp_path / "copy.OBJ", path.read_bytes()))).content_hash
        == first.content_hash
    )
    write(tmp_path / "skin.png", picture(size=16))
    assert len({without.content_hash, first.content_hash, inspect(model_file(path)).content_hash}) == 3
    with refused("missing"):
        inspect(ModelFile(tmp_path, "gone.obj"))


@pytest.mark.parametrize(
    ("reference", "place", "kind"),
    [
        ("my skin.png", "models/my skin.png", "PNG"),
        ("-bm 1 -clamp off my skin.png", "models/my skin.png", "PNG"),
        (r"Maps\SKIN.PNG", "models/maps/skin.png", "PNG"),
        (r"C:\Users\Ann\Desktop\skin.png", "models/skin.png", "PNG"),
        ("../art/skin.png", "art/skin.png", "PNG"),
        ("skin.png", "Textures/Props/skin.png", "PNG"),
        ("skin.png", "models/skin.tga", "TGA"),
        ("skin.psd", "models/textures/Skin.dds", "DDS"),
        ("été.png", unicodedata.normalize("NFD", "models/été.png"), "PNG"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_textures_are_found_where_people_leave_them(tmp_path, reference, place, kind, encoding):
    path = textured_obj(tmp_path / "models", reference, encoding)
    write(tmp_path / place, picture(kind))
    assert quarters(load(path, tmp_path)) == QUARTERS
    assert place in inspect(model_file(path, tmp_path)).files


@pytest.mark.parametrize("reference", ["../skin.png", "{outside}", "link.png", "linked/skin.png", "skin.png"])
def test_textures_come_neither_from_outside_nor_from_another_model(tmp_path, reference):
    outside, root = write(tmp_path / "skin.png", picture()), tmp_path / "root"
    write(root / "other/skin.png", picture())
    path = textured_obj(root, reference.format(outside=outside))
    (root / "link.png").symlink_to(outside)
    (root / "linked").symlink_to(tmp_path)
    scene = load(path)
    assert scene.missing_textures and not scene.has_color
    assert inspect(model_file(path)).files == ("square.obj", "square.mtl")
    assert list(list_models(root)) == ["square.obj"]


def test_a_url_is_never_a_side_file(tmp_path):
    gltf = Gltf()
    gltf.square(None)
    write(tmp_path / "data.bin", gltf.binary)
    assert load(gltf.save(tmp_path / "local.gltf", uri="data.bin")).parts
    with refused("missing_file", "example.invalid"):
        load(gltf.save(tmp_path / "remote.gltf", uri="https://example.invalid/data.bin"))


def test_a_model_linked_from_outside_is_refused(tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "a.obj").symlink_to(write(tmp_path / "a.obj", SQUARE_OBJ))
    with refused("outside_source"):
        inspect(ModelFile(root, "a.obj"))
