"""The schedule's backfill on Celery, Postgres and S3. The test only stands in for Dagster's daemon."""

import json
import shutil
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import dagster as dg
import psutil
import pytest

from tests.daemon import Daemon
from tests.endpoint_server import Server, like_vllm
from tests.lakes import COLORS, ROOT, SMALL, catalog, model_bytes, sql
from trimarf_assets.cli import cluster
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.removal import Removal
from trimarf_assets.orchestration import automation, liveness, services
from trimarf_assets.orchestration.previews import forget_objects
from trimarf_assets.sources import catalog as placing

pytestmark = pytest.mark.cluster
LAKE = "s3://test/cluster"
SECONDS = 900


class Cluster(Daemon):
    def __init__(self, stack, monkeypatch):
        stack.callback(lambda: shutil.rmtree(services._database_home(file.parent)))
        environment, file = stack.enter_context(services.services(open_lake(LAKE)))
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        super().__init__(LAKE, stack.enter_context(dg.DagsterInstance.get()))
        self._stack, self._leaders, self._deadline = stack, [], time.monotonic() + SECONDS
        self.start_worker("cpu")

    def start_worker(self, queue):
        command = cluster._worker(cluster.Queue(queue))
        command[command.index("--app") + 1] = "tests.celery_worker:app"
        worker = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
        self._stack.callback(kill, worker)
        return worker

    def until(self, holds):
        """Let the schedule launch what it will."""
        while not holds():
            assert time.monotonic() < self._deadline
            for request in self.tick("backfill").values():
                self._launch(request)
            time.sleep(4)

    def is_idle(self):
        return not any(leader.is_alive() for leader in self._leaders) and not self.tick("backfill")

    def _launch(self, request):
        job = dg.build_reconstructable_job(
            "tests.celery_worker", "update_job", reconstructor_working_directory=str(ROOT)
        )
        options = {
            "run_config": request.run_config,
            "tags": request.tags,
            "asset_selection": request.asset_selection,
        }
        before = self.instance.get_runs_count()
        self._leaders.append(
            threading.Thread(target=dg.execute_job, args=(job, self.instance), kwargs=options, daemon=True)
        )
        self._leaders[-1].start()
        while self.instance.get_runs_count() == before and self._leaders[-1].is_alive():
            time.sleep(0.1)


def kill(worker):
    with suppress(psutil.NoSuchProcess):
        for process in (*worker.children(recursive=True), worker):
            process.kill()
    worker.wait()


def test_a_backfill_outlives_a_killed_worker_a_takedown_and_a_spent_budget(s3, models, monkeypatch):
    monkeypatch.setattr(placing, "BATCH_SIZE", 2)
    monkeypatch.setattr(automation, "_FIRST_PAUSE", 0)
    monkeypatch.setattr(liveness, "SILENT_SECONDS", 3 * liveness.BEAT_SECONDS)
    for number, color in enumerate([*COLORS, "red"]):
        s3.put_object(Bucket="test", Key=f"shop/{number}.glb", Body=model_bytes(color, stretch=number + 1))
    held, released, budget = threading.Event(), threading.Event(), 3

    def answer(request):
        if len(server.seen) == 2:
            held.set()
            released.wait(SECONDS)
        return like_vllm(request, cost=1)

    with Server(answer) as server, ExitStack() as stack:
        remote = ["vlm.model=test", f"vlm.base_url={server.url}", "vlm.concurrency=1", f"vlm.budget={budget}"]
        catalog(LAKE, "s3://test/shop", settings=[*SMALL[1::2], *remote, "backfill.in_flight=2"])
        stack.callback(released.set)
        backfill = Cluster(stack, monkeypatch)
        doomed = backfill.start_worker("model")
        backfill.until(held.is_set)
        kill(doomed)
        released.set()
        backfill.start_worker("model")

        [(taken_down,)] = sql(LAKE, "SELECT object_id FROM objects WHERE source_id = '2'")
        Removal(open_lake(LAKE), ["2"]).apply(lambda *names: forget_objects(backfill.instance, *names))
        backfill.until(backfill.is_idle)
        [(spent,)] = sql(LAKE, "SELECT sum(cost) FROM spending")
        assert 0 < spent <= budget and sql(LAKE, "FROM pending")

        Change(open_lake(LAKE), pairs=["vlm.budget=1000"]).apply()
        backfill.until(backfill.is_idle)
        events = [
            e.to_json()
            for run in backfill.instance.get_runs()
            for e in backfill.instance.all_logs(run.run_id)
        ]

    assert sql(LAKE, "SELECT source_id FROM captions ORDER BY 1") == [(name,) for name in "0134"]
    assert sql(LAKE, "SELECT count(*), count(DISTINCT batch) FROM objects") == [(4, 3)]
    assert sql(LAKE, "FROM pending") == sql(LAKE, "FROM failures") == []
    asked = Counter(json.dumps(seen.request, sort_keys=True) for seen in server.seen)
    assert asked.total() - len(asked) <= 1, "only the request in flight at the kill may be paid for twice"
    assert any("its worker has died" in event for event in events)
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="test", Prefix="cluster/replies")["Contents"]]
    assert taken_down not in str(keys)
