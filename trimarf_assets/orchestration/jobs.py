"""The jobs: those that materialise assets, and those that change settings, retry, remove and maintain."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.counts import count_partitions
from trimarf_assets.engine.lakes import ALL_STAGES, LAYOUT, STAGES
from trimarf_assets.engine.maintenance import maintain
from trimarf_assets.engine.planner import TRAINING, Work
from trimarf_assets.engine.removal import Removal
from trimarf_assets.engine.retry import DOWNLOADS, retry
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import views
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, OBJECTS
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment, plain_failures
from trimarf_assets.orchestration.previews import forget_objects
from trimarf_assets.orchestration.refresh import refresh


class ConfigureConfig(dg.Config):
    profile: str | None = Field(None, description="A profile's name or file.")
    settings: list[str] = Field([], description="KEY=VALUE pairs, such as gate.threshold=0.05.")
    redo: list[str] = Field(
        [], description="Stages whose rows from an earlier release to make again, or `all`."
    )
    confirm: bool = Field(False, description="Go ahead even if the VLM must redo its work.")


class RetryConfig(dg.Config):
    kinds: list[str] = Field(list(DOWNLOADS), description="Kinds of failure, as in `failures.kind`.")


class RemoveConfig(dg.Config):
    objects: list[str] = Field(description="Each an object_id, a source_id, a uri or a sha256.")


def published() -> list[str]:
    return [GROUPS.name, DUPLICATES.name, *views.models(LAYOUT)]


def only_these(work: Work, deployment: Deployment) -> dict[str, Any]:
    """The `ops` of a run's config, which keep it to the work's objects."""
    ops = () if work.is_whole else (deployment.key(stage).to_python_identifier() for stage in work.stages)
    return {op: {"config": {"object_ids": work.object_ids}} for op in ops}


def jobs(deployment: Deployment, executor: dg.ExecutorDefinition | None) -> dict[str, Any]:
    """By their names without the deployment's prefix."""
    selections = {
        "catalog": ([OBJECTS.name], "List the sources, and add a partition for each new batch of objects."),
        "caption": (list(STAGES), "Bring every stage of one partition up to date."),
        "publish": (published(), "Group the new objects, and test the SQL models."),
        "describe": (
            [name for name in ALL_STAGES if name not in STAGES],
            "Optional: a paragraph for each accepted object of one partition.",
        ),
        "train": (list(TRAINING), "Optional: the adapter that lets `ask` read clouds."),
        "update": (
            [OBJECTS.name, *STAGES, *published()],
            "What the schedule and the sensor launch parts of.",
        ),
    }
    found: dict[str, Any] = {
        name: dg.define_asset_job(
            deployment.name(name),
            dg.AssetSelection.assets(*map(deployment.key, assets)),
            description=description,
            executor_def=executor,
        )
        for name, (assets, description) in selections.items()
    }

    def job_of_one_op(name: str) -> Callable[[Callable], None]:
        def define(body: Callable) -> None:
            op = dg.op(
                name=deployment.name(body.__name__),
                required_resource_keys={deployment.resource},
                tags=CPU_QUEUE,
            )(plain_failures()(body))
            graph = dg.GraphDefinition(deployment.name(name), node_defs=[op])
            found[name] = graph.to_job(description=body.__doc__, executor_def=executor)

        return define

    @job_of_one_op("configure")
    def change_settings(context: dg.OpExecutionContext, config: ConfigureConfig) -> None:
        """Change the lake's settings."""
        profiles = [config.profile] if config.profile else []
        change = Change(deployment.lake(context), profiles, config.settings, redo=config.redo)
        if change.redone and not config.confirm:
            raise TrimarfError(f"{change.warning} Launch again with `confirm: true` to go ahead.")
        change.apply()
        context.log.info(f"Changed: {'; '.join(change.lines) or 'nothing'}")
        refresh(context.instance, deployment, change.lake)

    @job_of_one_op("retry")
    def forget_failures(context: dg.OpExecutionContext, config: RetryConfig) -> None:
        """Make failed objects pending again: by default, those whose download failed."""
        lake = deployment.lake(context)
        retry(lake, count_partitions(lake), config.kinds)
        refresh(context.instance, deployment, lake)

    @job_of_one_op("remove")
    def remove_objects(context: dg.OpExecutionContext, config: RemoveConfig) -> None:
        """Take objects down: out of every table, cache and old version, for good."""
        removal = Removal(lake := deployment.lake(context), config.objects)
        removal.apply(partial(forget_objects, context.instance))
        context.log.info(f"Removed {len(removal.ids)} objects. {len(removal.copies)} exact copies remain.")
        refresh(context.instance, deployment, lake)

    @job_of_one_op("maintenance")
    def compact_and_vacuum(context: dg.OpExecutionContext) -> None:
        """Merge small files, and delete those that were replaced over a week ago."""
        context.add_output_metadata(maintain(deployment.lake(context)))

    return found
