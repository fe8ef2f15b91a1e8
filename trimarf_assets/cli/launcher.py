"""Launches the lake's Dagster jobs in this process, in the instance that the UI shows."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import dagster as dg

from trimarf_assets import errors
from trimarf_assets.cli.output import say
from trimarf_assets.definitions import build_definitions
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.orchestration.instance import lake_instance
from trimarf_assets.orchestration.runner import Progress

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Launcher:
    def __init__(self, lake: Lake, progress: Progress) -> None:
        self._lake = lake
        self._definitions = build_definitions(lake.path, progress=progress)
        self._stack = ExitStack()
        self.run_ids: list[str] = []

    def catalog(self, paths: Sequence[Path], limit: int | None) -> None:
        config = {"sources": [str(path) for path in paths], "limit": limit}
        self._launch("catalog", {"objects": {"config": config}})

    def caption(self, batch: str, stages: Sequence[str], object_ids: list[str] | None) -> None:
        """`object_ids` keeps the run to some of the partition's objects."""
        partitions = str(Deployment().partitions.name)
        if not self._instance.has_dynamic_partition(
            partitions, batch
        ):  # the lake was copied without its history
            batches = query.rows(query.connect(self._lake), "SELECT DISTINCT batch FROM objects ORDER BY 1")
            self._instance.add_dynamic_partitions(partitions, [row["batch"] for row in batches])
        ops = {stage: {"config": {"object_ids": object_ids}} for stage in stages if object_ids is not None}
        self._launch("caption", ops, partition_key=batch, asset_selection=[dg.AssetKey(s) for s in stages])

    def publish(self) -> None:
        self._launch("publish", {})

    def _launch(self, job: str, ops: dict[str, Any], **selection: Any) -> None:
        result = self._definitions.resolve_job_def(job).execute_in_process(
            run_config=_QUIET | {"ops": ops},
            instance=self._instance,
            tags=self._tags,
            raise_on_error=False,
            **selection,
        )
        self.run_ids.append(result.run_id)
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            if failure.user_failure_data and (fault := failure.user_failure_data.metadata.get("fault")):
                error = getattr(errors, str(fault.value), errors.TrimarfError)(
                    failure.user_failure_data.description
                )
                if isinstance(error, errors.Postponed):
                    error.stage = event.step_key
                raise error
            if failure.error and "Interrupt" not in failure.error.to_string().strip().splitlines()[0]:
                say(failure.error.to_string())
                raise errors.TrimarfError(f"{event.step_key} failed. What it had finished is kept.")
        if not result.success:
            raise KeyboardInterrupt

    def __enter__(self) -> Self:
        self._instance, self._tags = self._stack.enter_context(lake_instance(self._lake))
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
