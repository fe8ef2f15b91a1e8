"""All of one lake's assets, jobs, schedules and sensors."""

import warnings

import dagster as dg

from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.assets.groups import group_assets
from trimarf_assets.orchestration.assets.objects import objects_asset
from trimarf_assets.orchestration.assets.perception import perception_assets
from trimarf_assets.orchestration.assets.settings import settings_asset
from trimarf_assets.orchestration.assets.sql_models import sql_model_assets
from trimarf_assets.orchestration.assets.stages import stage_asset
from trimarf_assets.orchestration.automation import automation
from trimarf_assets.orchestration.checks import stage_checks
from trimarf_assets.orchestration.deployment import Deployment, LakeResource
from trimarf_assets.orchestration.jobs import jobs


def definitions_of(
    lake: Lake, deployment: Deployment, executor: dg.ExecutorDefinition | None
) -> dg.Definitions:
    with warnings.catch_warnings(category=dg.PreviewWarning, action="ignore"):  # virtual assets
        views = sql_model_assets(deployment)
    own_jobs = jobs(deployment, executor)
    return dg.Definitions(
        assets=[
            objects_asset(deployment),
            settings_asset(deployment),
            *(stage_asset(stage, deployment) for stage in ALL_STAGES.values()),
            group_assets(deployment),
            views,
            *perception_assets(deployment),
        ],
        asset_checks=[stage_checks(deployment)],
        jobs=list(own_jobs.values()),
        resources={deployment.resource: LakeResource(location=str(lake))},
        **automation(deployment, own_jobs),
    )
