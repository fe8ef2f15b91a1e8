"""Turns a stage into a partitioned Dagster asset."""

import dagster as dg
from pydantic import Field

from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.engine.runner import Snapshot
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.orchestration.deployment import CPU_QUEUE, MODEL_QUEUE, Deployment
from trimarf_assets.orchestration.liveness import gives_way
from trimarf_assets.orchestration.overlap import run_stage
from trimarf_assets.orchestration.reporting import CHECKS, column_schema, partition_result
from trimarf_assets.stages import Stage


class StageConfig(dg.Config):
    object_ids: list[str] | None = Field(None, description="Only these objects of the partition.")


def stage_asset(stage: Stage, deployment: Deployment) -> dg.AssetsDefinition:
    table, key = stage.table, deployment.key(stage.table.name)
    queue = CPU_QUEUE if stage.workers else MODEL_QUEUE

    @dg.asset(
        key=key,
        description=table.description,
        deps=[deployment.key(name) for name in table.reads],
        partitions_def=deployment.partitions,
        group_name=deployment.name("trimarf_perception" if stage.after_review else "trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(table),
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=text, partitions_def=deployment.partitions)
            for name, text in CHECKS.items()
        ],
        op_tags=queue
        | {"dagster/priority": -list(ALL_STAGES).index(table.name)},  # in the order of the method
        required_resource_keys={deployment.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: StageConfig) -> dg.MaterializeResult:
        def log(name: str, done: int, total: int) -> None:
            context.log.info(f"{name}: {done} of {total} objects")

        def measure() -> dg.MaterializeResult:
            snapshots.clear()
            db = snapshots.setdefault(run_id, snapshot.renewed(lake, batch)).db
            if report.waiting and not report.computed and not query.count(db, table.name):
                raise TrimarfError(f"Materialise the assets upstream of {table.name} for {batch} first.")
            facts = {
                "computed": report.computed,
                "shared_with_copies": report.shared,
                "compute_seconds": round(report.seconds, 3),
            }
            return partition_result(db, stage, key, facts)

        batch, run_id, only = context.partition_key, context.run.run_id, config.object_ids
        snapshots = {} if deployment.snapshots is None else deployment.snapshots
        with deployment.step(context) as lake:
            if why := gives_way(context.instance, context.run):
                context.log.info(why)
                only = []
            progress = deployment.progress or log
            snapshot = snapshots.pop(run_id, None) or Snapshot.of(lake, batch)
            report = run_stage(context, deployment, lake, stage, only, progress, snapshot)
            return despite_takedowns(lake, measure)

    return asset
