"""The Celery app that `trimarf cluster worker` runs: Dagster's step task, on the broker in TRIMARF_BROKER."""

import os

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from trimarf_assets.machine import own_process

own_process()
app = make_app({"broker": os.environ["TRIMARF_BROKER"], "backend": os.environ["TRIMARF_BROKER"]})
# A step takes minutes or hours, so a worker must not reserve one that another could start.
app.conf.update(worker_prefetch_multiplier=1, task_acks_late=False, worker_hijack_root_logger=False)
create_task(app)
