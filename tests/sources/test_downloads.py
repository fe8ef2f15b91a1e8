import pytest

from tests.lakes import SMALL, catalog, model_bytes, sql, trimarf, work
from tests.mirror import OBJ, sha256
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import BadObject, Postponed
from trimarf_assets.geometry.files import inspect
from trimarf_assets.lake import query
from trimarf_assets.settings.changes import change
from trimarf_assets.sources.fetching import Fetcher


@pytest.fixture
def fetch(mirror, tmp_path, models):
    """The files or the kind of failure of each object of a source, by the last part of its address."""

    def run(source="objaverse-xl", *settings):
        mirror.publish()
        catalog(tmp_path / "lake", source)
        rows = query.rows(query.connect(open_lake(tmp_path / "lake")), "FROM objects")
        fetcher = Fetcher(
            change(None, pairs=["downloads.attempts=2", *settings]), open_lake(tmp_path / "lake")
        )
        with fetcher.files(rows) as files:
            found = {
                id_: file.kind if isinstance(file, BadObject) else inspect(file).files
                for id_, file in files.items()
            }
        fetcher.finish()
        return {row["uri"].rpartition("/")[2]: found[row["object_id"]] for row in rows}

    return run


def test_each_fault_of_a_link_is_named_and_the_others_arrive_once(mirror, fetch):
    for uid, served in {
        "good": True,
        "dead": False,
        "corrupt": b"other",
        "stubborn": True,
        "away": True,
    }.items():
        mirror.sketchfab(uid, uid.encode(), served=served)
    elsewhere = mirror.url.replace("127.0.0.1", "localhost")
    mirror.faults = {"stubborn": 500, "away": (302, {"Location": f"{elsewhere}/followed"})}
    assert fetch() == {
        "good": ("model.glb",),
        "dead": "dead_link",
        "corrupt": "corrupt_download",
        "stubborn": "dead_link",
        "away": "dead_link",
    }
    assert "/followed" not in mirror.asked
    mirror.faults, mirror.asked = {}, []
    assert fetch()["stubborn"] == ("model.glb",)
    assert not [path for path in mirror.asked if "good" in path]


@pytest.mark.parametrize("status", [503, 401, 403])
def test_an_outage_is_no_failure(mirror, fetch, status):
    mirror.sketchfab("one", b"1")
    mirror.faults = {"glbs/": status}
    with pytest.raises(Postponed, match=f"HTTP {status}"):
        fetch()


def test_in_an_outage_a_run_gives_up_early_and_leaves_the_objects_pending(mirror, tmp_path, models):
    for number in range(40):
        mirror.sketchfab(f"uid{number}", bytes([number]))
    mirror.publish()
    mirror.faults, lake = {"glbs/": 503}, tmp_path / "lake"
    trimarf("run", "objaverse-xl", "--lake", lake, "--until=renders", "--set=downloads.attempts=1").fails(
        "stay pending"
    )
    assert len([path for path in mirror.asked if "glbs/" in path]) < 20
    assert sql(lake, "FROM failures") == []


def test_a_download_past_the_limit_is_refused(mirror, fetch):
    mirror.sketchfab("big", bytes(4000))
    assert fetch("objaverse-xl", "limits.file_mb=0.001") == {"big": "limit"}


def test_a_github_object_brings_its_textures_and_nothing_else(mirror, fetch):
    files = {
        "models/my chair.obj": OBJ,
        "models/chair.mtl": b"newmtl a\nmap_Kd C:\\art\\WOOD.png\n",
        "textures/wood.png": b"picture",
        "textures/unused.png": b"other",
        "big.glb": b"glTF in LFS",
    }
    start = mirror.github("org/repo", files, lfs=["textures/wood.png", "big.glb"])
    mirror.row(f"{start}/models/my chair.obj", "github", "obj", OBJ)
    mirror.row(f"{start}/big.glb", "github", "glb", files["big.glb"])
    mirror.row("https://github.com/org/private/blob/abc/secret.obj", "github", "obj", OBJ)
    mirror.row(f"{start}/../../out.obj", "github", "obj", OBJ)
    assert fetch() == {
        "my chair.obj": ("models/my chair.obj", "models/chair.mtl", "textures/wood.png"),
        "big.glb": ("big.glb",),
        "secret.obj": "dead_link",
        "out.obj": "bad_id",
    }
    assert [path.read_bytes() for path in mirror.folder.parent.glob("cache/**/*.png")] == [b"picture"]


