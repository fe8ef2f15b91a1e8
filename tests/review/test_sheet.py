import csv

import openpyxl
import pytest

from tests.lakes import sql, trimarf
from tests.review.captions import recaption

STATE = "SELECT source_id, decision, name, caption FROM captions ORDER BY source_id"
FORMULA = '=HYPERLINK("http://other.example")'


def exported(lake, path):
    trimarf("review", "--lake", lake, "--export", path).succeeds()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["source_id"]: row for row in csv.DictReader(file)}


def imported(lake, path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows["can"]), **dialect)
        writer.writeheader()
        writer.writerows(rows.values())
    return trimarf("review", "--lake", lake, "--import", path, "--reviewer", "sheet")


@pytest.mark.parametrize(
    "saved",
    [{}, {"encoding": "utf-8-sig", "delimiter": ";"}, {"encoding": "utf-16", "delimiter": "\t"}],
    ids=str,
)
def test_a_csv_comes_back_as_spreadsheets_save_it(doubtful, tmp_path, saved):
    rows = exported(doubtful, path := tmp_path / "queue.csv")
    rows["ball"]["decision"] = " Reject "
    rows["boîte rouge"]["name"] = ""
    rows["can"]["caption"] = 'A blue tin; its lid says "café".'
    assert "Recorded 2 decisions." in imported(doubtful, path, rows, **saved).succeeds().out
    ball, box, can = sql(doubtful, STATE)
    assert (ball[1], box[1], can) == ("reject", None, ("can", "edit", "tin", rows["can"]["caption"]))
    assert "Recorded 0 decisions." in imported(doubtful, path, rows, **saved).succeeds().out


def test_a_formula_stays_text_there_and_back(doubtful, tmp_path):
    recaption(doubtful, "name = 'vase'", caption=FORMULA)
    rows = exported(doubtful, path := tmp_path / "queue.csv")
    assert rows["can"]["caption"] == f"'{FORMULA}"

    trimarf("review", "--lake", doubtful, "--export", book_path := tmp_path / "queue.xlsx").succeeds()
    book = openpyxl.load_workbook(book_path)
    assert len(book.active._images) == 3
    cells = {row[1].value: row for row in book.active.iter_rows()}
    assert (cells["can"][3].value, cells["can"][3].data_type) == (FORMULA, "s")
    cells["ball"][4].value = "apple tree"
    book.save(book_path)
    trimarf("review", "--lake", doubtful, "--import", book_path).succeeds()

    rows["can"]["decision"] = "accept"
    imported(doubtful, path, rows).succeeds()
    ball, _, can = sql(doubtful, STATE)
    assert can == ("can", "accept", "vase", FORMULA)
    assert ball[1:3] == ("edit", "apple tree") and ball[3].startswith("A green apple tree")


def test_a_sheet_overwrites_no_later_decision_and_rejects_no_unseen_caption(page, doubtful, tmp_path):
    rows = exported(doubtful, path := tmp_path / "queue.csv")
    page.decide(page.rows(text="ball")[0], "edit", caption="A pea.")
    recaption(doubtful, "name = 'vase'", caption="A better caption of a vase.")
    for row in rows.values():
        row["decision"] = "reject"
    result = imported(doubtful, path, rows).succeeds()
    assert "Recorded 1 decision, and skipped 2." in result.out
    assert "reviewer 1 has since edited" in result.err and "since been replaced" in result.err
    assert [row[1] for row in sql(doubtful, STATE)] == ["edit", "reject", None]


def test_a_name_that_was_left_alone_follows_the_caption_and_is_told(doubtful, tmp_path):
    recaption(doubtful, "name = 'vase'", caption="A blue table.", name="table")
    rows = exported(doubtful, path := tmp_path / "queue.csv")
    rows["can"]["caption"] = "An adjustable standing desk."
    assert "Named 'can' 'desk'" in imported(doubtful, path, rows).succeeds().err
    assert sql(doubtful, STATE)[2][2] == "desk"


def test_a_sheet_with_a_mistake_records_nothing(doubtful, tmp_path):
    rows = exported(doubtful, path := tmp_path / "queue.csv")
    rows["ball"]["decision"] = "accept"
    for mistake, saying in (
        ({"decision": "maybe"}, "'maybe'"),
        ({"caption": ""}, "empty"),
        ({"key": ""}, "key"),
    ):
        imported(doubtful, path, rows | {"can": rows["can"] | mistake}).fails(saying)
    assert sql(doubtful, "FROM review_decisions") == []
    trimarf("review", "--lake", doubtful, "--export", path).fails("may hold someone's decisions")
    trimarf("review", "--lake", doubtful, "--import", path.rename(tmp_path / "queue.xlsx")).fails("workbook")
