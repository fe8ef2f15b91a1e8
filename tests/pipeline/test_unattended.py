"""The schedule, the sensor, maintenance and takedowns."""

import re

import polars as pl
import pytest

from tests.daemon import Daemon
from tests.endpoint_server import Server, like_vllm
from tests.lakes import SMALL, catalog, files_of, sql, trimarf, write_model
from trimarf_assets import build_definitions
from trimarf_assets.engine import maintenance
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import LAYOUT, STAGES, open_lake
from trimarf_assets.engine.runner import Runner
from trimarf_assets.lake import derived, query
from trimarf_assets.orchestration import automation
from trimarf_assets.orchestration.instance import lake_instance
from trimarf_assets.sources import catalog as placing


def test_all_that_launches_runs_starts_switched_off(tmp_path):
    definitions = build_definitions(tmp_path)
    automations = (*definitions.schedules, *definitions.sensors)
    assert [each.name for each in automations if each.default_status.value != "STOPPED"] == ["refresh"]


def test_the_schedule_keeps_a_bounded_number_in_flight_and_rests_a_failed_partition(
    tmp_path, models, monkeypatch
):
    monkeypatch.setattr(placing, "BATCH_SIZE", 1)
    for number in range(4):
        write_model(tmp_path / "m" / f"{number}.glb", stretch=number + 1)
    catalog(tmp_path / "lake", tmp_path / "m", settings=["backfill.in_flight=2"])
    daemon = Daemon(tmp_path / "lake")
    requests = daemon.tick("backfill")
    assert list(requests) == ["objects", "m-0001", "m-0002"]
    runs = {work: daemon.queue(request) for work, request in requests.items()}
    assert daemon.tick("backfill") == {}
    daemon.instance.report_run_failed(runs["m-0001"])
    assert list(daemon.tick("backfill")) == ["m-0003"]


def test_the_sensor_captions_new_and_overwritten_files_and_the_schedule_then_rests(tmp_path, models):
    folder, lake = write_model(tmp_path / "m" / "a.glb", "red").parent, tmp_path / "lake"
    catalog(lake, folder, settings=SMALL[1::2])
    daemon = Daemon(lake)
    assert daemon.settle("backfill") == ["objects", "m-0001", "duplicates"]
    assert daemon.tick("watch") == {}
    write_model(folder / "a.glb", "green")
    write_model(folder / "b.glb", "blue")
    assert daemon.settle("watch") == ["objects", "m-0001", "duplicates"]
    assert sql(lake, "SELECT name FROM captions ORDER BY source_id") == [("tree",), ("vase",)]
    assert daemon.tick("backfill") == {}


@pytest.mark.parametrize("fields", [[], ["fields.green=Is it green?"]])
def test_with_a_spent_budget_the_schedule_finishes_what_was_paid_for(lake, monkeypatch, fields):
    monkeypatch.setattr(automation, "_FIRST_PAUSE", 0)
    daemon = Daemon(lake)
    with Server(lambda request: like_vllm(request, cost=1)) as server:
        remote = ["vlm.model=test", f"vlm.base_url={server.url}", "vlm.concurrency=1", "vlm.budget=2"]
        Change(open_lake(lake), pairs=[*remote, *fields]).apply()
        [batch] = daemon.tick("watch").values()
        assert not daemon.run(batch).success
        assert daemon.settle("watch") == [batch.partition_key]
    left = dict(sql(lake, "SELECT stage, count(*) FROM pending GROUP BY ALL"))
    assert 0 < left["review_flags"] == left["candidate_captions"] < 3


def test_a_budget_too_small_for_a_request_stops_the_schedule_until_it_is_raised(lake, monkeypatch):
    daemon = Daemon(lake)
    with Server() as server:
        remote = ["model=test", f"base_url={server.url}", "input_price=1", "output_price=1", "budget=0.0001"]
        Change(open_lake(lake), pairs=[f"vlm.{pair}" for pair in remote]).apply()
        [(batch, request)] = daemon.tick("watch").items()
        assert not daemon.run(request).success
        with monkeypatch.context() as patch:
            patch.setattr(automation, "_FIRST_PAUSE", 0)
            assert daemon.tick("watch") == {} and "vlm.budget" in daemon.why_not
        out = trimarf("status", "--lake", lake).out
        assert "Stopped: 3 objects wait" in out and "--set vlm.budget" in out and " left\n" not in out

        said = trimarf("run", "--lake", lake, "--set=vlm.budget=5", "--until=objects").succeeds().err
        assert said.startswith("vlm.budget: 0.0001 → 5.0\nSaved the settings.")
        assert "Stopped" not in trimarf("status", "--lake", lake).out
        assert daemon.settle("watch")[0] == batch

    changes = ("--set=vlm.budget=9", "--set=views.size=128", "--set=gate.threshold=0.3")
    out = trimarf("run", "--lake", lake, "--dry-run", *changes).succeeds().out
    [(spent,)] = sql(lake, "SELECT sum(cost) FROM spending")
    assert f"the budget is $9, of which ${spent:.4f} is already spent" in out
    assert "Changing views.size redoes" in out


