"""The jobs: catalogue, caption one partition, publish the lake-wide views, and change the settings."""

import dagster as dg
from pydantic import Field

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import sql_models
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS, STAGES
from trimarf_assets.orchestration.configure import Change
from trimarf_assets.orchestration.deployment import Deployment, plain_failures


class ConfigureConfig(dg.Config):
    profile: str | None = Field(None, description="A profile's name or file.")
    settings: list[str] = Field([], description="KEY=VALUE pairs, such as gate.threshold=0.05.")
    confirm: bool = Field(False, description="Go ahead even if the VLM must redo its work.")


def jobs(deployment: Deployment, executor: dg.ExecutorDefinition | None) -> list:
    selections = {
        "catalog": ([OBJECTS.name], "List the sources, and add a partition for each new batch of objects."),
        "caption": (list(STAGES), "Bring every stage of one partition up to date."),
        "publish": ([DUPLICATES.name, *sql_models.models()], "Find duplicates, and test the SQL models."),
    }
    return [
        *(
            dg.define_asset_job(
                deployment.name(name),
                dg.AssetSelection.assets(*map(deployment.key, assets)),
                description=description,
                executor_def=executor,
            )
            for name, (assets, description) in selections.items()
        ),
        _configure(deployment, executor),
    ]


def _configure(deployment: Deployment, executor: dg.ExecutorDefinition | None) -> dg.JobDefinition:
    @dg.op(name=deployment.name("change_settings"), required_resource_keys={deployment.resource})
    def change_settings(context: dg.OpExecutionContext, config: ConfigureConfig) -> None:
        with plain_failures():
            change = Change(
                deployment.lake(context), [config.profile] if config.profile else [], config.settings
            )
            if change.redone and not config.confirm:
                raise TrimarfError(f"{change.warning} Launch again with `confirm: true` to go ahead.")
            change.apply()
        context.log.info(f"Changed: {', '.join(change.keys) or 'nothing'}")

    @dg.job(
        name=deployment.name("configure"), description="Change the lake's settings.", executor_def=executor
    )
    def configure() -> None:
        change_settings()

    return configure
