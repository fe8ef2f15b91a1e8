import uuid

import pytest
from starlette.testclient import TestClient

from tests.doubt import raise_the_threshold
from trimarf_assets.engine.lakes import follow_lake
from trimarf_assets.review.desk import Desk
from trimarf_assets.review.server import application


@pytest.fixture
def doubtful(lake):
    """The finished lake under a threshold that none of its three captions reach."""
    raise_the_threshold(lake)
    return lake


class Page(TestClient):
    """Asks a server of its own what the page's script does."""

    token = "0123456789abcdef"

    def __init__(self, lake, against=None, reviewer="reviewer 1"):
        served = application(Desk(follow_lake(lake), reviewer, against), self.token)
        super().__init__(served, "http://127.0.0.1:3001", headers={"authorization": f"token {self.token}"})
        self.id = uuid.uuid4().hex

    def ask(self, name, /, **body):
        return self.post(f"/api/{name}", json=body).raise_for_status().json()

    def rows(self, **wanted):
        return self.ask("objects", **wanted)["rows"]

    def submit(self, row, decision, **rest):
        seen = {"shown": row["pipeline_caption"], "replaces": row["decision_id"]}
        own = self.identity(row) | seen | {"decision": decision, "caption": row["caption"]} | rest
        return self.post("/api/save", json={"decisions": [own]})

    def decide(self, row, decision, **rest):
        """Returns the row as it is afterwards."""
        answer = self.submit(row, decision, **rest).raise_for_status().json()
        assert answer["conflicts"] == {}
        return answer["rows"][0]

    def conflict(self, row, decision, **rest):
        answer = self.submit(row, decision, **rest).raise_for_status().json()
        assert answer["stored"] == 0
        return answer["conflicts"][row["object_id"]]

    @staticmethod
    def identity(row):
        return {key: row[key] for key in ("object_id", "batch", "content_hash")}


@pytest.fixture
def open_page():
    return Page


@pytest.fixture
def page(doubtful):
    return Page(doubtful)
