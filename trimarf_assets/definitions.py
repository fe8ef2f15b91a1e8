"""What Dagster loads. It imports no torch and touches no storage."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from trimarf_assets.assets import meshes, method
from trimarf_assets.assets.duplicates import duplicates_asset
from trimarf_assets.assets.objects import objects_asset
from trimarf_assets.assets.perception import perception_assets
from trimarf_assets.assets.sql_models import sql_model_assets
from trimarf_assets.lake.schemas import STAGES
from trimarf_assets.lake.store import Lake
from trimarf_assets.machine import own_process
from trimarf_assets.orchestration.automation import automation
from trimarf_assets.orchestration.deployment import Deployment, LakeResource
from trimarf_assets.orchestration.jobs import jobs
from trimarf_assets.orchestration.stage_asset import stage_asset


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
    return definitions_of(Lake(lake), Deployment(tuple(filter(None, prefix))), executor)


def definitions_of(
    lake: Lake, deployment: Deployment, executor: dg.ExecutorDefinition | None
) -> dg.Definitions:
    stages = vars(meshes) | vars(method)
    with warnings.catch_warnings(category=dg.PreviewWarning, action="ignore"):  # checks by partition
        assets = [stage_asset(stages[name], deployment) for name in STAGES]
    own_jobs = jobs(deployment, executor)
    return dg.Definitions(
        assets=[
            objects_asset(deployment),
            *assets,
            duplicates_asset(deployment),
            sql_model_assets(deployment),
            *perception_assets(deployment),
        ],
        jobs=list(own_jobs.values()),
        resources={deployment.resource: LakeResource(location=str(lake))},
        **automation(deployment, own_jobs),
    )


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
