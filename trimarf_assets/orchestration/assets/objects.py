"""The catalog. Materialising it lists the sources and adds a partition for each new batch."""

from collections.abc import Mapping
from typing import Any

import dagster as dg
from pydantic import Field

from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.counts import Partition, count_partitions
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.engine.retry import retry_with_blender
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.assets.settings import observe_settings
from trimarf_assets.orchestration.dagster_storage import VERSION_TAG
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import (
    ROWS,
    column_schema,
    failure_list,
    log_failures,
    some_failures,
)
from trimarf_assets.sources.catalog import update_catalog
from trimarf_assets.sources.spec import parse
from trimarf_assets.sources.survey import Survey


class CatalogConfig(dg.Config):
    sources: list[str] = Field([], description="As for `trimarf run`. Empty refreshes those already added.")
    limit: int | None = Field(None, ge=1, description="Only the first so many models.")
    kinds: list[str] = Field([], description="Refresh only the sources of these kinds, such as folder or s3.")


def objects_asset(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.asset(
        key=deployment.key(OBJECTS.name),
        description=f"{OBJECTS.description} To add a folder, open the launchpad and list it under `sources`.",
        group_name=deployment.name("trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(OBJECTS.columns),
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def objects(context: dg.AssetExecutionContext, config: CatalogConfig) -> dg.MaterializeResult:
        with deployment.step(context, makes_lake=True) as lake:
            specs = [parse(source) for source in config.sources]
            Change(lake).apply()
            at_hand = [deployment.surveyed]

            def survey() -> Survey:
                return Survey(lake, lake.state(), specs, config.limit, config.kinds)

            written = despite_takedowns(
                lake, lambda: update_catalog(survey, at_hand.pop() if at_hand else None)
            )
            retry_with_blender(lake, counts := count_partitions(lake))
        for remark in (*written.survey.notes, *written.survey.faults):
            context.log.warning(remark)
        context.instance.add_dynamic_partitions(str(deployment.partitions.name), list(counts))
        observe_settings(context.instance, deployment, lake)
        failed = some_failures(lake, counts, OBJECTS.name)
        log_failures(context, failed)
        # Only what is new or changed puts the stages out of date. A takedown does not.
        last = (
            None if written.objects else context.instance.get_latest_materialization_event(context.asset_key)
        )
        return dg.MaterializeResult(
            metadata=catalog_metadata(lake, counts, failed) | {"new_or_changed": written.objects},
            data_version=dg.DataVersion(((last and last.tags) or {}).get(VERSION_TAG, context.run.run_id)),
        )

    return objects


def catalog_metadata(lake: Lake, counts: Mapping[str, Partition], failed: list[dict]) -> dict[str, Any]:
    return {
        ROWS: query.count(query.connect(lake), OBJECTS.name),
        "partitions": len(counts),
        "failed": sum(count.failed(OBJECTS.name) for count in counts.values()),
        **failure_list(failed),
    }
