"""An export arrives whole or not at all, and replaces nothing but an earlier one."""

import errno
import subprocess
import sys

import pytest

from tests.lakes import ROOT
from trimarf_assets.export import run
from trimarf_assets.export.destination import staged
from trimarf_assets.export.selection import Shipment

FORMATS = [
    ("out", "cap3d"),
    ("out", "parquet"),
    ("out", "jsonl"),
    ("out.tar", "webdataset"),
    ("out", "webdataset"),
    ("out", "huggingface"),
    ("out", "trellis"),
]
DIES_BETWEEN_THE_RENAMES = """
import os, pathlib, sys
from trimarf_assets.export.destination import staged
pathlib.Path.replace = lambda *paths: os._exit(9)
with staged({pathlib.Path(sys.argv[1]): None}) as draft:
    (draft / "out").mkdir()
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("name", "form"), FORMATS)
def test_a_failed_export_keeps_the_earlier_one_and_a_good_one_replaces_it(
    shelf, tmp_path, monkeypatch, name, form
):
    folder, rows = tmp_path / "exports", Shipment.rows
    shelf.export(folder / name, "--format", form).succeeds()
    before = contents(folder)
    shelf.decide("can", "edit", "Another caption.")

    def fills_the_disk(*arguments, **options):
        yield next(rows(*arguments, **options))
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(run, "_TEXT_ROWS", 1)
        patch.setattr(Shipment, "rows", fills_the_disk)
        shelf.export(folder / name, "--format", form).fails("No space left")
    assert contents(folder) == before
    shelf.export(folder / name, "--format", form).succeeds()
    assert contents(folder).keys() == before.keys() and contents(folder) != before


def test_a_users_own_files_are_never_replaced(shelf, tmp_path):
    folder = tmp_path / "exports"
    shelf.export(folder / "hf", "--format", "huggingface").succeeds()
    shelf.export(folder / "wds", "--format", "webdataset").succeeds()
    for name in ("out", "out.tar", "new.attribution.csv", "hf/data/notes.txt", "wds/README.md"):
        (folder / name).write_text('{"id": "mine"}')
    before = contents(folder)
    for name, form in FORMATS:
        shelf.export(folder / name, "--format", form).fails(str(folder / name))
    shelf.export(folder / "new.csv").fails("new.attribution.csv exists")
    shelf.export(folder / "hf", "--format", "huggingface").fails("holds data/notes.txt")
    shelf.export(folder / "wds", "--format", "webdataset").fails("holds README.md")
    shelf.export(folder / "wds", "--format", "parquet").fails("is not a file")
    assert contents(folder) == before


def test_what_a_killed_export_set_aside_is_put_back(shelf, tmp_path):
    out = tmp_path / "exports" / "out"
    shelf.export(out, "--format", "webdataset").succeeds()
    before = contents(out.parent)
    assert subprocess.run([sys.executable, "-c", DIES_BETWEEN_THE_RENAMES, out], cwd=ROOT).returncode == 9
    shelf.export(out, "--format", "webdataset", "--where", "false").fails("nothing to export")
    assert contents(out.parent) == before


def test_two_exports_do_not_write_one_place(shelf, tmp_path):
    with staged({tmp_path / "a.jsonl": lambda path: True}) as draft:
        (draft / "a.jsonl").write_text("first")
        shelf.export(tmp_path / "a.jsonl").fails("Another export")
    assert (tmp_path / "a.jsonl").read_text() == "first"
