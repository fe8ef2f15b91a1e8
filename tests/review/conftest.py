import pytest
from starlette.testclient import TestClient

from tests.doubt import raise_the_threshold
from trimarf_assets.engine.lakes import follow_lake
from trimarf_assets.review.server import Desk, application


@pytest.fixture
def doubtful(lake):
    """The finished lake under a threshold that none of its three captions reach."""
    raise_the_threshold(lake)
    return lake


class Page(TestClient):
    """Asks the server what the page's script does."""

    def __init__(self, lake, against=None, reviewer="reviewer 1"):
        super().__init__(application(Desk(follow_lake(lake), reviewer, against)), "http://127.0.0.1:3001")

    def rows(self, **wanted):
        return self.get("/api/objects", params=wanted).raise_for_status().json()["rows"]

    def evidence(self, row):
        return self.get("/api/evidence", params=self.identity(row)).raise_for_status().json()

    def decide(self, row, decision, **rest):
        own = {"decision": decision, "shown": row["pipeline_caption"], "caption": row["caption"]}
        return self.post("/api/decide", json=self.identity(row) | own | rest)

    @staticmethod
    def identity(row):
        return {key: row[key] for key in ("object_id", "batch", "content_hash")}


@pytest.fixture
def open_page():
    return Page


@pytest.fixture
def page(doubtful):
    return Page(doubtful)
