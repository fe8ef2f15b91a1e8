"""Steps that share a process overlap: the run's first starts all its stages, and each reports its own."""

from collections.abc import Collection
from typing import cast

import dagster as dg

from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.engine.runner import Report, Runner, Snapshot
from trimarf_assets.engine.waves import Waves
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.progress import Progress
from trimarf_assets.stages import Stage


def run_stage(
    context: dg.AssetExecutionContext,
    deployment: Deployment,
    lake: Lake,
    stage: Stage,
    only: Collection[str] | None,
    progress: Progress,
    snapshot: Snapshot,
) -> Report:
    batch, run_id, runs = context.partition_key, context.run.run_id, deployment.waves
    earlier = Report(0, 0, 0)
    if runs is not None and stage.name in STAGES:
        if run_id not in runs:
            runs.clear()
            runs[run_id] = waves = Waves(lake, _stages_alike(context, deployment), batch, run_id)
            if waves.run(snapshot, only, progress):
                snapshot = snapshot.renewed(lake, batch)
        earlier = runs[run_id].report(stage.name)
    return earlier + Runner(lake, stage, batch, run_id, progress, snapshot).run(only)


def _stages_alike(context: dg.AssetExecutionContext, deployment: Deployment) -> list[Stage]:
    """Those that the run is to execute, with the same config as this step."""
    run, own = context.run, context.op_execution_context.op.name
    steps = run.step_keys_to_execute or context.job_def.graph.node_names()
    configs = cast(dict, run.run_config.get("ops") or {})
    ops = {deployment.key(name).to_python_identifier(): stage for name, stage in STAGES.items()}
    return [stage for op, stage in ops.items() if op in steps and configs.get(op) == configs.get(own)]
