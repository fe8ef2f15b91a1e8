import pyarrow as pa
import pytest
import trimesh
from deltalake.exceptions import CommitFailedError
from scipy.spatial.transform import Rotation

from tests.lakes import COLORS, catalog, remove, sql, survey, work
from trimarf_assets.engine import groups
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS
from trimarf_assets.sources.catalog import Difference

SETTINGS = ("cloud.points=2000", "mesh.up=y", "mesh.front=file", "splits.test=0.4", "splits.validation=0.3")
PLACES = "SELECT source_id, group_id, split FROM objects JOIN stg_groups USING (object_id)"
ORIGINALS = """
    SELECT copy.source_id, original.source_id AS original
    FROM duplicates JOIN objects AS copy USING (object_id)
    JOIN objects AS original ON original.object_id = original_id
"""


def write(path, length, turn=0, color="red"):
    mesh = trimesh.creation.box((length, 1, 0.4)) + trimesh.creation.cone(0.3, 1)
    mesh.vertices = Rotation.from_rotvec([turn, 2 * turn, 0], degrees=True).apply(mesh.vertices) * (1 + turn)
    mesh.visual.vertex_colors = (*COLORS[color], 255)
    path.parent.mkdir(exist_ok=True)
    mesh.export(path)


@pytest.fixture
def update(tmp_path, models):
    def by_name(source="files", settings=()):
        catalog(tmp_path / "lake", tmp_path / source, settings=(*SETTINGS, *settings))
        work(tmp_path / "lake", "groups")
        groups.update_groups(open_lake(tmp_path / "lake"))
        assert groups.groups_are_current(open_lake(tmp_path / "lake"))
        return {name: place for name, *place in sql(tmp_path / "lake", PLACES)}

    return by_name


def test_copies_join_their_group_and_nothing_moves_anyone_else(tmp_path, update):
    files, lake = tmp_path / "files", tmp_path / "lake"
    write(files / "m.glb", 2)
    write(files / "n.stl", 2, turn=45)
    write(files / "other.glb", 3)
    before = update()
    assert before["m"] == before["n"] and before["m"][0] != before["other"][0]
    assert sql(lake, ORIGINALS) == [("n", "m")]

    remove(lake, "m")
    write(files / "a.obj", 2, turn=17, color="blue")
    write(files / "b.ply", 3, turn=80, color="green")
    write(files / "exact.glb", 3)
    (files / "n.stl").rename(files / "moved.stl")
    ours, theirs = before["m"], before["other"]
    assert update() == {"a": ours, "moved": ours, "b": theirs, "exact": theirs, "other": theirs}
    assert dict(sql(lake, ORIGINALS)) == {"a": "moved", "b": "other", "exact": "other"}

    (files / "moved.stl").unlink()
    write(files / "b.ply", 5)
    after = update()
    assert after["moved"] == after["a"] == ours and dict(sql(lake, ORIGINALS)) == {"exact": "other"}
    assert after["b"][0] != theirs[0] and after["b"][1] == theirs[1]

    redrawn = update(settings=["splits.test=1", "splits.validation=0"])
    assert {split for _, split in redrawn.values()} == {"test"} and redrawn["a"] == redrawn["moved"]


def test_an_object_that_is_taken_down_while_it_is_compared_gets_no_group(tmp_path, update, monkeypatch):
    write(tmp_path / "files" / "m.glb", 2)
    write(tmp_path / "files" / "n.stl", 2, turn=45)
    judged = groups._judged
    monkeypatch.setattr(groups, "_judged", lambda *asked: (judged(*asked), remove(tmp_path / "lake", "n"))[0])
    monkeypatch.setattr(groups, "groups_are_current", lambda lake: True)
    assert list(update()) == ["m"] and sql(tmp_path / "lake", "SELECT count(*) FROM groups") == [(1,)]


def test_sources_that_were_catalogued_at_once_keep_their_own_groups(tmp_path, update):
    lake = tmp_path / "lake"
    for source, length in (("files", 2), ("others", 3)):
        write(tmp_path / source / f"{source}.glb", length)
        update(source)
        write(tmp_path / source / f"{source} later.glb", length + 2)
        write(tmp_path / source / f"{source} later turned.stl", length + 2, turn=45)
    for difference in [Difference(survey(lake, tmp_path / source)) for source in ("files", "others")]:
        difference.commit()
    update()
    assert sql(lake, "SELECT count(*), count(DISTINCT group_id) FROM groups") == [(6, 4)]
    pairs = sorted([name.split()[0] for name in pair] for pair in sql(lake, ORIGINALS))
    assert pairs == [["files", "files"], ["others", "others"]]


def test_an_earlier_releases_duplicates_stand_until_their_objects_are_grouped(tmp_path, update):
    write(tmp_path / "files" / "m.glb", 2)
    write(tmp_path / "files" / "n.glb", 3)
    catalog(tmp_path / "lake", tmp_path / "files", settings=SETTINGS)
    lake = open_lake(tmp_path / "lake")
    m, n = sql(lake, "SELECT object_id FROM objects ORDER BY source_id")
    lake.append(DUPLICATES, pa.table({"object_id": n, "original_id": m}))
    groups.update_groups(lake)
    assert sql(lake, ORIGINALS) == [("n", "m")]
    update()
    assert sql(lake, ORIGINALS) == []


def test_of_two_writers_the_later_must_look_again(tmp_path):
    Change(open_lake(tmp_path / "lake")).apply()
    lake, rows = open_lake(tmp_path / "lake"), pa.table({"object_id": ["a"]})
    ours, theirs = lake.delta(GROUPS.name), lake.delta(GROUPS.name)
    lake.extend(GROUPS, rows, theirs)
    lake.extend(GROUPS, rows, theirs)
    with pytest.raises(CommitFailedError):
        lake.extend(GROUPS, rows, ours)


def test_a_manifests_split_wins_and_takes_the_group_along(tmp_path, update):
    for name, turn in (("a.glb", 0), ("b.stl", 30), ("c.ply", 60)):
        write(tmp_path / name, 2, turn)
    manifest = "id,path,Split\na,a.glb,\nb,b.stl,Held out\n"
    (tmp_path / "list.csv").write_text(manifest)
    assert {name: split for name, (_, split) in update("list.csv").items()} == dict.fromkeys("ab", "held out")
    (tmp_path / "list.csv").write_text(f"{manifest}c,c.ply,train\n")
    assert [split for _, (_, split) in sorted(update("list.csv").items())] == [
        "held out",
        "held out",
        "train",
    ]
