import threading

import pytest

from tests.endpoint_server import Server
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake.replies import Replies
from trimarf_assets.models.endpoint import Endpoint
from trimarf_assets.settings.vlm import Vlm


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def endpoint(server, tmp_path):
    def make(**settings):
        vlm = Vlm(**{"model": "test", "base_url": server.url, "patience": 0.6} | settings)
        return Endpoint(vlm, Replies(open_lake(tmp_path), "run", "batch"), threading.Event())

    return make
