"""Runs that die, meet each other, or meet a takedown or a passing fault."""

import json
import time

import dagster as dg
import pytest

from tests.daemon import Daemon
from tests.endpoint_server import Server, choice, completion, like_vllm
from tests.lakes import SMALL, catalog, files_of, remove, sql, trimarf, work, write_files, write_model
from trimarf_assets.engine import writer
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import Postponed, ReadFault
from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.orchestration import automation, liveness
from trimarf_assets.sources import inspector

REDO = "versions.candidate_captions=2"


@pytest.fixture
def waiting(tmp_path, models, monkeypatch):
    """A daemon whose lake has one object, yet to be drawn."""
    monkeypatch.setattr(automation, "_FIRST_PAUSE", 0)
    monkeypatch.setattr(liveness, "BEAT_SECONDS", 0.01)
    catalog(tmp_path / "lake", write_model(tmp_path / "m" / "a.glb").parent, settings=SMALL[1::2])
    return Daemon(tmp_path / "lake")


def start(daemon, request, step=None):
    """A run as its process leaves it when it is killed."""
    run = daemon.queue(request)
    for kind, key in [("PIPELINE_START", None)] + [("STEP_START", step)] * bool(step):
        event = dg.DagsterEvent(kind, run.job_name, step_key=key)
        daemon.instance.report_dagster_event(event, run.run_id)
    return run.run_id


def test_a_run_whose_step_has_fallen_silent_gives_up_its_partition(waiting):
    run_id = start(waiting, waiting.tick("watch")["m-0001"], "renders")
    for age, launched in ((0, []), (liveness.SILENT_SECONDS + 1, ["m-0001"])):
        beat = json.dumps([time.time() - age, None])
        waiting.instance.daemon_cursor_storage.set_cursor_values({liveness._key(run_id, "renders"): beat})
        assert list(waiting.tick("watch")) == launched
    assert waiting.instance.get_run_by_id(run_id).is_failure


def test_the_ui_ends_a_dead_run_although_no_schedule_is_on(waiting, tmp_path):
    run_id = start(waiting, waiting.tick("watch")["m-0001"], "renders")
    waiting.instance.daemon_cursor_storage.set_cursor_values({liveness._key(run_id, "renders"): "[0, null]"})
    with liveness.watching_runs(tmp_path / "lake" / "dagster", every=0.05):
        deadline = time.monotonic() + 60
        while not waiting.instance.get_run_by_id(run_id).is_failure:
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.mark.parametrize("limit", ["max_hours", "idle"])
def test_so_does_one_that_is_past_its_time_or_that_nothing_takes_up(waiting, monkeypatch, limit):
    request = waiting.tick("watch")["m-0001"]
    if limit == "idle":
        monkeypatch.setattr(liveness, "IDLE_SECONDS", -1)
    else:
        request.tags[liveness.MAX_RUNTIME_TAG] = "0"
    start(waiting, request)
    assert list(waiting.tick("watch")) == ["m-0001"]


def test_of_two_runs_launched_at_once_only_the_earlier_asks_the_vlm(lake, models):
    Change(open_lake(lake), pairs=[REDO]).apply()
    daemon = Daemon(lake)
    [by_sensor] = daemon.tick("watch").values()
    by_schedule = daemon.tick("backfill")[by_sensor.partition_key]
    earlier = daemon.queue(by_sensor)
    later = daemon.run(by_schedule)
    assert later.success and not models.vlm.calls
    assert daemon.instance.daemon_cursor_storage.get_cursor_values(
        {liveness._key(later.run_id, "candidate_captions")}
    )
    daemon.instance.report_run_failed(earlier)
    assert daemon.run(by_schedule).success and models.vlm.calls


def test_the_money_that_a_killed_run_held_is_free_at_once(tmp_path):
    ours, theirs = (open_replies(open_lake(tmp_path)) for _ in range(2))
    hold = theirs.hold(9, budget=10, seconds=600)
    assert [ours.hold(9, 10, 600) for _ in range(2)] == [None, None]
    theirs._held[hold].release()  # as the system does
    assert [bool(ours.hold(9, 10, 600)) for _ in range(2)] == [False, True]


