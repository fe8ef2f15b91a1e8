"""The catalog. Materialising it lists the sources and adds a partition for each new batch."""

import dagster as dg
from pydantic import Field

from trimarf_assets.digest import digest
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.counts import count_partitions
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.engine.retry import retry_with_blender
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import column_schema
from trimarf_assets.sources.catalog import update_catalog
from trimarf_assets.sources.spec import parse
from trimarf_assets.sources.survey import Survey

_SUMMARY = "SELECT count(*), bit_xor(md5_number_lower(concat(object_id, content_hash)))::VARCHAR FROM objects"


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
        metadata=column_schema(OBJECTS),
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def objects(context: dg.AssetExecutionContext, config: CatalogConfig) -> dg.MaterializeResult:
        with deployment.step(context) as lake:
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
        [(size, contents)] = query.connect(lake).execute(_SUMMARY).fetchall()
        context.instance.add_dynamic_partitions(str(deployment.partitions.name), list(counts))
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": size,
                "new_or_changed": written.objects,
                "partitions": len(counts),
            },
            data_version=dg.DataVersion(digest(contents)),
        )

    return objects
