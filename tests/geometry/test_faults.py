"""Whose fault it is when loading fails: the file's, the world's or ours."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.geometry.builders import SQUARE_OBJ, load, model_file, refused, write
from trimarf_assets.errors import Postponed
from trimarf_assets.geometry import loading
from trimarf_assets.geometry.files import ModelFile, inspect, list_models
from trimarf_assets.geometry.loaders import fbx


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("module", "name", "error"),
    [
        (fbx, "from_polygons", TypeError("x")),
        (fbx, "_names", KeyError("x")),
        (loading, "normalise", ValueError("x")),
    ],
)
def test_a_bug_of_ours_is_not_called_a_corrupt_file(tmp_path, monkeypatch, module, name, error):
    monkeypatch.setattr(module, name, raising(error))
    with refused("internal_error", type(error).__name__):
        load(write(tmp_path / "a.obj", SQUARE_OBJ))


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE])
def test_a_passing_read_error_marks_no_object(tmp_path, monkeypatch, code):
    path = write(tmp_path / "loose/a.obj", SQUARE_OBJ)
    shutil.make_archive(tmp_path / "pack", "zip", path.parent)
    fail = raising(OSError(code, os.strerror(code)))
    monkeypatch.setattr(Path, "open", fail)
    monkeypatch.setattr(os, "scandir", fail)
    monkeypatch.setattr("zipfile.ZipFile", fail)
    for attempt in (
        lambda: load(path),
        lambda: inspect(model_file(path)),
        lambda: inspect(ModelFile(tmp_path, "pack.zip/a.obj")),
        lambda: list(list_models(tmp_path)),
    ):
        with pytest.raises(Postponed, match="just now"):
            attempt()
    monkeypatch.undo()


def test_a_locked_folder_is_a_row_and_harms_no_neighbour(tmp_path, monkeypatch):
    write(tmp_path / "textures/b.obj", SQUARE_OBJ)
    write(tmp_path / "a.mtl", "newmtl m\nmap_Kd skin.png")
    path, scan = write(tmp_path / "a.obj", SQUARE_OBJ), os.scandir
    deny = raising(PermissionError(errno.EACCES, "Permission denied"))
    monkeypatch.setattr(
        os, "scandir", lambda folder: (deny if str(folder).endswith("textures") else scan)(folder)
    )
    assert list(list_models(tmp_path)) == ["a.obj", "textures"]
    with refused("unreadable", "Permission denied"):
        inspect(ModelFile(tmp_path, "textures"))
    assert load(path).missing_textures == ["skin.png"]
