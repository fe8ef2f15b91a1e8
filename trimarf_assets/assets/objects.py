"""The catalog. Materialising it lists the sources and adds a partition for each new batch."""

import dagster as dg
from pydantic import Field

from trimarf_assets.lake import query
from trimarf_assets.lake.recipe import digest
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.orchestration.configure import Change
from trimarf_assets.orchestration.deployment import Deployment, plain_failures
from trimarf_assets.orchestration.reporting import column_schema
from trimarf_assets.sources.catalog import retry_with_blender, update_catalog
from trimarf_assets.sources.registry import existing_path


class CatalogConfig(dg.Config):
    sources: list[str] = Field(
        [], description="Folders or files to add. Empty refreshes those already added."
    )
    limit: int | None = Field(None, ge=1, description="Only the first so many models.")


def objects_asset(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.asset(
        key=deployment.key(OBJECTS.name),
        description=f"{OBJECTS.description} To add a folder, open the launchpad and list it under `sources`.",
        group_name=deployment.name("trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(OBJECTS),
        required_resource_keys={deployment.resource},
    )
    def objects(context: dg.AssetExecutionContext, config: CatalogConfig) -> dg.MaterializeResult:
        lake = deployment.lake(context)
        with plain_failures():
            paths = [existing_path(source) for source in config.sources]
            Change(lake).apply()
            changed = update_catalog(lake, paths, config.limit)
            retry_with_blender(lake)
        [summary] = query.rows(
            query.connect(lake),
            "SELECT count(*) AS objects, list(DISTINCT batch ORDER BY batch) AS batches, "
            "bit_xor(md5_number_lower(concat(object_id, content_hash)))::VARCHAR AS contents FROM objects",
        )
        context.instance.add_dynamic_partitions(str(deployment.partitions.name), summary["batches"])
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": summary["objects"],
                "new_or_changed": changed,
                "partitions": len(summary["batches"]),
            },
            data_version=dg.DataVersion(digest(summary["contents"])),
        )

    return objects
