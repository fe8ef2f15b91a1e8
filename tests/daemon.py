"""A stand-in for Dagster's daemon, which need not wait for the next minute."""

import dagster as dg

from trimarf_assets import build_definitions
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.orchestration.instance import lake_instance
from trimarf_assets.orchestration.liveness import WORK_TAG


def launch(definitions, job, instance, ops=None, **options):
    job = definitions.resolve_job_def(job)
    return job.execute_in_process({"ops": ops or {}}, instance=instance, raise_on_error=False, **options)


class Daemon:
    """Evaluates a schedule or a sensor, and queues or runs what it asks for."""

    def __init__(self, lake, instance=None):
        self.definitions, self.instance = build_definitions(lake), instance
        if instance is None:
            with lake_instance(open_lake(lake)) as (self.instance, _):
                pass  # a closed instance opens its files again when it is used
        self._repository = self.definitions.get_repository_def()
        self._job = self.definitions.resolve_job_def("update")

    def tick(self, name):
        given = {"repository_def": self._repository, "resources": self.definitions.resources}
        if name == "backfill":
            target, context = (
                self._repository.get_schedule_def(name),
                dg.build_schedule_context(self.instance, **given),
            )
        else:
            target = self._repository.get_sensor_def(name)
            context = dg.build_sensor_context(instance_ref=self.instance.get_ref(), **given)
        with context:
            tick = target.evaluate_tick(context)
        self.why_not = tick.skip_message
        return {request.tags[WORK_TAG]: request for request in tick.run_requests}

    def queue(self, request):
        return self.instance.create_run_for_job(self._job, tags=request.tags)

    def run(self, request):
        return self._job.execute_in_process(
            request.run_config,
            self.instance,
            raise_on_error=False,
            tags=request.tags,
            asset_selection=request.asset_selection,
            partition_key=request.partition_key,
        )

    def settle(self, name):
        done = []
        while requests := self.tick(name):
            done += requests
            assert len(done) < 10
            assert all(self.run(request).success for request in requests.values())
        return done
