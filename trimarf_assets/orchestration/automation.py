"""The schedules and the sensor that keep a lake up to date with nobody watching. They start switched off."""

import time
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

import dagster as dg

from trimarf_assets.digest import digest
from trimarf_assets.engine.budget import HOW_TO_RAISE
from trimarf_assets.engine.planner import Planner, Work, file_stages
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.deployment import NO_LAKE, Deployment
from trimarf_assets.orchestration.jobs import only_these, published
from trimarf_assets.orchestration.liveness import (
    ACTIVE,
    MAX_RUNTIME_TAG,
    PARTITION_TAG,
    WORK_TAG,
    end_dead_runs,
)
from trimarf_assets.orchestration.refresh import refresh_sensor
from trimarf_assets.sources.catalog import Difference
from trimarf_assets.sources.survey import Survey

WATCHED = ("folder", "s3", "manifest")
_SOURCES_TAG, _UNREAD_TAG = "trimarf/sources", "trimarf/unread"
_REMEMBERED_RUNS = 500
_FIRST_PAUSE, _LONGEST_PAUSE = 30, 3600


def automation(deployment: Deployment, jobs: Mapping[str, Any]) -> dict[str, Any]:
    """The `schedules` and `sensors` of the definitions."""
    resources = {deployment.resource}

    @dg.schedule(
        name=deployment.name("backfill"),
        cron_schedule="* * * * *",
        job=jobs["update"],
        required_resource_keys=resources,
    )
    def backfill(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Refreshes the catalog, and keeps `backfill.in_flight` unfinished partitions queued or running."""
        lake = deployment.lake(context)
        if lake.settings_if_any() is None:
            return dg.SkipReason(NO_LAKE)
        dispatcher = Dispatcher(lake, deployment, context.instance)
        catalog = dispatcher.catalog() if dispatcher.catalog_is_due() else []
        return [*catalog, *dispatcher.partitions()] or dg.SkipReason(dispatcher.why_not)

    @dg.sensor(
        name=deployment.name("watch"),
        job=jobs["update"],
        minimum_interval_seconds=60,
        required_resource_keys=resources,
    )
    def watch(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Captions new and overwritten files in the lake's folders, manifests and S3 prefixes."""
        lake = deployment.lake(context)
        if (state := lake.state_if_any()) is None:
            return dg.SkipReason(NO_LAKE)
        dispatcher = Dispatcher(lake, deployment, context.instance)
        # A tick has a minute, so reading new files is left to the run.
        survey = Survey(lake, state, kinds=WATCHED, glance=True)
        for fault in survey.faults:
            context.log.warning(fault)
        unread = digest(sorted(survey.unread))
        is_due = Difference(survey) or (survey.unread and not dispatcher.has_catalogued(unread))
        catalog = dispatcher.catalog(WATCHED, unread) if is_due else []
        watched = f"FROM sources WHERE {among('kind', WATCHED)}"
        own = survey.db.execute(
            f"SELECT DISTINCT batch FROM objects SEMI JOIN ({watched}) USING (source)"
        ).fetchall()
        return [*catalog, *dispatcher.partitions({batch for (batch,) in own})] or dg.SkipReason(
            dispatcher.why_not
        )

    weekly = dg.ScheduleDefinition(
        name=deployment.name("weekly_maintenance"), cron_schedule="0 3 * * 0", job=jobs["maintenance"]
    )
    return {"schedules": [backfill, weekly], "sensors": [watch, refresh_sensor(deployment, jobs)]}


class Dispatcher:
    """Turns the planner's work into requests, leaving out what is in flight or has just failed."""

    def __init__(self, lake: Lake, deployment: Deployment, instance: dg.DagsterInstance) -> None:
        self._lake, self._deployment, self._instance = lake, deployment, instance
        self._settings = lake.settings()
        self._configured_at = (lake.last_settings() or {})["changed_at"].timestamp()
        self.why_not = "Nothing is pending, or all of it is in flight."
        update, caption = deployment.name("update"), deployment.name("caption")
        end_dead_runs(instance, [update, caption])
        self._recent = instance.get_run_records(dg.RunsFilter(job_name=update), limit=_REMEMBERED_RUNS)
        active = [
            run
            for job in (update, caption)
            for run in instance.get_runs(dg.RunsFilter(job_name=job, statuses=ACTIVE))
        ]
        self._in_flight = {run.tags.get(WORK_TAG) or run.tags.get(PARTITION_TAG) for run in active}

    def catalog_is_due(self) -> bool:
        whole = {WORK_TAG: OBJECTS.name, _SOURCES_TAG: "all"}
        done = dg.RunsFilter(
            job_name=self._deployment.name("update"), statuses=[dg.DagsterRunStatus.SUCCESS], tags=whole
        )
        last = self._instance.get_run_records(done, limit=1)
        return (
            not last or time.time() - (last[0].end_time or 0) > 3600 * self._settings.backfill.refresh_hours
        )

    def has_catalogued(self, unread: str) -> bool:
        """Whether the last catalog run that the sensor launched met the same files in the same state.

        Some files, such as a broken one or a model that lacks a texture, are unread at every glance.
        """
        runs = (record.dagster_run for record in self._recent)
        last = next((run for run in runs if _UNREAD_TAG in run.tags and run.is_success), None)
        return last is not None and last.tags[_UNREAD_TAG] == unread

    def catalog(self, kinds: Collection[str] = (), unread: str | None = None) -> list[dg.RunRequest]:
        if not self._may_start(OBJECTS.name):
            return []
        config = {
            "ops": {
                self._deployment.key(OBJECTS.name).to_python_identifier(): {"config": {"kinds": list(kinds)}}
            }
        }
        tags = {_SOURCES_TAG: ",".join(kinds) or "all"} | ({_UNREAD_TAG: unread} if unread else {})
        return [self._request(OBJECTS.name, [OBJECTS.name], tags, run_config=config)]

    def partitions(self, among: Collection[str] | None = None) -> list[dg.RunRequest]:
        planner = Planner(self._lake)

        def waiting(held_up: Collection[str] = ()) -> list[str]:
            return [batch for batch in planner.waiting(held_up) if among is None or batch in among]

        if not waiting() and not self._in_flight and planner.publishing_is_due():
            return [self._request(DUPLICATES.name, published())] if self._may_start(DUPLICATES.name) else []
        unpaid = planner.unpaid()
        room = max(0, self._settings.backfill.in_flight - len(self._in_flight & planner.counts.keys()))
        works = (self._work(planner, batch, unpaid) for batch in waiting(unpaid) if self._may_start(batch))
        chosen = list(islice(filter(None, works), room))
        if unpaid and waiting():
            self.why_not = f"The budget is spent. {HOW_TO_RAISE}"
        self._instance.add_dynamic_partitions(
            str(self._deployment.partitions.name), [w.batch for w in chosen]
        )
        return [
            self._request(
                work.batch,
                work.stages,
                partition_key=work.batch,
                run_config={"ops": only_these(work, self._deployment)},
            )
            for work in chosen
        ]

    def _work(self, planner: Planner, batch: str, unpaid: Collection[str]) -> Work | None:
        """Just after a failure, the objects that may be waiting for their files let the others go first."""
        runs = (record.dagster_run for record in self._recent)
        last = next((run for run in runs if run.tags.get(WORK_TAG) == batch), None)
        drawn = planner.work(batch, [*unpaid, *file_stages()]) if last and last.is_failure else None
        return drawn or planner.work(batch, unpaid)

    def _may_start(self, work: str) -> bool:
        """Each failure doubles the pause before the next try, so that stuck work can't take every turn.

        New settings may be the cure, so they end the pause.
        """
        if work in self._in_flight:
            return False
        ends = [
            r.end_time or 0
            for r in self._recent
            if r.dagster_run.tags.get(WORK_TAG) == work
            and not r.dagster_run.is_success
            and (r.start_time or r.end_time or 0) >= self._configured_at
        ]
        lately = [end for end in ends if time.time() - end < 4 * _LONGEST_PAUSE]
        pause = min(_FIRST_PAUSE * 2 ** (len(lately) - 1), _LONGEST_PAUSE)
        if not lately or time.time() - max(lately) > pause:
            return True
        self.why_not = f"The last run of {work} failed, so it waits {pause:,} seconds or for new settings."
        return False

    def _request(
        self, work: str, assets: Collection[str], tags: Mapping[str, str] | None = None, **options: Any
    ) -> dg.RunRequest:
        limit = {MAX_RUNTIME_TAG: str(round(3600 * self._settings.backfill.max_hours))}
        return dg.RunRequest(
            run_key=f"{work} {time.time():.3f}",
            asset_selection=[self._deployment.key(name) for name in assets],
            tags={WORK_TAG: work, **(limit if work != DUPLICATES.name else {}), **(tags or {})},
            **options,
        )
