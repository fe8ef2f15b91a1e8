"""The optional assets that lead from accepted captions to an adapter for point clouds."""

import json
from collections.abc import Callable

import dagster as dg

from trimarf_assets.lake import query
from trimarf_assets.lake.perception_tables import ADAPTERS, INSTRUCTIONS
from trimarf_assets.lake.table import Table
from trimarf_assets.orchestration.deployment import CPU_QUEUE, MODEL_QUEUE, Deployment, plain_failures
from trimarf_assets.orchestration.reporting import column_schema

_CURVE_POINTS = 10
_LOGGED_STEPS = 10


def perception_assets(deployment: Deployment) -> list[dg.AssetsDefinition]:
    def asset(table: Table, queue: dict[str, str]) -> Callable[[Callable], dg.AssetsDefinition]:
        return dg.asset(
            key=deployment.key(table.name),
            description=table.description,
            deps=[deployment.key(name) for name in table.reads],
            group_name=deployment.name("trimarf_perception"),
            kinds={"deltalake"},
            metadata=column_schema(table.columns),
            op_tags=queue,
            required_resource_keys={deployment.resource},
        )

    @asset(INSTRUCTIONS, CPU_QUEUE)
    def instructions(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        from trimarf_assets.perception.data import update_instructions

        lake = deployment.lake(context)
        with plain_failures():
            version = update_instructions(lake)
            sql = "SELECT split || '_' || task, count(*) FROM instructions GROUP BY ALL ORDER BY ALL"
            counts = dict(query.connect(lake).execute(sql).fetchall())
        return dg.MaterializeResult(
            metadata={"dagster/row_count": sum(counts.values()), **counts},
            data_version=dg.DataVersion(version),
        )

    @asset(ADAPTERS, MODEL_QUEUE)
    def adapters(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        from trimarf_assets.perception.upkeep import update_adapter

        def log(name: str, done: int, total: int) -> None:
            if done % _LOGGED_STEPS == 0:
                context.log.info(f"{name}: {done} of {total}")

        with plain_failures():
            row = update_adapter(deployment.lake(context), deployment.progress or log)
        metadata = {name: row[name] for name in ("vlm", "objects", "examples", "seconds")}
        metadata |= {"data_versions": json.loads(row["data_versions"]), "loss": _curve(row["losses"])}
        return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(row["adapter_id"]))

    return [instructions, adapters]


def _curve(losses: list[float]) -> dg.MetadataValue:
    size = -(-len(losses) // _CURVE_POINTS)
    spans = {start: losses[start : start + size] for start in range(0, len(losses), size)}
    lines = [f"| {n + 1} to {n + len(span)} | {sum(span) / len(span):.3f} |" for n, span in spans.items()]
    return dg.MetadataValue.md("\n".join(["| Steps | Mean loss |", "|---|---|", *lines]))
