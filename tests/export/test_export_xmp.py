import json
import shutil
import subprocess

import pytest
from lxml import etree

from tests.lakes import files_of, trimarf

AWKWARD = "A <tin> & its lid, 缶.\x07"


@pytest.fixture
def library(shelf, source, tmp_path):
    """A copy of the source, which the lake takes for the place of `ball` and `can`."""
    folder = shutil.copytree(source, tmp_path / "library")
    shelf.describe("ball", uri=str(folder / "ball.glb"))
    shelf.describe("can", uri=str(folder / "more" / "can.glb"))
    return folder


def test_sidecars_go_only_where_asked_and_over_nothing_of_others(shelf, library, source, tmp_path):
    def export():
        return shelf.export(library, "--format", "xmp").succeeds().out

    ball, can, before = library / "ball.glb.xmp", library / "more" / "can.glb.xmp", files_of(source)
    can.write_text("<x:xmpmeta/>")
    report = export()
    assert "Exported 1 caption" in report and "1 outside that folder, 1 whose sidecar is someone" in report
    assert files_of(source) == before and can.read_text() == "<x:xmpmeta/>"
    assert sorted(library.rglob("*.xmp")) == [ball, can]

    written = files_of(library)
    export()
    assert files_of(library) == written
    shelf.decide("ball", "edit", AWKWARD)
    export()
    assert etree.parse(ball).findtext(".//{*}description//{*}li") == AWKWARD.replace("\x07", " ")

    ball.write_bytes(edited := ball.read_bytes().replace(b"its lid", b"my note"))
    can.unlink()
    can.symlink_to(tmp_path / "elsewhere")
    assert "2 whose sidecar" in export()
    assert ball.read_bytes() == edited and can.is_symlink() and not can.exists()


def test_a_file_that_a_manifest_lists_too_has_one_sidecar_with_all_that_is_known(shelf, library, tmp_path):
    def export(*options):
        report = shelf.export(library, "--format", "xmp", *options).succeeds().out
        sidecar = etree.parse(library / "ball.glb.xmp")
        paths = ("object_id", "description//{*}li", "sku", "rights//{*}li", "kind")
        return report, [sidecar.findtext(f".//{{*}}{path}") for path in paths]

    (manifest := tmp_path / "a.csv").write_text("id,path,sku,license\nlisted,library/ball.glb,007,CC0\n")
    done = trimarf("run", manifest, "--lake", shelf.path, "--set", "fields.kind.values=[tree, vase, bed]")
    assert "both list 1 of the files" in done.succeeds().err
    shelf = type(shelf)(shelf.path)
    shelf.decide("ball", "edit", "Our ball.")
    shelf.correct("listed", "field", kind="bed")
    report, read = export()
    assert "Exported 2 captions" in report and "1 sharing a file" in report
    assert read == [shelf.ids["ball"], "Our ball.", "007", "CC0", "bed"]
    assert "Exported 1 caption" in export("--where", "captions.sku = '007'")[0]

    shelf.decide("ball", "reject")
    (library / "ball.glb.xmp").unlink()
    assert "1 rejected" in shelf.export(library, "--format", "xmp").succeeds().out
    assert not (library / "ball.glb.xmp").exists()


def test_our_sidecars_that_lost_their_models_are_counted_and_kept(shelf, library):
    (library / "theirs.glb.xmp").write_text("<x:xmpmeta/>")
    assert "no model" not in shelf.export(library, "--format", "xmp").succeeds().err
    shelf.describe("ball", uri=str((library / "ball.glb").rename(library / "globe.glb")))
    report = shelf.export(library, "--format", "xmp").succeeds().err
    assert f"beside no model: 1, such as {library / 'ball.glb.xmp'}." in report
    assert (library / "ball.glb.xmp").exists() and (library / "globe.glb.xmp").exists()


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
def test_exiftool_reads_the_caption_the_tags_and_the_fields(shelf, source, tmp_path):
    (manifest := tmp_path / "list.csv").write_text(
        "id,path,sku,1st (€)\nx,ball.glb,007,yes\n", encoding="utf-8"
    )
    shutil.copy(source / "ball.glb", tmp_path)
    trimarf("run", manifest, "--lake", shelf.path, "--set", "fields.kind.values=[tree, vase]").succeeds()
    shelf.export(tmp_path / "tree", "--format", "xmp", "--where", "sku = '007'").succeeds()
    shelf.export(tmp_path / "a.jsonl", "--where", "sku = '007'").succeeds()
    row = json.loads((tmp_path / "a.jsonl").read_bytes())
    [sidecar] = (tmp_path / "tree").rglob("*.xmp")
    [read] = json.loads(subprocess.check_output(["exiftool", "-json", "-struct", sidecar]))
    assert "Warning" not in read and sidecar.name == "ball.glb.xmp" and row["1st_(€)"] == "yes"
    assert (read["Title"], read["Description"], read["Sku"]) == (row["name"], row["caption"], "007")
    assert set(read["Subject"]) == {*row["tags"], row["kind"]}
    assert read["HierarchicalSubject"] == [f"kind|{row['kind']}"] and read["Faces"] == row["faces"]
