import hashlib
import shutil
from urllib.parse import urlsplit

import polars as pl
import pytest

from tests.endpoint_server import Server, like_vllm
from tests.frozen import CAPTIONS, FROZEN, thaw
from tests.lakes import SMALL, catalog, files_of, model_bytes, sql, trimarf
from tests.mirror import OBJ, download
from tests.s3_front import in_another_region
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import BadObject
from trimarf_assets.sources.remotes import S3Prefix, s3_client

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="needs SeaweedFS's `weed` on PATH")


def test_a_lake_on_s3_captions_a_prefix_and_shares_its_replies_and_budget(s3, models, tmp_path, monkeypatch):
    lake = "s3://test/mon lac"
    for key, color in (("a.glb", "red"), ("sub/é b.glb", "blue")):
        s3.put_object(Bucket="test", Key=f"models/{key}", Body=model_bytes(color))
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        remote = ("--set=vlm.model=test", f"--set=vlm.base_url={server.url}")
        trimarf("run", "s3://test/models/", "--lake", lake, *SMALL, *remote).succeeds()
        assert sql(lake, "SELECT source_id, name FROM captions ORDER BY 1") == [
            ("a", "barrel"),
            ("é b", "vase"),
        ]
        paid = len(server.seen)
        assert sql(lake, "SELECT sum(cost) FROM spending") == [(paid,)]

        monkeypatch.setenv("TRIMARF_CACHE", str(tmp_path / "another machine"))
        again = ("run", "--lake", lake, "--yes", "--until=candidate_captions", f"--set=vlm.budget={paid}")
        trimarf(*again, "--set=versions.candidate_captions=2").succeeds()
        trimarf(*again, "--set=structured.max_tokens=99").fails("budget is spent")
        assert len(server.seen) == paid
    trimarf("export", tmp_path / "out.parquet", "--lake", lake, "--all", "--views", "--clouds").succeeds()
    exported = pl.read_parquet(tmp_path / "out.parquet").sort("id")
    assert exported.select("id", pl.col("images", "cloud").list.len()).rows() == [
        ("a", 4, 512),
        ("é b", 4, 512),
    ]
    [object_id] = trimarf("remove", "a", "--lake", lake, "--yes").succeeds().out.split()
    assert not [item for item in s3.list_objects_v2(Bucket="test")["Contents"] if object_id in item["Key"]]
    assert "1 object" in trimarf("status", "--lake", lake).succeeds().out


def test_a_bucket_in_another_region_is_found(s3, models, monkeypatch, request):
    s3.create_bucket(Bucket="far")
    s3.put_object(Bucket="far", Key="models/a.glb", Body=model_bytes("red"))
    s3_client.cache_clear()
    request.addfinalizer(s3_client.cache_clear)
    with in_another_region(urlsplit(s3.meta.endpoint_url).port) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        trimarf(
            "run", "s3://far/models", "--lake", "s3://far/lake", "--until=point_clouds", *SMALL
        ).succeeds()
        assert sql("s3://far/lake", "SELECT count(*) FROM point_clouds") == [(1,)]


def test_the_parts_of_an_asset_under_a_prefix_are_no_objects(s3, tmp_path):
    shape = '<geometry><mesh filename="package://bot/meshes/arm.stl"/></geometry>'
    files = {
        "bot/urdf/bot.urdf": f'<robot><link name="a"><visual>{shape}</visual></link></robot>',
        "bot/meshes/arm.stl": "solid",
        "chair.usda": "#usda 1.0\n(subLayers = [@geo.usda@])\n",
        "geo.usda": '#usda 1.0\ndef Cube "A" {}\n',
        "empty.usda": "",
    }
    for key, content in files.items():
        s3.put_object(Bucket="test", Key=f"assets/{key}", Body=content.encode())
    catalog(tmp_path / "lake", "s3://test/assets")
    assert sql(tmp_path / "lake", "SELECT source_id FROM objects ORDER BY 1") == [
        ("bot",),
        ("chair",),
        ("empty",),
    ]


def test_a_prefix_is_watched_by_its_listing_alone(s3, models, tmp_path):
    for key in ("a.obj", "a.mtl", "b.glb", "c.glb"):
        s3.put_object(Bucket="test", Key=f"watched/{key}", Body=key.encode())
    s3.put_object(Bucket="test", Key="watched-too/d.glb", Body=b"d")
    assert catalog(tmp_path / "lake", "s3://test/watched") == 3
    s3.put_object(Bucket="test", Key="watched/b.glb", Body=b"b.glb")
    assert catalog(tmp_path / "lake") == 0
    s3.put_object(Bucket="test", Key="watched/a.mtl", Body=b"other")
    s3.delete_object(Bucket="test", Key="watched/c.glb")
    assert catalog(tmp_path / "lake") == 2
    assert sql(tmp_path / "lake", "SELECT source_id FROM objects WHERE missing") == [("c",)]
    assert not (tmp_path / "cache" / "objects").exists()


def test_a_texture_that_was_read_is_watched_and_a_moved_prefix_keeps_its_objects(s3, models, tmp_path):
    lake, files = tmp_path / "lake", {"a.obj": OBJ, "chair.mtl": b"map_Kd maps/w.png", "maps/w.png": b"oak"}
    for key, data in files.items():
        s3.put_object(Bucket="test", Key=f"textured/x/{key}", Body=data)
    catalog(lake, "s3://test/textured")
    download(lake)
    before = sql(lake, "SELECT object_id, content_hash FROM objects")
    for key, data in files.items():
        s3.delete_object(Bucket="test", Key=f"textured/x/{key}")
        s3.put_object(Bucket="test", Key=f"moved/y/{key}", Body=data)
    catalog(lake, "s3://test/moved")
    assert sql(lake, "SELECT object_id, content_hash FROM objects") == before
    s3.put_object(Bucket="test", Key="moved/y/maps/w.png", Body=b"ash")
    assert [catalog(lake), catalog(lake)] == [1, 0]
    assert sql(lake, "SELECT object_id, content_hash FROM objects") != before


def test_a_download_is_checked_for_size_and_digest(s3, tmp_path):
    s3.put_object(Bucket="test", Key="checked/a.glb", Body=b"four")
    prefix, right = S3Prefix("test", "checked/"), hashlib.sha256(b"four").hexdigest()
    for sha256, most_bytes, saying in ((right, 3, "limits.file_mb"), ("0" * 64, 4, "sha256")):
        with pytest.raises(BadObject, match=saying):
            prefix.download("a.glb", tmp_path / "a.glb", sha256, most_bytes)
    prefix.download("a.glb", tmp_path / "a.glb", right, 4)
    assert (tmp_path / "a.glb").read_bytes() == b"four"


def test_a_missing_bucket_gets_one_line(s3, models, tmp_path):
    trimarf("run", "s3://nowhere/models", "--lake", tmp_path / "lake").fails("Can't list s3://nowhere/models")


def test_a_frozen_lake_on_s3_is_read_as_it_is_and_then_upgraded(s3, models, tmp_path):
    folder, lake = thaw("0.2.0", tmp_path), "s3://test/old"
    for path in files_of(folder):
        s3.put_object(Bucket="test", Key=f"old/{path.relative_to(folder).as_posix()}", Body=path.read_bytes())
    assert sql(lake, CAPTIONS) == FROZEN and not open_lake(lake).state().is_stored
    trimarf("run", tmp_path / "models", "--lake", lake).succeeds()
    assert sql(lake, CAPTIONS) == FROZEN and open_lake(lake).state().is_stored and not models.vlm.calls
    assert "result" in [field.name for field in open_lake(lake).delta("renders").schema().fields]
