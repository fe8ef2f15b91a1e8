import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tests.lakes import catalog, sql, survey
from tests.lakes import write_files as write
from trimarf_assets.errors import TrimarfError
from trimarf_assets.sources import catalog as placing
from trimarf_assets.sources.data_sets import ABO

IDS = "SELECT list(source_id ORDER BY source_id) FROM objects"


@pytest.fixture
def xl(mirror):
    for number in range(20):
        mirror.sketchfab(f"uid{number:02}", bytes([number]), "CC0" if number < 3 else "CC BY")
    mirror.row("https://github.com/org/repo/blob/abc/my models/a#1.OBJ", "github", "obj", b"a", "MIT License")
    mirror.row("https://3d-api.si.edu/content/x.glb", "smithsonian", "glb", b"b")
    mirror.row("https://www.thingiverse.com/thing:1/files?fileId=2", "thingiverse", "stl", b"c")
    mirror.publish()
    return mirror


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("objaverse-xl", 23),
        ("objaverse-xl:origin=github+Smithsonian", 2),
        ("objaverse-xl:type=.obj+stl", 2),
        ("objaverse-xl:licence=cc0+MIT License", 4),
        ("objaverse-xl:alignment", 2),
        ("objaverse-xl:origin=sketchfab, sample=5, seed=1", 5),
        ("objaverse", 20),
        ("objaverse:lvis", 2),
    ],
)
def test_selections(xl, tmp_path, models, source, count):
    assert catalog(tmp_path / "lake", source) == count
    assert catalog(tmp_path / "lake") == 0


@pytest.mark.parametrize(
    ("source", "saying"),
    [
        ("objaverse-xl:origin=gitlab", "origin: Input should be"),
        ("objaverse-xl:smaple=3", "no option 'smaple'"),
        ("objaverse-xl:license=GPL", "They have: CC BY; CC0; MIT License"),
        ("abo", "Can't download the index"),
    ],
)
def test_a_wrong_selection_says_what_there_is(xl, tmp_path, models, source, saying):
    with pytest.raises(TrimarfError, match=saying):
        catalog(tmp_path / "lake", source)


def test_a_sample_is_seeded_and_grows_by_adding(xl, tmp_path, models):
    assert catalog(tmp_path / "a", "objaverse-xl:sample=5") == 5
    assert catalog(tmp_path / "a", "objaverse-xl:sample=8") == 3
    assert catalog(tmp_path / "a", "objaverse-xl:sample=8,seed=2") > 0


