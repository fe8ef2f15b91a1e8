"""Hosts that turn us away or change their files, and addresses that hold secrets."""

import polars as pl
import pytest

from tests.lakes import SMALL, catalog, files_of, model_bytes, remove, sql, survey, trimarf, work
from tests.mirror import OBJ, download, fetched
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import Postponed
from trimarf_assets.lake import query
from trimarf_assets.sources import cache
from trimarf_assets.sources.fetching import Fetcher

HOST = "https://example.invalid"
CONTENTS = "SELECT object_id, content_hash FROM objects ORDER BY position"
PAGE = b"<!DOCTYPE html><html>Back soon</html>"


@pytest.fixture
def shop(mirror, tmp_path, models):
    """Serves some files and catalogues a manifest of the models among them. Returns the lake."""

    def publish(files, query=""):
        for name, data in files.items():
            mirror.put(f"{HOST}/{name}", data)
        listed = [f"{HOST}/{name}{query}" for name in files if name.endswith((".glb", ".obj"))]
        (tmp_path / "list.txt").write_text("\n".join(listed))
        catalog(tmp_path / "lake", tmp_path / "list.txt", settings=["downloads.attempts=1", *SMALL[1::2]])
        return tmp_path / "lake"

    return publish


def test_a_private_file_is_dead_only_if_its_host_serves_others(mirror, shop):
    lake = open_lake(shop({"private.glb": b"a", "public.glb": b"b"}))
    private = query.rows(query.connect(lake), "FROM objects WHERE path = 'private.glb'")
    mirror.faults = {"/": 403}
    with pytest.raises(Postponed, match="HTTP 403"):
        fetched(Fetcher(lake.settings(), lake), private)
    mirror.faults = {"private": 403}
    assert fetched(Fetcher(lake.settings(), lake), private) == {"private.glb": "dead_link"}


@pytest.mark.parametrize("gives_etags", [True, False])
def test_only_other_bytes_at_an_address_make_a_change(mirror, shop, gives_etags):
    mirror.gives_etags, mirror.faults = gives_etags, {"late.png": 403}
    lake = shop(
        {"a.glb": b"one", "b.obj": OBJ, "chair.mtl": b"map_Kd w.png\nmap_d late.png", "w.png": b"oak"}
    )
    assert download(lake) == {}
    before = sql(lake, CONTENTS)
    mirror.put(f"{HOST}/a.glb", b"one")
    mirror.put(f"{HOST}/w.png", PAGE)
    assert catalog(lake) == 0
    mirror.faults = {"/": 503}
    assert "Can't tell whether files have changed" in survey(lake).notes[0]
    mirror.faults = {}
    for name, changed in (("a.glb", 0), ("w.png", 1), ("late.png", 1)):
        mirror.put(f"{HOST}/{name}", b"two")
        assert catalog(lake) == 1
        after = sql(lake, CONTENTS)
        assert [n for n in (0, 1) if before[n][1] != after[n][1]] == [changed]
        download(lake)
        before = after
    assert catalog(lake) == 0


def test_a_query_string_is_sent_but_never_kept_and_renewing_it_redoes_nothing(mirror, shop, tmp_path):
    files, mirror.key = {"a/x.glb": model_bytes("red"), "b/x.glb": model_bytes("blue")}, "jwt=hunter2"
    lake = shop(files, "?jwt=hunter2")
    result = trimarf("run", "--lake", lake).succeeds()
    trimarf("export", tmp_path / "out.jsonl", "--lake", lake, "--all").succeeds()
    assert len(pl.read_ndjson(tmp_path / "out.jsonl")) == 2
    assert "hunter2" not in result.err + (tmp_path / "out.jsonl").read_text()
    for path in files_of(lake):
        stored = (
            str(pl.read_parquet(path).rows()).encode() if path.suffix == ".parquet" else path.read_bytes()
        )
        assert b"hunter2" not in stored, path
    before, mirror.key = sql(lake, CONTENTS), "jwt=renewed"
    assert sql(shop(files, "?jwt=renewed"), CONTENTS) == before


def test_addresses_that_differ_only_in_their_query_are_different_objects(mirror, tmp_path, models):
    (tmp_path / "list.csv").write_text(f"url,type\n{HOST}/get?id=1,glb\n{HOST}/get?id=2,glb\n")
    catalog(tmp_path / "lake", tmp_path / "list.csv")
    distinct = "SELECT count(DISTINCT content_hash), count(DISTINCT export_id) FROM objects"
    assert sql(tmp_path / "lake", distinct) == [(2, 2)] and catalog(tmp_path / "lake") == 0


def test_a_download_that_turns_out_to_have_been_taken_down_is_refused(shop):
    download(lake := shop({"a.glb": b"same", "b.glb": b"other"}))
    remove(lake, "a")
    assert download(shop({"b.glb": b"other", "c.glb": b"same"})) == {"c.glb": "taken_down"}


def test_a_retry_does_not_find_the_maintenance_page_in_the_cache(mirror, tmp_path, models):
    mirror.sketchfab("one", PAGE)
    mirror.publish()
    catalog(lake := tmp_path / "lake", "objaverse", settings=SMALL[1::2])
    work(lake, "renders")
    assert sql(lake, "SELECT kind FROM failures") == [("html",)]
    mirror.sketchfab("one", model_bytes())
    trimarf("run", "--lake", lake, "--retry", "dead-link").fails("Did you mean dead_link?")
    said = (
        trimarf("run", "--lake", lake, "--retry=html", "--retry=dead_link", "--until=renders").succeeds().err
    )
    assert "No object has failed as dead_link" in said and sql(lake, "FROM failures") == []


def test_a_cache_within_its_bound_is_not_read_through(monkeypatch):
    for name in ("a", "b"):
        (entry := cache.Entry(name)).root.mkdir(parents=True)
        (entry.root / "file").write_bytes(bytes(100))
        entry.seal(name)
    monkeypatch.setattr(cache.Entry, "age_and_size", lambda entry: pytest.fail("a receipt was read"))
    assert cache.trim() is False
