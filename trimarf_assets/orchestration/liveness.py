"""Which run has a partition, and telling when that run has died.

Dagster can't tell that of a process on this machine or of a Celery worker.
"""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg

BEAT_SECONDS = 5
SILENT_SECONDS = 60
"""A step that has given no sign for this long is dead."""
IDLE_SECONDS = 15 * 60
"""So is a run with no step at work, once no other run has stirred for this long either."""
MAX_RUNTIME_TAG, PARTITION_TAG = "dagster/max_runtime", "dagster/partition"
WORK_TAG = "trimarf/work"
"""On the runs that the schedule and the sensor launch: the lake's partition, `objects` or `duplicates`."""

LAUNCHED = [dg.DagsterRunStatus[name] for name in ("STARTING", "STARTED", "CANCELING")]
ACTIVE = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *LAUNCHED]


@contextmanager
def beating(context: Any) -> Iterator[None]:
    """Keep noting the time in Dagster's database while a step works."""
    instance, step = context.instance, context.op_execution_context.op.name
    task = sys.modules["celery"].current_task if "celery" in sys.modules else None
    key, task_id, done = _key(context.run.run_id, step), task.request.id if task else None, threading.Event()

    def beat() -> None:
        with suppress(Exception):  # if the database is away, the watcher can't read it either
            instance.daemon_cursor_storage.set_cursor_values({key: json.dumps([time.time(), task_id])})

    def keep_beating() -> None:
        while not done.wait(BEAT_SECONDS):
            beat()

    if not instance.is_ephemeral:
        beat()
        threading.Thread(target=keep_beating, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def gives_way(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str | None:
    """Why a step of a run that nobody asked for should leave its partition alone, if it should.

    The schedule and the sensor may ask for one partition in the same moment. The earlier run gets it.
    """
    if WORK_TAG not in run.tags or PARTITION_TAG not in run.tags:
        return None
    same = dg.RunsFilter(statuses=ACTIVE, tags={PARTITION_TAG: run.tags[PARTITION_TAG]})
    rivals = [r.dagster_run for r in instance.get_run_records(same, order_by="id", ascending=True)]
    rivals = [rival for rival in rivals if rival.job_name == run.job_name]
    if run.run_id not in (rival.run_id for rival in rivals):
        return "This run was ended while the step waited for a worker."
    return None if rivals[0].run_id == run.run_id else f"Run {rivals[0].run_id} has this partition."


def end_dead_runs(instance: dg.DagsterInstance, jobs: Sequence[str | None] = (None,)) -> None:
    """Fail the runs, of some jobs or of all, that are dead or have passed their time limit."""
    if not (suspects := _suspects(instance, jobs)):
        return
    time.sleep(2 * BEAT_SECONDS)  # a machine that has just woken, or whose clock is behind, beats again
    for run_id, (why, beats) in _suspects(instance, jobs).items():
        if suspects.get(run_id) == (why, beats) and (run := instance.get_run_by_id(run_id)):
            with suppress(Exception):  # what launched it may be gone too
                instance.run_launcher.terminate(run_id)
            instance.report_run_failed(run, f"{why} The next run goes on from the last commit.")
            for _, task_id in beats:
                _give_up_on(task_id)


@contextmanager
def watching_runs(home: Path, every: float = SILENT_SECONDS / 2) -> Iterator[None]:
    """Keep ending the dead runs of the instance in a folder, whether or not any schedule is on."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(every):
            try:
                with dg.DagsterInstance.from_config(str(home)) as instance:
                    end_dead_runs(instance)
            except Exception as error:  # the database may be back by the next round
                logging.getLogger(__name__).warning("Can't look for dead runs: %s", type(error).__name__)

    threading.Thread(target=watch, name="dead runs", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _suspects(instance: dg.DagsterInstance, jobs: Sequence[str | None]) -> dict[str, tuple[str, list]]:
    """By run: why, and the last beats of its steps that are silent."""
    records = [
        r for job in jobs for r in instance.get_run_records(dg.RunsFilter(job_name=job, statuses=LAUNCHED))
    ]
    found: dict[str, tuple[str, list]] = {}
    now, idle, stirred = time.time(), [], [0.0]
    for record in records:
        run = record.dagster_run
        steps = instance.get_run_step_stats(run.run_id)
        at_work = {_key(run.run_id, s.step_key) for s in steps if s.start_time and not s.end_time}
        beats = [json.loads(b) for b in instance.daemon_cursor_storage.get_cursor_values(at_work).values()]
        if silent := sorted((beat for beat in beats if now - beat[0] > SILENT_SECONDS), key=str):
            found[run.run_id] = "Its process or its worker has died.", silent
        elif now - (record.start_time or now) > float(run.tags.get(MAX_RUNTIME_TAG, "inf")):
            found[run.run_id] = "It has passed backfill.max_hours.", []
        elif at_work:
            stirred.append(now)
        else:
            idle.append(run.run_id)
            stirred += [step.end_time or 0 for step in steps]
    if idle:
        [latest] = instance.get_run_records(limit=1, order_by="update_timestamp")
        if now - max(*stirred, latest.update_timestamp.timestamp()) > IDLE_SECONDS:
            found |= {run_id: ("No process or worker takes up its next step.", []) for run_id in idle}
    return found


def _give_up_on(task_id: str | None) -> None:
    """Or the process that leads the run would wait for that task's result for ever."""
    if task_id and (broker := os.environ.get("TRIMARF_BROKER")):
        from celery import Celery

        with Celery(broker=broker, backend=broker, set_as_current=False) as app:
            app.backend.mark_as_revoked(task_id, "Its worker has died.")


def _key(run_id: str, step: str) -> str:
    return f"trimarf/alive/{run_id}/{step}"