def test_ids_may_be_uids_identifiers_or_digests(xl, tmp_path, models):
    lines = ["# mine", "uid03 ", "", xl.rows[-3][0], xl.rows[5][4].upper(), "unknown"]
    (tmp_path / "ids.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    assert catalog(tmp_path / "lake", f"objaverse-xl:ids={tmp_path / 'ids.txt'}") == 3
    assert sql(tmp_path / "lake", "SELECT path, license FROM objects WHERE uri LIKE '%github%'") == [
        ("my models/a#1.OBJ", "MIT License")
    ]
    [note] = survey(tmp_path / "lake").notes
    assert "1 of the 4 ids" in note and "such as unknown" in note


@pytest.mark.parametrize("data_set", ["objaverse", "objaverse-xl"])
def test_a_uid_may_be_in_capitals_or_in_the_address_of_its_page(mirror, tmp_path, models, data_set):
    uids = [f"{digit}bcdef" * 5 + "00" for digit in "123"]
    for uid in uids:
        mirror.sketchfab(uid, uid.encode())
    mirror.publish()
    page = f"https://sketchfab.com/3d-models/old-chair-2-{uids[1]}?utm_source=share"
    (tmp_path / "ids.txt").write_text(f"{uids[0].upper()}\n{page}\n")
    catalog(tmp_path / "lake", f"{data_set}:ids={tmp_path / 'ids.txt'}")
    assert sql(tmp_path / "lake", "SELECT export_id FROM objects ORDER BY 1") == [(uids[0],), (uids[1],)]


def test_a_refresh_adds_only_new_rows_to_the_last_partition(xl, tmp_path, models, monkeypatch):
    monkeypatch.setattr(placing, "BATCH_SIZE", 8)
    lake = tmp_path / "lake"
    catalog(lake, "objaverse-xl:origin=sketchfab")
    before = sql(lake, "FROM objects ORDER BY position")
    for number in range(6):
        xl.sketchfab(f"new{number}", bytes([number]))
    xl.rows.append(xl.rows[0])
    xl.publish()
    shutil.rmtree(tmp_path / "cache" / "indexes")
    assert catalog(lake) == 6
    assert sql(lake, "FROM objects ORDER BY position")[:20] == before
    assert sql(lake, "SELECT count(*) FROM objects GROUP BY batch ORDER BY batch") == [(8,), (8,), (8,), (2,)]
    assert sql(lake, "SELECT DISTINCT first_batch FROM objects WHERE source_id LIKE '%new%'") == [
        ("objaverse-xl-0001",)
    ]


def test_a_limit_on_a_data_set_is_remembered(xl, tmp_path, models):
    assert catalog(tmp_path / "lake", "objaverse-xl", limit=4) == 4
    assert catalog(tmp_path / "lake") == 0


def test_an_identifier_outside_its_origin_is_a_failure(mirror, tmp_path, models):
    mirror.row("https://si.edu.example.invalid/x.glb", "smithsonian", "glb", b"a")
    mirror.row("https://sketchfab.com/3d-models/../../x", "sketchfab", "glb", b"b")
    mirror.publish()
    catalog(tmp_path / "lake", "objaverse-xl")
    assert sql(tmp_path / "lake", "SELECT kind FROM failures") == [("bad_id",)] * 2


def test_abo_and_objaverse_keep_their_ids_and_licences(xl, tmp_path, models):
    xl.put(f"{ABO}/metadata/3dmodels.csv.gz", gzip.compress(b"3dmodel_id,path,meshes\nB01,1/B01.glb,1\n"))
    catalog(tmp_path / "lake", "abo", "objaverse:limit=1")
    assert sql(tmp_path / "lake", "SELECT source, source_id, license, uri FROM objects ORDER BY 1") == [
        ("abo", "B01", "CC BY 4.0", f"{ABO}/original/1/B01.glb"),
        ("objaverse", "uid00", "by", "https://sketchfab.com/3d-models/uid00"),
    ]


def test_known_layouts_give_ids_and_up_axes(tmp_path, models):
    scan = "scans/scene0000_00/scene0000_00_vh_clean"
    shapes = ("02691156/1a04/models/model_normalized.obj", "night_stand/test/night_stand_0201.off")
    catalog(
        tmp_path / "lake",
        write(tmp_path / "sets", *shapes, f"{scan}_2.ply", f"{scan}.ply", f"{scan}_2.labels.ply"),
    )
    assert sql(tmp_path / "lake", "SELECT source_id, up FROM objects ORDER BY 1") == [
        ("1a04", "y"),
        ("night_stand_0201", "z"),
        ("scene0000_00", "z"),
    ]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("list.csv", b"id,path,license\n007,a b.stl,CC0\n008,sub/\xc3\xa9.stl,CC0\n"),
        (
            "list.csv",
            "sep=;\r\nID;File Path;Licence\r\n007; a b.stl ;CC0\r\n;;\r\n008;sub\\é.stl;CC0\r\n".encode(
                "utf-8-sig"
            ),
        ),
        ("list.csv", "My models,,\n,,\nid,path,license\n007,a b.stl,CC0\n008,./sub/é.stl,CC0".encode()),
        ("list.txt", "id\tpath\tlicense\r\n007\ta b.stl\tCC0\r\n008\tsub/é.stl\tCC0\r\n".encode("utf-16")),
        (
            "list.jsonl",
            b'{"id":"007","path":"a b.stl","license":"CC0"}\n\n'
            b'{"id":"008","path":"sub/\\u00e9.stl","license":"CC0"}',
        ),
        ("list.parquet", None),
    ],
)
def test_a_manifest_as_it_is_saved(tmp_path, models, name, data):
    manifest = write(tmp_path / "models", "a b.stl", "sub/é.stl", "unlisted.stl") / name
    if data:
        manifest.write_bytes(data)
    else:
        pl.DataFrame(
            {"id": ["007", "008"], "path": ["a b.stl", "sub/é.stl"], "license": "CC0"}
        ).write_parquet(manifest)
    catalog(tmp_path / "lake", manifest)
    assert sql(tmp_path / "lake", "SELECT source_id, path, license, error FROM objects ORDER BY 1") == [
        ("007", "a b.stl", "CC0", None),
        ("008", "sub/é.stl", "CC0", None),
    ]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("id,path\n1,a.stl\n1,b.stl\n", "two different files"),
        ("id,path\n1,\n", "nothing in the column"),
        ("id,where\n1,a.stl\n", "a column `path` or `url`"),
        ("model,license\na.stl,CC0\n", "a column `path` or `url`. It starts with 'model,license'"),
        ("model\na.stl\n", "a column `path` or `url`"),
        ("https://me:secret@example.invalid/a.glb\n", "password"),
    ],
)
def test_an_unclear_manifest_is_refused(tmp_path, models, text, saying):
    (write(tmp_path / "models", "a.stl", "b.stl") / "list.csv").write_text(text)
    with pytest.raises(TrimarfError, match=saying):
        catalog(tmp_path / "lake", tmp_path / "models" / "list.csv")


def test_what_is_gone_from_a_complete_listing_is_marked_and_kept(tmp_path, models):
    folder, lake = write(tmp_path / "models", "a.stl", "b.stl"), tmp_path / "lake"
    (listed := folder / "list.txt").write_text("a.stl\nb.stl\n")
    catalog(lake, folder, listed)
    (folder / "b.stl").rename(tmp_path / "b.stl")
    listed.write_text("a.stl\n")
    assert catalog(lake, folder, listed, limit=1) == 0
    catalog(lake)
    assert sql(lake, "SELECT source_id FROM objects WHERE missing") == [("b",), ("b",)]
    (tmp_path / "b.stl").rename(folder / "b.stl")
    catalog(lake)
    assert sql(lake, "SELECT source FROM objects WHERE missing") == [("list",)]


def test_catalog_runs_that_race_double_nothing(tmp_path, models):
    folders = [write(tmp_path / name, "a.stl", "b.stl") for name in ("one", "two")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda folder: catalog(tmp_path / "lake", folder), folders * 2))
    assert sql(tmp_path / "lake", IDS) == [(["a", "a", "b", "b"],)]
    assert sql(tmp_path / "lake", "SELECT source FROM sources ORDER BY 1") == [("one",), ("two",)]
