"""Groups, splits and duplicates across the whole lake."""

from collections.abc import Iterator

import dagster as dg

from trimarf_assets.engine.groups import update_groups
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.orchestration.assets.settings import on_settings
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import column_schema


def group_assets(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=deployment.name("grouping"),
        specs=[
            dg.AssetSpec(
                deployment.key(table.name),
                description=table.description,
                deps=[*map(deployment.key, table.reads), on_settings(deployment, GROUPS.name)],
                group_name=deployment.name("trimarf"),
                kinds={"deltalake"},
                metadata=column_schema(table.columns),
            )
            for table in (GROUPS, DUPLICATES)
        ],
        can_subset=True,
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def grouping(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        """Asking for either table makes both, so that they never disagree."""
        with deployment.step(context) as lake:
            upgrade(lake)
            version = despite_takedowns(lake, lambda: update_groups(lake))
        for name in (GROUPS.name, DUPLICATES.name):
            if deployment.key(name) in context.selected_asset_keys:
                yield dg.MaterializeResult(
                    asset_key=deployment.key(name),
                    metadata={"dagster/row_count": query.count(query.connect(lake), name)},
                    data_version=dg.DataVersion(version),
                )

    return grouping
