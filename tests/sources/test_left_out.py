"""Whatever a source holds gets a row or a message."""

import errno
import os
import unicodedata
import zipfile

import pytest

from tests.lakes import catalog, sql, survey, trimarf, write_files
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry import storage
from trimarf_assets.sources import inspector

pytestmark = pytest.mark.usefixtures("models")
PATHS = "SELECT path FROM objects WHERE NOT missing AND error IS NULL ORDER BY position"


def test_a_folder_that_cannot_be_listed_is_named_and_its_objects_stay(tmp_path, monkeypatch):
    lake, scandir = tmp_path / "lake", os.scandir
    catalog(lake, write_files(tmp_path / "m", "a.stl", "locked/b.stl"))

    def refuse(folder):
        if str(folder).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    storage._scan.cache_clear()
    [note] = survey(lake).notes
    assert str(tmp_path / "m" / "locked") in note and "Permission denied" in note
    assert catalog(lake) == 0


def test_names_that_differ_only_in_how_an_accent_is_spelt_are_two_objects(tmp_path):
    names = [unicodedata.normalize(form, "é.stl") for form in ("NFD", "NFC")]
    models = write_files(tmp_path / "m", *names)
    if len(list(models.iterdir())) == 1:
        pytest.skip("this file system takes them for one name")
    (models / "list.txt").write_text("\n".join(names))
    catalog(tmp_path / "lake", models, models / "list.txt")
    assert sql(tmp_path / "lake", PATHS) == [(name,) for name in names * 2]


def test_a_line_that_starts_with_a_hash_is_a_file_if_there_is_one(tmp_path):
    listed = write_files(tmp_path / "m", "#1 chair.stl", "off.stl") / "list.txt"
    listed.write_text("# my models\n#1 chair.stl\n# off.stl\n#2 gone.stl\n")
    catalog(tmp_path / "lake", listed)
    assert sql(tmp_path / "lake", "SELECT path FROM objects") == [("#1 chair.stl",)]
    [note] = survey(tmp_path / "lake").notes
    assert "2 gone.stl" in note


def test_of_a_path_and_an_address_the_file_that_is_here_is_taken(tmp_path):
    listed = write_files(tmp_path / "m", "a.stl", "c.stl") / "list.csv"
    host = "https://example.invalid"
    listed.write_text(f"url,path\n{host}/a.stl,a.stl\n{host}/b.stl,b.stl\n,c.stl\n")
    catalog(tmp_path / "lake", listed)
    uris = [(str(listed.parent / "a.stl"),), (f"{host}/b.stl",), (str(listed.parent / "c.stl"),)]
    assert sql(tmp_path / "lake", "SELECT uri FROM objects ORDER BY position") == uris
    # Changing over would caption them again.
    (listed.parent / "a.stl").rename(listed.parent / "b.stl")
    catalog(tmp_path / "lake")
    assert sql(tmp_path / "lake", "SELECT uri FROM objects ORDER BY position") == uris


def test_a_spreadsheet_and_an_empty_mount_point_are_named_as_the_cause(tmp_path):
    lake, disk = tmp_path / "lake", write_files(tmp_path / "disk", "a.stl")
    with pytest.raises(TrimarfError, match=r"list\.xlsx is neither a 3D file nor a manifest.*\.csv"):
        catalog(lake, write_files(tmp_path, "list.xlsx") / "list.xlsx")
    catalog(lake, disk)
    (disk / "a.stl").unlink()
    with pytest.raises(TrimarfError, match=r"it is empty\. If a disk belongs there, mount it"):
        catalog(lake, disk)
    assert "mount it. Its rows are kept." in survey(lake).notes[0] and catalog(lake) == 0


def test_one_unreadable_manifest_holds_up_no_other_source(tmp_path):
    lake, models = tmp_path / "lake", write_files(tmp_path / "m", "a.stl")
    (listed := write_files(tmp_path / "lists", "b.stl") / "list.csv").write_text("path\nb.stl")
    catalog(lake, listed, models)
    listed.write_bytes(b"path\n\xe9.stl")
    write_files(models, "c.stl")
    trimarf("run", "--lake", lake, "--until", "objects").fails("list.csv is not UTF-8")
    assert sql(lake, PATHS) == [("a.stl",), ("b.stl",), ("c.stl",)]


@pytest.mark.parametrize("code", [errno.EIO, errno.EACCES])
def test_a_file_that_cannot_be_read_just_now_keeps_its_row(tmp_path, monkeypatch, code):
    def fail(store, path):
        raise OSError(code, os.strerror(code))

    catalog(tmp_path / "lake", models := write_files(tmp_path / "m", "a.stl"))
    (models / "a.stl").touch()
    monkeypatch.setattr(storage.Store, "_real", fail)
    assert os.strerror(code) in survey(tmp_path / "lake").faults[0]
    assert catalog(tmp_path / "lake") == 0


def test_an_archives_index_is_not_read_again_for_each_member(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        for number in range(100):
            archive.writestr(f"{number}/model.stl", str(number))
    opened, read_index = [], storage._Archive
    monkeypatch.setattr(storage, "_Archive", lambda source: opened.append(source) or read_index(source))
    assert catalog(tmp_path / "lake", tmp_path / "pack.zip") == 100
    assert len(opened) <= inspector._THREADS + 1
