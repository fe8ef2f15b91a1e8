"""The Celery app of `trimarf cluster worker` with the fake models, and the job that its steps belong to."""

import pytest

from tests.lakes import use_fake_models
from trimarf_assets.definitions import defs


def update_job():
    return defs().resolve_job_def("update")


def __getattr__(name):
    """Only a worker asks for the app."""
    if name != "app":
        raise AttributeError(name)
    from trimarf_assets.orchestration.worker import app

    use_fake_models(pytest.MonkeyPatch())
    return app
