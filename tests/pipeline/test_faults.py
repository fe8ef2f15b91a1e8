"""Killed, starved and racing writers lose and double nothing."""

import multiprocessing
import os
import random
import time

import pytest

from tests.lakes import sql, use_fake_models
from trimarf_assets.engine import writer
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.engine.runner import Runner
from trimarf_assets.lake import query, sql_models
from trimarf_assets.lake.faults import FAULTS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks, kills and limits processes")
CAPTIONS = "SELECT object_id, caption, status FROM captions ORDER BY 1"
AS_BEFORE = (
    " UNION ALL ".join(f"SELECT '{name}', count(*) FROM raw.{name}" for name in STAGES) + " ORDER BY 1"
)
MODEL_STAGES = list(STAGES)[list(STAGES).index("view_embeddings") :]


def bring_up_to_date(lake, only=None, started=None, most_bytes=None, stages=MODEL_STAGES):
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_fake_models(monkeypatch)
        monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
        [(batch,)] = query.connect(open_lake(lake)).execute("SELECT DISTINCT batch FROM objects").fetchall()
        if most_bytes:
            import resource

            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        for name in stages:
            try:
                report = lambda *progress: started and started.set()  # noqa: E731
                Runner(open_lake(lake), STAGES[name], batch, "test", report).run(only)
            except FAULTS:
                raise SystemExit(3) from None


@pytest.fixture
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "trimarf_assets.engine.runner",
            "trimarf_assets.agents.aggregation",
            "pandas",
            "tests.lakes",
        ]
    )
    return context


def outdate(lake, version):
    Change(open_lake(lake), pairs=[f"versions.{name}={version}" for name in MODEL_STAGES]).apply()


def assert_sound(lake):
    db = query.connect(open_lake(lake))
    assert [
        test.name for tests in sql_models.tests().values() for test in tests if query.rows(db, test.sql)
    ] == []


def test_kill_9_at_twenty_moments(lake, processes):
    before, dice = (sql(lake, CAPTIONS), sql(lake, AS_BEFORE)), random.Random(0)
    for round_ in range(20):
        if not sql(lake, "FROM pending"):
            outdate(lake, round_ + 2)
        process = processes.Process(target=bring_up_to_date, args=(lake, None, started := processes.Event()))
        process.start()
        assert started.wait(120)
        time.sleep(dice.uniform(0, 0.4))
        process.kill()
        process.join()
        assert sql(lake, AS_BEFORE) == before[1]
    assert_sound(lake)
    bring_up_to_date(lake)
    assert (sql(lake, CAPTIONS), sql(lake, AS_BEFORE)) == before


def test_a_disk_that_takes_no_more_fails_the_run_and_marks_nothing(lake, processes):
    before = sql(lake, CAPTIONS)
    outdate(lake, 2)
    process = processes.Process(target=bring_up_to_date, args=(lake, None, None, 1000))
    process.start()
    process.join()
    assert process.exitcode == 3
    assert sql(lake, CAPTIONS) == before and sql(lake, "SELECT count(*) FROM failures") == [(1,)]
    bring_up_to_date(lake)
    assert sql(lake, CAPTIONS) == before and sql(lake, "FROM pending") == []


def test_eight_writers_on_one_partition(lake, processes):
    before = sql(lake, CAPTIONS), sql(lake, AS_BEFORE)
    outdate(lake, 2)
    shares = [None, None, *([object_id] for object_id, *_ in before[0] * 2)]
    stages = MODEL_STAGES[: MODEL_STAGES.index("candidate_captions") + 1]
    racers = [
        processes.Process(target=bring_up_to_date, args=(lake, only), kwargs={"stages": stages})
        for only in shares
    ]
    for process in racers:
        process.start()
    for process in racers:
        process.join()
    assert [process.exitcode for process in racers] == [0] * 8
    assert sql(lake, "FROM pending WHERE stage = 'candidate_captions'") == []
    assert (sql(lake, CAPTIONS), sql(lake, AS_BEFORE)) == before
