"""Near-duplicates across the whole lake."""

import dagster as dg

from trimarf_assets.engine.duplicates import update_duplicates
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import DUPLICATES
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import column_schema


def duplicates_asset(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.asset(
        key=deployment.key(DUPLICATES.name),
        description=DUPLICATES.description,
        deps=[deployment.key(name) for name in DUPLICATES.reads],
        group_name=deployment.name("trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(DUPLICATES),
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def duplicates(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with deployment.step(context) as lake:
            upgrade(lake)
            version = despite_takedowns(lake, lambda: update_duplicates(lake))
        return dg.MaterializeResult(
            metadata={"dagster/row_count": query.count(query.connect(lake), DUPLICATES.name)},
            data_version=dg.DataVersion(version),
        )

    return duplicates
