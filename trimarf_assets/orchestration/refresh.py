"""Keeps what Dagster shows true to the lake, when the lake is changed outside its assets' runs.

Settings, takedowns, reviews, and the runs of a job array or of another machine all do that. Nothing is
computed here: the tables are read, and an event is reported wherever Dagster's last one is wrong.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import dagster as dg

from trimarf_assets.digest import digest
from trimarf_assets.engine.counts import Partition, count_partitions
from trimarf_assets.engine.groups import groups_are_current
from trimarf_assets.engine.lakes import ALL_STAGES, LAYOUT
from trimarf_assets.engine.removal import despite_takedowns, removed_objects
from trimarf_assets.lake import query
from trimarf_assets.lake.perception_tables import INSTRUCTIONS
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, OBJECTS
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.assets.objects import catalog_metadata
from trimarf_assets.orchestration.assets.settings import SETTINGS_ASSET, observe_settings
from trimarf_assets.orchestration.assets.sql_models import measure_views
from trimarf_assets.orchestration.checks import Judge
from trimarf_assets.orchestration.dagster_storage import (
    VERSION_TAG,
    made_from,
    recorded_versions,
    report_check,
)
from trimarf_assets.orchestration.deployment import NO_LAKE, Deployment
from trimarf_assets.orchestration.liveness import LAUNCHED
from trimarf_assets.orchestration.previews import forget_objects
from trimarf_assets.orchestration.reporting import NO_ROWS, ROWS, failures, partition_metadata, some_failures
from trimarf_assets.stages import Stage

_EVERY = 15
_SECONDS = 20
"""For partitions. Dagster gives a sensor a minute, and the next tick goes on."""
_MEASURED = "Measured again, as the lake had changed. Nothing was computed."


def refresh_sensor(deployment: Deployment, jobs: Collection[str]) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("refresh"),
        minimum_interval_seconds=_EVERY,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={deployment.resource},
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Brings counts, previews and checks up to date when the lake has changed. It launches nothing."""
        lake, instance = deployment.lake(context), context.instance
        if not lake.exists():
            return dg.SkipReason(NO_LAKE)
        if (now := digest([LAYOUT.signature, lake.versions()])) == context.cursor:
            return dg.SkipReason("The lake has not changed.")
        names, keys = set(map(deployment.name, jobs)), set(map(deployment.key, LAYOUT.tables))
        runs = instance.get_runs(dg.RunsFilter(statuses=LAUNCHED))
        if any(run.job_name in names or keys & set(run.asset_selection or ()) for run in runs):
            observe_settings(instance, deployment, lake)
            return dg.SkipReason("A run is at work, and reports for itself.")
        if not refresh(instance, deployment, lake):
            return dg.SkipReason("More partitions are left for the next tick.")
        context.update_cursor(now)
        return dg.SkipReason("The lake had changed, and its assets were measured again.")

    return sensor


def refresh(instance: dg.DagsterInstance, deployment: Deployment, lake: Lake) -> bool:
    """Returns whether there was time for every partition."""
    observe_settings(instance, deployment, lake)
    removed = set(removed_objects(lake))
    is_whole = despite_takedowns(lake, lambda: _Refresh(instance, deployment, lake).run())
    if late := set(removed_objects(lake)) - removed:  # read before their takedown, and reported after it
        forget_objects(instance, late, [])
    return is_whole