def test_an_address_in_a_manifest_brings_the_files_beside_it(mirror, fetch, tmp_path):
    mirror.put("https://example.invalid/shop/chair.obj", OBJ)
    mirror.put(
        "https://example.invalid/shop/chair.mtl",
        b"map_Kd maps/wood.png\nmap_Ks ../../private.png\nmap_d gone.png\n",
    )
    mirror.put("https://example.invalid/shop/maps/wood.png", b"picture")
    (tmp_path / "list.csv").write_text(
        f"url,sha256\nhttps://example.invalid/shop/chair.obj,{sha256(OBJ).upper()}\n"
    )
    assert fetch(tmp_path / "list.csv") == {"chair.obj": ("chair.obj", "chair.mtl", "maps/wood.png")}
    assert not [path for path in mirror.asked if "private" in path]


def test_the_users_own_copies_are_used_if_they_are_whole(mirror, fetch, tmp_path):
    copies = {"hf-objaverse-v1/glbs/000-000/mine.glb": b"mine", "hf-objaverse-v1/glbs/000-000/cut.glb": b"cu"}
    for path, data in (copies | {"thingiverse/thing-1-file-2.stl": b"solid"}).items():
        (tmp_path / "objaverse" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "objaverse" / path).write_bytes(data)
    mirror.sketchfab("mine", b"mine", served=False)
    mirror.sketchfab("cut", b"cut")
    for file in (2, 3):
        mirror.row(f"https://www.thingiverse.com/thing:1/files?fileId={file}", "thingiverse", "stl", b"solid")
    assert fetch() == {
        "mine": ("mine.glb",),
        "cut": ("model.glb",),
        "files?fileId=2": ("thing-1-file-2.stl",),
        "files?fileId=3": "no_copy",
    }
    assert not [path for path in mirror.asked if "thingiverse.com" in path]


def test_the_cache_keeps_to_its_bound(mirror, fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("TRIMARF_CACHE_GB", "2.5e-6")
    for number in range(5):
        mirror.sketchfab(f"uid{number}", bytes([number]) * 1000)
    assert set(fetch().values()) == {("model.glb",)}
    assert len(list(tmp_path.glob("cache/objects/**/*.glb"))) == 2


def test_fetched_beforehand_a_run_needs_no_network_and_a_dead_link_can_be_retried(mirror, tmp_path, models):
    red, blue, lake = model_bytes("red"), model_bytes("blue"), tmp_path / "lake"
    mirror.sketchfab("first", red, "CC0")
    mirror.sketchfab("copy", red, "CC BY")
    mirror.sketchfab("late", blue, served=False)
    mirror.publish()
    trimarf("run", "objaverse-xl", "--lake", lake, "--until", "objects", *SMALL).succeeds()
    trimarf("fetch", "--lake", lake).succeeds()
    mirror.faults = {"/": 503}
    for shard in ("1/2", "2/2"):
        trimarf("run", "--lake", lake, "--shard", shard).succeeds()
    assert sql(lake, "SELECT license, name FROM captions ORDER BY 1") == [
        ("CC BY", "barrel"),
        ("CC0", "barrel"),
    ]
    assert sql(lake, "SELECT count(*) FROM object_costs WHERE images > 0") == [(1,)]
    assert sql(lake, "SELECT kind FROM failures") == [("dead_link",)]

    mirror.faults = {}
    mirror.sketchfab("late", blue)
    assert "Nothing to do" in trimarf("run", "--lake", lake).succeeds().err
    trimarf("run", "--lake", lake, "--retry", "dead_link").succeeds()
    assert sql(lake, "SELECT count(*) FROM captions") == [(3,)]


@pytest.mark.parametrize("living", [0, 1])
def test_a_dead_link_shares_the_rows_of_a_living_copy(mirror, tmp_path, models, living):
    for number in range(2):
        mirror.sketchfab(f"uid{number}", model_bytes("red"), served=number == living)
    mirror.publish()
    catalog(tmp_path / "lake", "objaverse-xl", settings=SMALL[1::2])
    work(tmp_path / "lake", "renders")
    assert sql(tmp_path / "lake", "SELECT count(DISTINCT object_id) FROM renders") == [(2,)]
    assert sql(tmp_path / "lake", "FROM failures") == []
