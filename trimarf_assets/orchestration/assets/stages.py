"""Turns a stage into a partitioned Dagster asset."""

from typing import Any

import dagster as dg
from pydantic import Field

from trimarf_assets.engine.counts import stage_versions
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.engine.runner import Snapshot
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import literal
from trimarf_assets.lake.table import FLOAT, INT
from trimarf_assets.orchestration.assets.settings import on_settings
from trimarf_assets.orchestration.deployment import CPU_QUEUE, MODEL_QUEUE, Deployment
from trimarf_assets.orchestration.liveness import gives_way
from trimarf_assets.orchestration.overlap import run_stage
from trimarf_assets.orchestration.reporting import (
    NO_ROWS,
    column_schema,
    failures,
    log_failures,
    partition_metadata,
)
from trimarf_assets.stages import Stage

_USAGE = {
    "images": "images",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cost_usd": "cost",
}
"""By its name in Dagster, each column that counts the use of the VLM."""


class StageConfig(dg.Config):
    object_ids: list[str] | None = Field(None, description="Only these objects of the partition.")


def stage_asset(stage: Stage, deployment: Deployment) -> dg.AssetsDefinition:
    table, key = stage.table, deployment.key(stage.table.name)
    queue = CPU_QUEUE if stage.workers else MODEL_QUEUE

    @dg.asset(
        key=key,
        description=table.description,
        deps=[*map(deployment.key, table.reads), on_settings(deployment, table.name)],
        partitions_def=deployment.partitions,
        group_name=deployment.name("trimarf_perception" if stage.after_review else "trimarf"),
        kinds={"deltalake"},
        metadata=column_schema(table.columns),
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
            failed = failures(db, table.name)
            log_failures(context, failed)
            if "cost" in table.schema.names:
                facts |= _usage(snapshots[run_id], stage, run_id, batch, bool(report.computed))
            return dg.MaterializeResult(
                metadata=facts | partition_metadata(db, stage, failed),
                data_version=dg.DataVersion(next((v for *_, v in stage_versions(db, table.name)), NO_ROWS)),
            )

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


def _usage(snapshot: Snapshot, stage: Stage, run_id: str, batch: str, has_computed: bool) -> dict[str, Any]:
    """What this run took of the VLM. The cost is None where no price is known."""
    sums = ", ".join(
        f"if(count(*) = 0, 0, sum({column}))::{FLOAT if column == 'cost' else INT} AS {name}"
        for name, column in _USAGE.items()
    )
    own = f"run_id = {literal(run_id)} AND batch = {literal(batch)} AND {has_computed}"
    [used] = query.rows(snapshot.db, f"SELECT {sums} FROM raw.{stage.name} WHERE {own}")
    if has_computed and snapshot.settings.vlm.base_url:
        # A row counts its replies even if they came from the cache, or from a run that was killed.
        [paid] = query.rows(snapshot.db, f"SELECT {sums} FROM spending WHERE {own}")
        return {name: min({used[name], paid[name]} - {None}, default=None) for name in _USAGE}
    return used
