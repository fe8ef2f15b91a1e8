"""Taking an object's pictures and captions out of Dagster's history."""

from collections.abc import Collection

import dagster as dg

from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.orchestration.reporting import PREVIEWED_KEY


def forget_previews(
    instance: dg.DagsterInstance,
    deployment: Deployment,
    object_ids: Collection[str],
    batches: Collection[str],
) -> None:
    """Dagster's history holds thumbnails and captions. Only whole runs can be deleted from it."""
    runs = set()
    for name in (*ALL_STAGES, "captions"):
        key, cursor, shown = deployment.key(name), None, set()
        only = dg.AssetRecordsFilter(
            key, asset_partitions=sorted(batches) or None if name in ALL_STAGES else None
        )
        while (page := instance.fetch_materializations(only, limit=200, cursor=cursor)).records:
            cursor = page.cursor
            for record in page.records:
                ids = record.asset_materialization and record.asset_materialization.metadata.get(
                    PREVIEWED_KEY
                )
                if ids and set(str(ids.value).split()) & set(object_ids):
                    runs.add(record.run_id)
                    shown.add(record.partition_key)
        for batch in shown:  # Dagster keeps a second copy of each asset's latest one
            instance.report_runless_asset_event(
                dg.AssetMaterialization(key, "An object was removed.", partition=batch)
            )
    for run_id in runs:
        instance.delete_run(run_id)
