"""The Dagster instance that a lake holds, shared by the CLI and the UI."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml
from filelock import FileLock, Timeout

from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.dagster_storage import NO_CAPTURE, OpenEventLog
from trimarf_assets.shipped import RESOURCES
from trimarf_assets.text import read_text

_PROCESS_TAG = "trimarf/process"


def home(lake: Lake) -> Path:
    return lake.path / "dagster"


@contextmanager
def lake_instance(lake: Lake) -> Iterator[tuple[dg.DagsterInstance, dict[str, str]]]:
    """The instance, and the tags by which a later process can tell that this one's runs were killed."""
    if lake.settings_if_any() is None:
        lake.claim_folder()
    processes = home(lake) / "processes"
    processes.mkdir(parents=True, exist_ok=True)
    if not (config := home(lake) / "dagster.yaml").exists():
        config.write_bytes((RESOURCES / "deployment" / "dagster.yaml").read_bytes())
    with FileLock(home(lake) / "opening.lock"):  # two processes can't both create its databases
        overrides = NO_CAPTURE | _event_log(config)
        instance = dg.DagsterInstance.local_temp(str(home(lake)), overrides)  # given a folder, it keeps it
        _fail_killed_runs(instance, processes)
    process = uuid.uuid4().hex
    try:
        with instance, FileLock(processes / process):
            yield instance, {_PROCESS_TAG: process}
    finally:
        (processes / process).unlink(missing_ok=True)


def _event_log(config: Path) -> dict:
    """The quicker one, where Dagster's default would lie, unless the user has chosen another storage."""
    if {"storage", "event_log_storage"} & set(yaml.safe_load(read_text(config)) or ()):
        return {}
    named = {"module": OpenEventLog.__module__, "class": OpenEventLog.__name__}
    return {"event_log_storage": named | {"config": {"base_dir": str(config.parent / "history" / "runs")}}}


def _fail_killed_runs(instance: dg.DagsterInstance, processes: Path) -> None:
    """They would show as running for ever, and take up room in the run queue."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        if _PROCESS_TAG in run.tags:
            lock = processes / Path(run.tags[_PROCESS_TAG]).name
            try:
                with FileLock(lock, blocking=False):
                    instance.report_run_failed(run, "Its process was killed. The next run goes on from here.")
            except Timeout:
                continue
            lock.unlink(missing_ok=True)
