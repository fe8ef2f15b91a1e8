import base64
import shutil
from datetime import UTC, datetime, timedelta
from unittest.mock import ANY

import pytest

from tests.frozen import thaw
from tests.lakes import sql, trimarf, write_model
from tests.review.captions import recaption
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation import threshold
from trimarf_assets.review import commits, decisions, desk

STATE = "SELECT source_id, status, name, caption FROM captions ORDER BY source_id"


def test_the_queue_is_paged_most_doubtful_first_and_filtered(page, doubtful, monkeypatch):
    queue = [id_ for (id_,) in sql(doubtful, "SELECT source_id FROM review_queue")]
    assert [row["source_id"] for row in page.rows()] == queue and len(queue) == 3
    assert [row["source_id"] for row in page.rows(text="BOÎTE barrel")] == ["boîte rouge"]
    assert len(page.rows(reason="below_threshold", source="mes modèles")) == 3
    for nothing in ({"reason": "vague_name"}, {"source": "x' OR true --"}, {"text": "%"}):
        assert page.rows(**nothing) == []

    monkeypatch.setattr(desk, "_PAGE", 1)
    assert [row["source_id"] for row in page.rows(like="red barrel", text="vase")] == ["can"]
    [first] = page.rows()
    page.decide(first, "reject")
    [second] = page.rows(after_rank=first["rank"], after_id=first["object_id"])
    assert second["source_id"] == queue[1]


def test_the_evidence_has_the_views_the_cloud_and_scored_rivals(page):
    [row] = page.rows(text="vase")
    seen = page.ask("evidence", **page.identity(row))
    assert len(seen["views"]) == 4 and seen["views"][0]["image"].startswith("data:image/")
    assert len(base64.b64decode(seen["cloud"]["xyz"])) == 512 * 12
    assert row["caption"] not in [rival["caption"] for rival in seen["rivals"]]
    scores = [rival["score"] for rival in seen["rivals"] if rival["view"]]
    assert scores and scores == sorted(scores, reverse=True)


def test_decisions_show_at_once_and_are_undone_in_turn(page, doubtful):
    [row] = page.rows(text="vase")
    accept = page.decide(row, "accept", name="vase")
    edit = page.decide(accept, "edit", caption=" A tall blue\nwatering can. ")
    assert sql(doubtful, STATE)[2] == ("can", "accepted", "watering can", "A tall blue watering can.")
    reject = page.decide(edit, "reject")
    assert sql(doubtful, STATE)[2][1] == "filtered"
    assert (page.rows(status="rejected"), page.rows(status="filtered")) == ([reject | {"rank": ANY}], [])

    for taken_back in (reject, reject, edit):  # one is sent twice, as after a lost reply
        page.decide(row, "undo", undoes=taken_back["decision_id"])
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
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(page, doubtful, change, saying):
    response = page.submit(page.rows()[0], "edit", **change)
    assert response.is_client_error and saying in response.json()["error"]
    assert sql(doubtful, "FROM review_decisions") == []


def test_a_decision_about_a_state_that_has_passed_is_a_conflict(page, doubtful, open_page):
    other, [row] = open_page(doubtful, reviewer="reviewer 2"), page.rows(text="vase")
    assert "changed" in page.conflict(row, "accept", content_hash="other")
    assert "changed" in page.conflict(row, "accept", batch="../x-1")
    written = other.decide(row, "edit", caption="A tin.")
    assert page.conflict(row, "accept") == "reviewer 2 has since edited the caption."

    rejected = page.decide(written, "reject")
    assert "reviewer 1 has since rejected" in other.conflict(row, "undo", undoes=written["decision_id"])
    for taken_back in (rejected, written):
        page.decide(row, "undo", undoes=taken_back["decision_id"])
    assert "taken back" in other.conflict(written, "accept")
    recaption(doubtful, "name = 'vase'", caption="A better caption.")
    assert "A run has since replaced" in page.conflict(row, "reject")


def test_of_two_servers_that_check_at_once_only_one_stores(page, doubtful, open_page, monkeypatch):
    other, [row] = open_page(doubtful, reviewer="reviewer 2"), page.rows(text="vase")

    def overtaken(earlier):
        monkeypatch.setattr(decisions, "now_after", commits.now_after)
        other.decide(row, "edit", caption="A tin.")
        return commits.now_after(earlier)

    monkeypatch.setattr(decisions, "now_after", overtaken)
    assert "reviewer 2" in page.conflict(row, "reject")
    assert sql(doubtful, "SELECT caption FROM review_decisions") == [("A tin.",)]


def test_a_later_decision_holds_though_its_clock_is_behind(page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(decisions, "now_after", lambda earlier: datetime.now(UTC) + timedelta(hours=1))
        accepted = page.decide(page.rows()[0], "accept")
    assert page.decide(accepted, "reject")["decision"] == "reject"


def test_many_decisions_stay_in_few_files(page, doubtful, monkeypatch):
    monkeypatch.setattr(commits, "_FILES", 3)
    row = page.rows()[0]
    for number in range(5):
        row = page.decide(row, "edit", caption=f"A thing of {number} parts.")
    assert len(open_lake(doubtful).files("review_decisions")) < 3
    assert sql(doubtful, "SELECT count(*), arg_max(caption, decided_at) FROM review_decisions") == [
        (5, "A thing of 4 parts.")
    ]


def test_an_earlier_releases_decisions_stay_whole_beside_new_ones(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr(commits, "_FILES", 2)
    lake, old = thaw("0.2.0", tmp_path), "FROM review_decisions WHERE reviewer <> 'reviewer 1' ORDER BY 1"
    before, page = (sql(lake, old), sql(lake, STATE), sql(lake, "FROM rating_results")), open_page(lake)
    row = page.rows(status="decided")[0]
    assert page.ask("evidence", **page.identity(row))["views"]
    assert page.ask("details", **page.identity(row)) == []
    assert "has since" in page.conflict(row, "reject", replaces=None)
    edited = page.decide(row, "edit", caption="A pea.")
    assert page.decide(row, "undo", undoes=edited["decision_id"])["decision_id"] == row["decision_id"]
    assert (sql(lake, old), sql(lake, STATE), sql(lake, "FROM rating_results")) == before and all(before)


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
    page.decide(page.rows()[0], "accept")
    [(view,)] = sql(doubtful, "SELECT shown_view FROM review_decisions")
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
