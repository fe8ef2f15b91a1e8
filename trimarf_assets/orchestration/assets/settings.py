"""The lake's settings as an input of the stages, so that Dagster knows what a change puts out of date.

Each stage reads its own partition of the asset, whose version changes only with the settings that shape it.
"""

import dagster as dg

from trimarf_assets.digest import digest
from trimarf_assets.engine.groups import grouping_recipe
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.lake.schemas import GROUPS
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.dagster_storage import VERSION_TAG, recorded_versions
from trimarf_assets.orchestration.deployment import Deployment

SETTINGS_ASSET = "stage_settings"


def settings_asset(deployment: Deployment) -> dg.AssetSpec:
    return dg.AssetSpec(
        deployment.key(SETTINGS_ASSET),
        description="The lake's settings, by the stage that they shape. The job `configure` changes them.",
        group_name=deployment.name("trimarf_settings"),
        partitions_def=dg.StaticPartitionsDefinition([*ALL_STAGES, GROUPS.name]),
    )


def on_settings(deployment: Deployment, stage: str) -> dg.AssetDep:
    mapping = dg.SpecificPartitionsPartitionMapping([stage])
    return dg.AssetDep(deployment.key(SETTINGS_ASSET), partition_mapping=mapping)


def observe_settings(instance: dg.DagsterInstance, deployment: Deployment, lake: Lake) -> None:
    """Tell Dagster of each stage whose settings are not those that it last heard of."""
    state, key = lake.state(), deployment.key(SETTINGS_ASSET)
    versions = {name: digest([r.digest for r in state.recipes if r.stage == name]) for name in ALL_STAGES}
    versions[GROUPS.name] = grouping_recipe(state.settings)
    recorded = recorded_versions(instance, key, dg.DagsterEventType.ASSET_OBSERVATION)
    for name, version in versions.items():
        if recorded.get(name) != version:
            instance.report_runless_asset_event(
                dg.AssetObservation(key, partition=name, tags={VERSION_TAG: version})
            )
