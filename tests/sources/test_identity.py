"""Objects keep their ids wherever their files go, and what was taken down stays away."""

import shutil

import pytest

from tests.lakes import catalog, remove, sql, survey, write_files
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS, REMOVALS

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def ids(lake, where="NOT missing"):
    """By path: the object_id and the export id."""
    rows = sql(lake, f"SELECT path, object_id, export_id FROM objects WHERE {where} ORDER BY position")
    return {path: tuple(both) for path, *both in rows}


def test_a_renamed_folder_keeps_its_objects_and_its_takedowns(lake, tmp_path):
    models = write_files(tmp_path / "m", "old/a.stl", "old/b.stl", "old/c.stl", "d.stl")
    catalog(lake, models)
    before = ids(lake)
    remove(lake, "c")
    (models / "old").rename(models / "new")
    (models / "new" / "b.stl").write_text("moved and edited at once")
    catalog(lake, models / "new")
    assert survey(lake).notes == ["Left out, as taken down: 1 of the files."]
    catalog(lake)
    after = ids(lake)
    assert after.keys() == {"new/a.stl", "new/b.stl", "d.stl"} and after["new/a.stl"] == before["old/a.stl"]
    assert ids(lake, "missing") == {"old/b.stl": before["old/b.stl"]}
    assert catalog(lake) == 0


def test_content_decides_before_the_name_does(lake, tmp_path):
    models = write_files(tmp_path / "m", "a.stl", "b.stl", "c.stl", "d.stl")
    catalog(lake, models)
    before = ids(lake)
    for name, content in {"a": "b.stl", "b": "a.stl", "c": "new", "e": "c.stl", "d": "edited"}.items():
        (models / f"{name}.stl").write_text(content)
    catalog(lake)
    after = ids(lake)
    assert [after[f"{name}.stl"] for name in "baed"] == [before[f"{name}.stl"] for name in "abcd"]
    assert all(len(set(column)) == 5 for column in zip(*after.values(), strict=True))
    (models / "e.stl").replace(models / "d.stl")
    catalog(lake)
    assert ids(lake)["d.stl"] == before["c.stl"] and ids(lake, "missing") == {"d.stl": before["d.stl"]}
    assert catalog(lake) == 0


def test_a_file_is_followed_into_another_source_and_a_copy_is_not_taken_for_it(lake, tmp_path):
    one, two = (
        write_files(tmp_path / "one", "a.stl", "b.stl", "x.stl"),
        write_files(tmp_path / "two", "c.stl"),
    )
    catalog(lake, one, two)
    before = ids(lake)
    (one / "a.stl").rename(two / "moved.stl")
    shutil.copy(one / "b.stl", two / "copied.stl")
    catalog(lake, two)
    after = ids(lake)
    assert (after["moved.stl"], after["b.stl"]) == (before["a.stl"], before["b.stl"]) and len(after) == 5


def test_a_manifest_is_known_by_what_it_lists(lake, tmp_path):
    first, other = write_files(tmp_path / "a", "x.stl", "y.stl"), write_files(tmp_path / "b", "z.stl")
    (first / "manifest.csv").write_text("id,path\n1,x.stl\n2,y.stl\n")
    (other / "manifest.csv").write_text("id,path\n1,z.stl\n")
    catalog(lake, first / "manifest.csv")
    before = ids(lake)
    renamed = (first / "manifest.csv").rename(first / "chairs.csv")
    catalog(lake, other / "manifest.csv")
    catalog(lake, renamed)
    assert ids(lake, "source = 'manifest'") == before
    assert list(ids(lake, "source = 'manifest-2'")) == ["z.stl"] and len(sql(lake, "FROM objects")) == 3


def test_a_manifests_file_on_an_unmounted_disk_is_missing_and_no_failure(lake, tmp_path):
    disk = write_files(tmp_path / "disk", "a.stl")
    (listed := write_files(tmp_path / "lists", "b.stl") / "list.txt").write_text(f"{disk}/a.stl\nb.stl")
    catalog(lake, listed)
    state = "SELECT object_id, content_hash, error, missing FROM objects WHERE path = 'a.stl'"
    [before] = sql(lake, state)
    disk.rename(tmp_path / "away")
    catalog(lake)
    assert sql(lake, state) == [(*before[:3], True)]
    (tmp_path / "away").rename(disk)
    catalog(lake)
    assert sql(lake, state) == [before]


