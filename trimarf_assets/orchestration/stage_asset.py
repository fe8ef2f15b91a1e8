"""Turns a stage into a partitioned Dagster asset."""

import dagster as dg
from pydantic import Field

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import MESH_STAGES, STAGES
from trimarf_assets.orchestration.deployment import CPU_QUEUE, MODEL_QUEUE, Deployment, plain_failures
from trimarf_assets.orchestration.reporting import CHECKS, column_schema, partition_result
from trimarf_assets.orchestration.runner import Reading, Runner
from trimarf_assets.orchestration.stage import Stage


class StageConfig(dg.Config):
    object_ids: list[str] | None = Field(None, description="Only these objects of the partition.")


def stage_asset(stage: Stage, deployment: Deployment) -> dg.AssetsDefinition:
    table, key = stage.table, deployment.key(stage.table.name)

    queue = CPU_QUEUE if table in MESH_STAGES else MODEL_QUEUE

    @dg.asset(
        key=key,
        description=table.description,
        deps=[deployment.key(name) for name in table.reads],
        partitions_def=deployment.partitions,
        group_name=deployment.name("trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(table),
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=deployment.partitions)
            for name, text in CHECKS.items()
        ],
        op_tags=queue | {"dagster/priority": -list(STAGES).index(table.name)},  # in the order of the method
        required_resource_keys={deployment.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: StageConfig) -> dg.MaterializeResult:
        def log(name: str, done: int, total: int) -> None:
            context.log.info(f"{done} of {total} objects")

        lake, batch, run_id = deployment.lake(context), context.partition_key, context.run.run_id
        readings = {} if deployment.readings is None else deployment.readings
        with plain_failures():
            runner = Runner(
                lake, stage, batch, run_id, deployment.progress or log, readings.pop(run_id, None)
            )
            outcome = runner.run(config.object_ids)
            readings.clear()
            db = readings.setdefault(run_id, Reading.of(lake, batch)).db
            if outcome.waiting and not outcome.computed and not query.count(db, table.name):
                raise TrimarfError(f"Materialise the assets upstream of {table.name} for {batch} first.")
            facts = {
                "computed": outcome.computed,
                "shared_with_copies": outcome.shared,
                "compute_seconds": round(outcome.seconds, 3),
            }
            return partition_result(db, stage, key, facts)

    return asset
