"""What Dagster loads. It imports no torch and touches no storage."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from trimarf_assets.assets import meshes, method
from trimarf_assets.assets.duplicates import duplicates_asset
from trimarf_assets.assets.objects import objects_asset
from trimarf_assets.assets.sql_models import sql_model_assets
from trimarf_assets.lake.schemas import STAGES
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.deployment import Deployment, LakeResource
from trimarf_assets.orchestration.jobs import jobs
from trimarf_assets.orchestration.runner import Progress
from trimarf_assets.orchestration.stage_asset import stage_asset


def build_definitions(
    lake: str | Path,
    key_prefix: str | Sequence[str] = (),
    executor: dg.ExecutorDefinition | None = dg.in_process_executor,
    progress: Progress | None = None,
) -> dg.Definitions:
    """The assets and jobs of one lake, ready to merge into any deployment.

    `key_prefix` goes before the names of its assets, jobs, partitions and resource. `executor` runs its
    jobs; the default keeps the models loaded from one stage to the next. `progress` takes the place of
    the stages' progress lines in the log.
    """
    prefix = (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix)
    deployment = Deployment(tuple(filter(None, prefix)), progress)
    stages = vars(meshes) | vars(method)
    with warnings.catch_warnings(category=dg.PreviewWarning, action="ignore"):  # checks by partition
        assets = [stage_asset(stages[name], deployment) for name in STAGES]
    return dg.Definitions(
        assets=[
            objects_asset(deployment),
            *assets,
            duplicates_asset(deployment),
            sql_model_assets(deployment),
        ],
        jobs=jobs(deployment, executor),
        resources={deployment.resource: LakeResource(location=str(Lake(lake)))},
    )


@dg.definitions
def defs() -> dg.Definitions:
    """For `dagster dev` and `trimarf ui`: the lake that TRIMARF_LAKE names, or ./lake."""
    lake = build_definitions(os.environ.get("TRIMARF_LAKE", "lake"))
    return dg.Definitions.merge(lake, dg.Definitions(executor=dg.in_process_executor))