@pytest.mark.parametrize("is_stored", [True, False])
def test_no_namesake_and_no_takedown_changes_an_export_id(lake, tmp_path, is_stored):
    one, two = write_files(tmp_path / "one", "a/chair.stl"), write_files(tmp_path / "two", "chair.stl")
    catalog(lake, one, two)
    before = ids(lake)
    assert sorted(id_ for _, id_ in before.values()) == ["chair", f"chair-{before['chair.stl'][0][:8]}"]
    if not is_stored:  # as in a lake that is older than the column
        opened = open_lake(lake)
        rows = query.connect(opened).sql("SELECT * EXCLUDE (export_id) FROM objects").to_arrow_table()
        opened.overwrite(OBJECTS, rows, None, opened.delta(OBJECTS.name))
    catalog(lake, write_files(one, "b/chair.stl"))
    assert ids(lake).items() >= before.items() and ids(lake)["b/chair.stl"][1] == "b/chair.stl"
    remove(lake, one / "a" / "chair.stl")
    assert ids(lake)["chair.stl"] == before["chair.stl"]


def test_a_copy_that_was_catalogued_stays_and_no_other_comes_in(lake, tmp_path):
    models = write_files(tmp_path / "m", "a.stl", "other.stl")
    shutil.copy(models / "a.stl", models / "copy.stl")
    catalog(lake, models)
    before = ids(lake)
    remove(lake, "a")
    for name in ("late.stl", "other.stl"):
        shutil.copy(models / "a.stl", models / name)
    (models / "a.stl").write_text("saved again")
    catalog(lake)
    assert ids(lake) == {"copy.stl": before["copy.stl"]}
    (models / "copy.stl").rename(models / "z.stl")
    catalog(lake)
    assert ids(lake) == {"z.stl": before["copy.stl"]}
    (models / "z.stl").unlink()
    catalog(lake)
    assert ids(lake) == {}


def test_a_mesh_that_was_taken_down_does_not_come_back_as_part_of_a_robot(lake, tmp_path):
    catalog(lake, models := write_files(tmp_path / "m", "arm.stl", "b.stl"))
    remove(lake, "arm")
    link = '<link name="a"><visual><geometry><mesh filename="arm.stl"/></geometry></visual></link>'
    (models / "robot.urdf").write_text(f'<robot name="r">{link}</robot>')
    catalog(lake)
    assert list(ids(lake)) == ["b.stl"]


def test_a_takedown_that_kept_no_digests_learns_them_from_the_file(lake, tmp_path):
    catalog(lake, models := write_files(tmp_path / "m", "a.stl", "b.stl"))
    remove(lake, "a")
    opened = open_lake(lake)
    rows = query.connect(opened).sql("SELECT object_id, removed_at FROM removals").to_arrow_table()
    opened.overwrite(REMOVALS, rows, None, opened.delta(REMOVALS.name))
    catalog(lake)
    (models / "a.stl").rename(models / "c.stl")
    catalog(lake)
    assert list(ids(lake)) == ["b.stl"]


def test_a_data_set_does_not_bring_back_what_was_taken_down(lake, mirror):
    mirror.sketchfab("first", b"same")
    mirror.publish()
    catalog(lake, "objaverse-xl")
    remove(lake, "https://sketchfab.com/3d-models/first")
    mirror.sketchfab("again", b"same")
    mirror.sketchfab("other", b"other")
    mirror.publish()
    shutil.rmtree(lake.parent / "cache" / "indexes")
    catalog(lake)
    assert sql(lake, "SELECT export_id FROM objects") == [("other",)]


@pytest.mark.parametrize("order", [["m", "a.csv"], ["a.csv", "m"]])
def test_a_run_says_once_that_two_sources_list_the_same_file(lake, tmp_path, order):
    write_files(tmp_path / "m", "a.stl", "b.stl")
    shutil.copy(tmp_path / "m" / "b.stl", tmp_path / "copy.stl")
    (tmp_path / "a.csv").write_text("path,sku\nm/a.stl,007\ncopy.stl,008")
    first, second = (tmp_path / name for name in order)
    catalog(lake, write_files(tmp_path / "other", "c.stl"))
    [together] = survey(lake, first, second).notes
    catalog(lake, first)
    [later] = survey(lake, second).notes
    for note in (together, later):
        assert f"both list 1 of the files, such as {tmp_path / 'm' / 'a.stl'}." in note
    catalog(lake, second)
    assert survey(lake).notes == []


def test_a_file_enters_before_those_that_are_named_after_it(lake, tmp_path):
    catalog(
        lake, write_files(tmp_path / "m", "fox copy.stl", "fox (1).stl", "fox-2.stl", "fox.stl", "elk.stl")
    )
    assert list(ids(lake))[:2] == ["elk.stl", "fox.stl"]
