"""Launches the lake's Dagster jobs in this process, in the instance that the UI shows."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

import dagster as dg

from trimarf_assets import errors
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.planner import Work
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.assets.settings import observe_settings
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.orchestration.instance import lake_instance
from trimarf_assets.orchestration.jobs import only_these
from trimarf_assets.orchestration.lake_definitions import definitions_of
from trimarf_assets.progress import Progress
from trimarf_assets.sources.catalog import Difference

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Launcher:
    def __init__(
        self, lake: Lake, progress: Progress, surveyed: Difference | None, keeps_history: bool
    ) -> None:
        self._lake, self._keeps_history = lake, keeps_history
        self._deployment = Deployment(progress=progress, surveyed=surveyed, snapshots={}, waves={})
        self._definitions = definitions_of(lake, self._deployment, dg.in_process_executor)
        self._stack = ExitStack()
        self.run_ids: list[str] = []

    def catalog(self, sources: Sequence[str], limit: int | None) -> None:
        self._launch("catalog", {"objects": {"config": {"sources": list(sources), "limit": limit}}})

    def work(self, work: Work) -> None:
        name = str(self._deployment.partitions.name)
        if not self._instance.has_dynamic_partition(name, work.batch):  # another instance catalogued it
            self._instance.add_dynamic_partitions(name, query.partitions(self._lake))
        stages = [ALL_STAGES[stage] for stage in work.stages]
        self._launch(
            "describe" if stages[0].after_review else "caption",
            only_these(work, self._deployment),
            partition_key=work.batch,
            asset_selection=[dg.AssetKey(stage) for stage in work.stages],
        )

    def publish(self) -> None:
        self._launch("publish", {})

    def train(self, assets: Sequence[str]) -> None:
        self._launch("train", {}, asset_selection=[dg.AssetKey(name) for name in assets])

    def _launch(self, job: str, ops: dict[str, Any], **selection: Any) -> None:
        observe_settings(self._instance, self._deployment, self._lake)
        result = self._definitions.resolve_job_def(job).execute_in_process(
            run_config=_QUIET | {"ops": ops},
            instance=self._instance,
            tags=self._tags,
            raise_on_error=False,
            **selection,
        )
        self.run_ids.append(result.run_id)
        if not result.success:
            raise next(map(_fault, result.get_step_failure_events()), KeyboardInterrupt())

    def __enter__(self) -> Self:
        if self._keeps_history:
            self._instance, self._tags = self._stack.enter_context(lake_instance(self._lake))
        else:
            self._instance, self._tags = self._stack.enter_context(dg.DagsterInstance.ephemeral()), {}
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()


def _fault(event: dg.DagsterEvent) -> BaseException:
    """What a failed step raised."""
    stated, error = event.step_failure_data.user_failure_data, event.step_failure_data.error
    if stated and (kind := stated.metadata.get("fault")):
        fault = getattr(errors, str(kind.value), errors.TrimarfError)(stated.description)
        if isinstance(fault, errors.Postponed):
            fault.stage = event.step_key
        return fault
    if error is None or any(
        "Interrupt" in (e.cls_name or "") for e in (error, error.cause, error.context) if e
    ):
        return KeyboardInterrupt()
    fault = errors.TrimarfError(f"{event.step_key} failed. What it had finished is kept.")
    fault.add_note(error.to_string())  # a bug of ours, so its traceback is wanted
    return fault
