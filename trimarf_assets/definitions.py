"""What Dagster loads. It imports no torch and touches no storage."""

import os
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.machine import own_process
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.orchestration.lake_definitions import definitions_of


def build_definitions(
    lake: str | Path,
    key_prefix: str | Sequence[str] = (),
    executor: dg.ExecutorDefinition | None = dg.in_process_executor,
) -> dg.Definitions:
    """The assets, jobs, schedules and sensor of one lake, ready to merge into any deployment.

    `key_prefix` goes before all their names. `executor` runs the jobs; the default keeps the models loaded
    from one stage to the next.
    """
    prefix = (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix)
    deployment = Deployment(
        tuple(filter(None, prefix)), waves={} if executor is dg.in_process_executor else None
    )
    return definitions_of(open_lake(lake), deployment, executor)


@dg.definitions
def defs() -> dg.Definitions:
    """For `dagster dev`: the lake in TRIMARF_LAKE, or ./lake, on Celery if TRIMARF_BROKER is set."""
    own_process()
    executor = dg.in_process_executor
    if os.environ.get("TRIMARF_BROKER"):
        from dagster_celery import celery_executor

        broker = {"env": "TRIMARF_BROKER"}  # by name, as it holds a password
        executor = celery_executor.configured({"broker": broker, "backend": broker}, name="celery")
    lake = build_definitions(os.environ.get("TRIMARF_LAKE", "lake"), executor=executor)
    return dg.Definitions.merge(lake, dg.Definitions(executor=executor))
