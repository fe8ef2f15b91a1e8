import base64
import shutil

import pytest

from tests.lakes import sql, trimarf, write_model
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation import threshold
from trimarf_assets.review import decisions, server

STATE = "SELECT source_id, status, name, caption FROM captions ORDER BY source_id"


def test_the_queue_is_paged_most_doubtful_first_and_filtered(page, doubtful, monkeypatch):
    queue = [id_ for (id_,) in sql(doubtful, "SELECT source_id FROM review_queue")]
    assert [row["source_id"] for row in page.rows()] == queue and len(queue) == 3
    assert [row["source_id"] for row in page.rows(text="BOÎTE barrel")] == ["boîte rouge"]
    assert len(page.rows(reason="below_threshold", source="mes modèles")) == 3
    for nothing in ({"reason": "vague_name"}, {"source": "x' OR true --"}, {"text": "%"}):
        assert page.rows(**nothing) == []

    monkeypatch.setattr(server, "_PAGE", 1)
    [first] = page.rows()
    page.decide(first, "reject")
    [second] = page.rows(after_rank=first["rank"], after_id=first["object_id"])
    assert second["source_id"] == queue[1]


def test_the_evidence_has_the_views_the_cloud_and_scored_rivals(page):
    [row] = page.rows(text="vase")
    seen = page.evidence(row)
    assert len(seen["views"]) == 4 and seen["views"][0]["image"].startswith("data:image/")
    assert len(base64.b64decode(seen["cloud"]["xyz"])) == 512 * 12
    assert row["caption"] not in [rival["caption"] for rival in seen["rivals"]]
    scores = [rival["score"] for rival in seen["rivals"] if rival["view"]]
    assert scores and scores == sorted(scores, reverse=True)


def test_decisions_show_at_once_and_are_undone_in_turn(page, doubtful):
    [row] = page.rows(text="vase")
    assert page.decide(row, "accept", name="vase").json()["shown_view"]
    edit = page.decide(row, "edit", caption=" A tall blue\nwatering can. ").json()
    assert sql(doubtful, STATE)[2] == ("can", "accepted", "watering can", "A tall blue watering can.")
    reject = page.decide(row, "reject").json()
    assert sql(doubtful, STATE)[2][1] == "filtered"

    for taken_back in (reject, edit):
        page.decide(row, "undo", undoes=taken_back["decision_id"]).raise_for_status()
    assert sql(doubtful, STATE)[2] == ("can", "accepted", "vase", row["caption"])
    assert sql(doubtful, "SELECT DISTINCT reviewer, count(decided_at) FROM review_decisions GROUP BY 1") == [
        ("reviewer 1", 5)
    ]
    assert sql(doubtful, "SELECT reviewer, decision FROM caption_lineage WHERE source_id = 'can'") == [
        ("reviewer 1", "accept")
    ]


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"caption": " "}, "empty"),
        ({"caption": "x" * 2001}, "2000"),
        ({"name": "one two three four five six"}, "5 words"),
        ({"content_hash": "other"}, "changed"),
        ({"batch": "../x-1"}, "changed"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(page, doubtful, change, saying):
    response = page.decide(page.rows()[0], "edit", **change)
    assert response.is_client_error and saying in response.json()["error"]
    assert sql(doubtful, "FROM review_decisions") == []


def test_many_decisions_stay_in_few_files(page, doubtful, monkeypatch):
    monkeypatch.setattr(decisions, "_FILES", 3)
    row = page.rows()[0]
    for number in range(5):
        page.decide(row, "edit", caption=f"A thing of {number} parts.")
    assert len(open_lake(doubtful).files("review_decisions")) < 3
    assert sql(doubtful, "SELECT count(*), arg_max(caption, decided_at) FROM review_decisions") == [
        (5, "A thing of 4 parts.")
    ]


def test_a_decision_outlives_a_rerun_but_not_a_change_of_the_file(lake, source, tmp_path, models, open_page):
    page, moved = open_page(lake), shutil.copytree(source, tmp_path / source.name)
    ball, box, can = page.rows(status="", order="source_id")
    page.decide(ball, "edit", caption="A pea.")
    page.decide(box, "reject")
    page.decide(can, "edit", caption="A tin.")

    shutil.move(source, hidden := source.with_name("away"))  # so that the copy is taken for the same source
    try:
        write_model(moved / "boîte rouge.glb", "yellow")
        described = models.vlm.answer
        models.vlm.answer = lambda chat, n: None if "vase" in described(chat, n) else described(chat, n)
        trimarf("run", moved, "--lake", lake, "--set", "versions.candidate_captions=2", "--yes").succeeds()
    finally:
        shutil.move(hidden, source)
    assert [row[:3] for row in sql(lake, STATE)] == [
        ("ball", "accepted", "pea"),
        ("boîte rouge", "review", "banana"),
        ("can", "accepted", "tin"),
    ]
    assert ("can",) in sql(lake, "SELECT source_id FROM failures")
    assert [row["reasons"] for row in page.rows()] == [["changed_since_review"]]


def test_calibration_learns_from_decisions_and_redoes_nothing(page, doubtful, monkeypatch):
    monkeypatch.setattr(threshold, "FEWEST", 3)
    row = page.rows()[0]
    view = page.decide(row, "accept").json()["shown_view"]
    for _ in range(2):
        trimarf("calibrate", "--lake", doubtful).succeeds()
    settings = open_lake(doubtful).settings()
    assert settings.gate.threshold < 0.9 and settings.selection.priors[view] > settings.selection.prior
    assert sql(doubtful, "FROM pending") == []
    assert sql(doubtful, "SELECT DISTINCT threshold FROM gated_captions") == [(settings.gate.threshold,)]
    assert sql(doubtful, "SELECT DISTINCT status FROM captions") == [("accepted",)]

    Change(open_lake(doubtful), pairs=["gate.threshold=0.5"]).apply()
    assert sql(doubtful, "SELECT DISTINCT stage FROM pending ORDER BY 1") == [
        ("gated_captions",),
        ("review_flags",),
    ]
