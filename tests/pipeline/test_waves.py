"""With an endpoint, a partition's stages are at work together."""

import shutil
import threading
import time

import dagster as dg
import pytest

from tests.endpoint_server import Server, error, like_vllm
from tests.lakes import COLORS, SMALL, catalog, sql, trimarf, work, write_model
from tests.pipeline.test_endpoint_runs import through
from trimarf_assets import build_definitions
from trimarf_assets.engine import waves
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.orchestration.instance import lake_instance

ROWS = "SELECT object_id, stage, fingerprint, result FROM stg_current ORDER BY ALL"


@pytest.fixture
def catalogued(tmp_path, models, monkeypatch):
    """Four objects, a copy and a broken file, in three waves."""
    monkeypatch.setattr(waves, "SMALLEST_WAVE", 2)
    for color in COLORS:
        write_model(tmp_path / "m" / f"{color}.glb", color)
    write_model(tmp_path / "m" / "copy.glb", "red")
    (tmp_path / "m" / "broken.obj").write_text("v 0 0 0")
    catalog(tmp_path / "lake", tmp_path / "m", settings=SMALL[1::2])
    return tmp_path / "lake"


def test_the_endpoint_is_asked_while_others_are_embedded_and_the_rows_are_those_of_turns(
    catalogued, tmp_path, models, monkeypatch
):
    in_turns, asked, calls = shutil.copytree(catalogued, tmp_path / "turns"), threading.Event(), []
    embed = models.image_text.embed_images

    def embed_later_waves_once_asked(images):
        calls.append(not calls or asked.wait(60))
        return embed(images)

    with Server(lambda request: asked.set() or like_vllm(request), latency=0.2) as server:
        monkeypatch.setattr(models.image_text, "embed_images", embed_later_waves_once_asked)
        started = time.monotonic()
        result = trimarf(*through(server, catalogued, concurrency=1)).succeeds()
        assert 0 < sql(catalogued, "SELECT sum(seconds) FROM stg_current")[0][0] < time.monotonic() - started
        assert len(calls) > 1 and all(calls)
        assert len(server.seen) == 4 and server.most_at_once == 1
        Change(open_lake(in_turns), pairs=["vlm.model=test", f"vlm.base_url={server.url}"]).apply()
        work(in_turns)
    assert sql(catalogued, ROWS) == sql(in_turns, ROWS)
    assert "review_flags: 5 of 5" in result.err and "1 failed" in result.err
    with lake_instance(open_lake(catalogued)) as (instance, _):
        event = instance.get_latest_materialization_event(dg.AssetKey("candidate_captions"))
    assert event.asset_materialization.metadata["computed"].value == 5


def test_a_spent_budget_finishes_what_it_paid_for_and_a_wrong_key_ends_every_wave(catalogued):
    with Server(lambda request: error(401, "Bad key")) as server:
        trimarf(*through(server, catalogued)).fails("refused the key")
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("trimarf-wave")]
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        trimarf(*through(server, catalogued, budget=2)).fails("budget is spent")
    assert len(server.seen) == 2
    assert sql(catalogued, "SELECT count(DISTINCT content_hash) FROM review_flags") == [(2,)]
    assert sql(catalogued, "SELECT source_id FROM failures") == [("broken",)]


def test_a_run_that_dagster_launches_overlaps_only_the_assets_that_it_selects(catalogued, monkeypatch):
    monkeypatch.setattr(waves, "has_accelerator", lambda: True)
    [(batch,)] = sql(catalogued, "SELECT DISTINCT batch FROM objects")
    selected = [dg.AssetKey(name) for name in ("trial_views", "orientations")]
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("trimarf_batches", [batch])
        job = build_definitions(catalogued).resolve_job_def("caption")
        assert job.execute_in_process(
            instance=instance, partition_key=batch, asset_selection=selected
        ).success
    commits = dict(sql(catalogued, "SELECT stage, count(DISTINCT updated_at) FROM stg_stage_rows GROUP BY 1"))
    assert commits.keys() == {"trial_views", "orientations"} and commits["orientations"] > 1


def test_waves_grow_and_then_shrink():
    sizes = [len(wave) for wave in waves._waves(range(300), 64)]
    assert sum(sizes) == 300 and max(sizes) == 64 and sizes[0] == 8 and sizes[-1] < 12