class _Refresh:
    def __init__(self, instance: dg.DagsterInstance, deployment: Deployment, lake: Lake) -> None:
        self._instance, self._deployment, self._lake = instance, deployment, lake
        self._state, self._counts = lake.state(), count_partitions(lake)
        self._reported: set[str] = set()
        name = str(deployment.partitions.name)
        instance.add_dynamic_partitions(name, list(self._counts))
        self._batches = instance.get_dynamic_partitions(name)  # with those that takedowns have emptied
        self._statuses = cache(self._read_statuses)

    def run(self) -> bool:
        lake, counts, instance = self._lake, self._counts, self._instance
        unopened = some_failures(lake, counts, OBJECTS.name)
        self._table(OBJECTS.name, catalog_metadata(lake, counts, unopened), is_current=True)
        self._reported.clear()  # the catalog has kept its version
        is_whole = self._partitions()
        db, is_grouped = query.connect(lake), groups_are_current(lake)
        for table, is_current in ((GROUPS, is_grouped), (DUPLICATES, is_grouped), (INSTRUCTIONS, False)):
            self._table(table.name, {ROWS: query.count(db, table.name)}, is_current)
        judge = Judge(lake, counts, self._deployment)
        for name, stage in ALL_STAGES.items():
            if not stage.after_review or self._last(name):
                for check in judge.results(stage):
                    report_check(instance, check)
        for result in measure_views(lake, counts, self._deployment):
            if isinstance(result, dg.AssetCheckResult):
                report_check(instance, result)
            else:
                self._view(result)
        return is_whole

    def _partitions(self) -> bool:
        kind, deadline = dg.DagsterEventType.ASSET_MATERIALIZATION, time.monotonic() + _SECONDS
        recorded = {n: recorded_versions(self._instance, self._deployment.key(n), kind) for n in ALL_STAGES}
        for batch in self._batches:
            count = self._counts.get(batch, Partition(""))
            db = query.connect(self._lake, [batch], self._state)
            again: set[str] = set()
            for name, stage in ALL_STAGES.items():
                version, is_done = count.versions.get(name, NO_ROWS), not count.pending.get(name)
                # Else Dagster would take a stage to be behind an input that was only measured again.
                follows = is_done and not again.isdisjoint(stage.table.reads)
                is_due = follows or recorded[name].get(batch) != version
                if is_due and self._may_report(stage, batch, count):
                    metadata = partition_metadata(db, stage, failures(db, name))
                    self._report(name, metadata, version, is_done and not stage.after_review, batch)
                    again.add(name)
            if again and time.monotonic() > deadline:
                return False
        return True

    def _may_report(self, stage: Stage, batch: str, count: Partition) -> bool:
        """A partition that has work left must not turn from failed or missing to materialised."""
        status = self._statuses(stage.name).get(batch)
        if count.pending.get(stage.name) or stage.after_review:
            return status == "MATERIALIZED"
        return status != "IN_PROGRESS"

    def _read_statuses(self, name: str) -> dict[str, str]:
        key, partitions = self._deployment.key(name), self._deployment.partitions
        found = self._instance.get_status_by_partition(key, self._batches, partitions) or {}
        return {batch: status.name for batch, status in found.items() if status}

    def _table(self, name: str, metadata: Mapping[str, Any], is_current: bool) -> None:
        """One that spans the lake. It keeps its version, as a new count puts nothing out of date."""
        if last := self._last(name):
            is_true = all(
                label in last.metadata and last.metadata[label].value == getattr(value, "value", value)
                for label, value in metadata.items()
            )
            if not is_true or (is_current and not self._reported.isdisjoint(LAYOUT.tables[name].reads)):
                self._report(name, metadata, (last.tags or {}).get(VERSION_TAG, NO_ROWS), is_current)
        elif is_current:
            self._report(name, metadata, digest(metadata[ROWS]), is_current)

    def _view(self, result: dg.MaterializeResult) -> None:
        assert result.asset_key and result.data_version
        name, version = result.asset_key.path[-1], result.data_version.value
        if not (last := self._last(name)) or (last.tags or {}).get(VERSION_TAG) != version:
            self._report(name, result.metadata or {}, version, is_current=False)

    def _report(
        self, name: str, metadata: Mapping[str, Any], version: str, is_current: bool, batch: str | None = None
    ) -> None:
        """What is not current keeps the record of its inputs, and so stays out of date."""
        if is_current:
            tags = made_from(self._inputs(LAYOUT.tables[name].reads))
        else:
            last = self._last(name, batch)
            tags = dict(last.tags or {}) if last else {}
        self._instance.report_runless_asset_event(
            dg.AssetMaterialization(
                self._deployment.key(name), _MEASURED, dict(metadata), batch, tags | {VERSION_TAG: version}
            )
        )
        self._reported.add(name)

    def _inputs(self, reads: Sequence[str]) -> dict[dg.AssetKey, dg.EventLogRecord | None]:
        """The last event of each. Every asset that reads a table also reads the settings."""
        fetch = dict.fromkeys(reads, self._instance.fetch_materializations)
        fetch |= {SETTINGS_ASSET: self._instance.fetch_observations} if reads else {}
        keys = {self._deployment.key(name): how for name, how in fetch.items()}
        return {key: next(iter(how(key, limit=1).records), None) for key, how in keys.items()}

    def _last(self, name: str, batch: str | None = None) -> dg.AssetMaterialization | None:
        wanted = dg.AssetRecordsFilter(
            self._deployment.key(name), asset_partitions=[batch] if batch else None
        )
        records = self._instance.fetch_materializations(wanted, limit=1).records
        return records[0].asset_materialization if records else None