def test_the_sensor_reads_no_model_and_is_not_stopped_by_a_manifest(tmp_path, models, monkeypatch):
    lake, folder = tmp_path / "lake", write_files(tmp_path / "m", "a.stl")
    (listed := write_files(tmp_path / "lists", "b.stl") / "list.csv").write_text("path\nb.stl")
    catalog(lake, folder, listed)
    listed.write_text('path\n"b.stl')
    (folder / "lacks a texture.obj").write_text("mtllib late.mtl\n")
    daemon = Daemon(lake)

    def catalog_request():
        with monkeypatch.context() as patch:
            patch.setattr(inspector, "inspect_in", lambda *file: pytest.fail("a model was read in a tick"))
            return daemon.tick("watch").get("objects")

    assert daemon.run(catalog_request()).success
    assert sql(lake, "SELECT count(*) FROM objects") == [(3,)] and catalog_request() is None
    write_files(folder, "late.mtl")
    assert catalog_request()


def test_a_run_outlives_a_takedown_and_keeps_nothing_of_the_object(lake, source, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    [*_, (last, name)] = sql(lake, "SELECT object_id, source_id FROM captions ORDER BY 1")

    def take_down(request):
        if len(server.seen) == 1:
            remove(lake, last)
        return like_vllm(request)

    with Server(take_down) as server:
        remote = ("--set=vlm.model=test", f"--set=vlm.base_url={server.url}", "--set=vlm.concurrency=1")
        trimarf("run", "--lake", lake, "--yes", *remote).succeeds()
    assert len(sql(lake, "FROM captions")) == 2 and sql(lake, "FROM pending") == []
    assert not [path for path in files_of(lake / "replies") if last.encode() in path.read_bytes()]
    assert name not in str(sql(lake, "FROM objects"))


def test_a_takedown_clears_a_files_name_from_the_history_and_deletes_no_run(tmp_path, models):
    lake, file = tmp_path / "lake", write_model(tmp_path / "m" / "sécret plan.glb")
    trimarf("run", file, "--lake", lake, "--until=renders", *SMALL).succeeds()
    daemon = Daemon(lake)
    config = {"ops": {"remove_objects": {"config": {"objects": ["sécret plan"]}}}}
    assert daemon.definitions.resolve_job_def("remove").execute_in_process(config, daemon.instance).success
    assert not [path for path in files_of(lake) if b"cret plan" in path.read_bytes()]
    assert [run.is_success for run in daemon.instance.get_runs()] == [True] * 3
    assert daemon.instance.get_latest_materialization_event(dg.AssetKey("renders"))


def test_a_retry_asks_again_for_what_the_vlm_declined(lake):
    with Server(lambda request: completion(choice(""))) as server:
        Change(open_lake(lake), pairs=["vlm.model=test", f"vlm.base_url={server.url}"]).apply()
        work(lake, "candidate_captions")
        assert sql(lake, "SELECT count(*) FROM failures WHERE kind = 'declined'") == [(3,)]
        server.behave = like_vllm
        trimarf("run", "--lake", lake, "--retry=declined", "--until=candidate_captions").succeeds()
    assert sql(lake, "SELECT source_id FROM failures") == [("broken",)]


def test_a_file_that_could_not_be_read_for_a_moment_stays_pending(tmp_path, models, monkeypatch):
    catalog(lake := tmp_path / "lake", write_model(tmp_path / "m" / "a.glb"), settings=SMALL[1::2])
    with monkeypatch.context() as patch:
        fault = ReadFault("unreadable", "a.glb can't be read: Permission denied.")
        patch.setattr(MeshWorkers, "_outcome", lambda workers, future: fault)
        with pytest.raises(Postponed, match="out of reach"):
            work(lake, "renders")
    work(lake, "renders")
    assert sql(lake, "FROM failures") == [] and sql(lake, "SELECT count(*) > 0 FROM renders") == [(True,)]