def test_a_stopped_run_says_how_to_finish(lake, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Runner, "run", interrupt)
        stopped = trimarf("run", "--lake", lake, "--set=gate.threshold=0.3")
    assert stopped.code == 130 and "the same command finishes it" in stopped.err


def test_a_source_out_of_reach_holds_up_no_object_that_was_already_drawn(tmp_path, models, monkeypatch):
    monkeypatch.setattr(automation, "_FIRST_PAUSE", 0)
    folder, lake = write_model(tmp_path / "m" / "a.glb").parent, tmp_path / "lake"
    catalog(lake, folder, settings=SMALL[1::2])
    for stage in map(STAGES.get, LAYOUT.upstream_of("renders", "point_clouds")):
        Runner(open_lake(lake), stage, "m-0001", "test", lambda *progress: None).run()
    catalog(lake, write_model(folder / "b.glb", "blue"))
    folder.rename(tmp_path / "unmounted")
    daemon = Daemon(lake)
    assert [daemon.run(daemon.tick("backfill")["m-0001"]).success for _ in range(2)] == [False, True]
    assert sql(lake, "SELECT source_id FROM captions") == [("a",)]


def test_stored_counts_are_never_stale(lake, monkeypatch):
    monkeypatch.setattr(derived, "FEW", 0)
    assert "4 objects (3 accepted, 1 failed)" in trimarf("status", "--lake", lake).out
    assert (lake / "progress" / "partitions.json").exists()
    trimarf("run", "--lake", lake, "--set", "gate.threshold=0.3", "--until", "objects").succeeds()
    out = trimarf("status", "--lake", lake).out
    assert re.search(r"gated_captions +0 +3 ", out) and "objects an hour" in out and "left" in out


def test_maintenance_merges_files_under_a_reader(lake):
    opened, table = open_lake(lake), LAYOUT.tables["renders"]
    rows = query.connect(opened).sql("FROM raw.renders").to_arrow_table()
    first = [object_id == rows["object_id"][0] for object_id in rows["object_id"]]
    opened.delete(table, f"object_id = '{rows['object_id'][0]}'")
    opened.append(table, rows.filter(first))
    reader, stored = query.connect(opened), "FROM raw.renders ORDER BY object_id, view"
    before = query.rows(reader, stored)
    assert len(opened.files("renders")) == 2
    assert maintenance.maintain(opened)["files_deleted"] == 0
    assert len(opened.files("renders")) == 1
    assert query.rows(reader, stored) == query.rows(query.connect(opened), stored) == before


def test_a_removed_object_is_nowhere_and_stays_away(lake, source):
    with Server() as server:
        remote = ("--set=vlm.model=test", f"--set=vlm.base_url={server.url}")
        trimarf("variant", "try", "remote", "--lake", lake, *remote).succeeds()
    [(object_id,)] = sql(lake, "SELECT object_id FROM captions WHERE name = 'barrel'")
    others = sql(lake, "FROM captions WHERE name <> 'barrel' ORDER BY 1")
    trimarf("remove", "boîte rouge", "--lake", lake).fails("--yes")
    trimarf("remove", "boîte rouge", "nothing", "--lake", lake, "--yes").fails("Nothing was removed")
    trimarf("remove", "boîte rouge", "--lake", lake, "--yes").succeeds()

    for path in files_of(lake):
        if path.suffix == ".parquet" and "removals" not in path.parts and "_delta_log" not in path.parts:
            assert object_id not in str(pl.read_parquet(path, glob=False).to_dicts()), path
        elif "settings" not in path.parts:
            assert not re.search(rb"barrel|te rouge", path.read_bytes()), path
    with lake_instance(open_lake(lake)) as (instance, _):
        history = [event.to_json() for run in instance.get_runs() for event in instance.all_logs(run.run_id)]
        assert "barrel" not in str([history, instance.get_asset_records()])
    trimarf("run", source, "--lake", lake).succeeds()
    assert sql(lake, "FROM captions ORDER BY 1") == others
    assert sql(lake, "SELECT count(*) FROM objects") == [(3,)]
