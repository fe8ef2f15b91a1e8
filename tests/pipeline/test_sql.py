import csv
import io

import pytest

from tests.lakes import sql, trimarf
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query, sql_models
from trimarf_assets.shipped import QUERIES

PUBLIC = {
    "objects": "object_id, source, source_id, uri, sha256, license",
    "renders": "object_id, view, image",
    "candidate_captions": "object_id, view, text, confidence",
    "gated_captions": "object_id, caption, similarity, threshold",
    "captions": "object_id, source_id, uri, license, name, caption, score, status, updated_at",
    "failures": "object_id, uri, stage, reason",
}


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_the_public_columns_print_in_every_format(lake, form):
    for table, columns in PUBLIC.items():
        out = (
            trimarf("sql", f"SELECT {columns} FROM {table};", "--lake", lake, "--format", form).succeeds().out
        )
        assert "object_id" in out and len(out.splitlines()) >= 2


def test_every_model_is_valid_and_passes_its_tests_in_a_new_and_a_finished_lake(lake, tmp_path):
    Change(open_lake(tmp_path / "new")).apply()
    for place in (tmp_path / "new", lake):
        db = query.connect(open_lake(place))
        for name, tests in sql_models.tests().items():
            query.rows(db, f"FROM {name}")
            assert [test.name for test in tests if query.rows(db, test.sql)] == []


def test_the_ready_queries_run_by_name(lake):
    names = [path.stem for path in QUERIES.glob("*.sql")]
    assert [name for name in names if trimarf("sql", name, "--lake", lake).code] == []
    assert sql(lake, "commonest_names") == [("barrel", 1, 1.0), ("tree", 1, 1.0), ("vase", 1, 1.0)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_query_file_as_editors_save_it(lake, tmp_path, encoding):
    (tmp_path / "q.sql").write_bytes(
        "-- é\r\nSELECT name FROM captions WHERE source_id LIKE 'boîte%';\r\n".encode(encoding)
    )
    assert sql(lake, tmp_path / "q.sql") == [("barrel",)]


def test_text_stays_text(lake):
    texts = "SELECT '=1+1' AS a, '-3' AS b, -3 AS c, '[red]x' || chr(27) || '[2J' AS d"
    out = trimarf("sql", texts, "--lake", lake, "--format", "csv").succeeds().out
    assert list(csv.reader(io.StringIO(out)))[1][:3] == ["'=1+1", "-3", "-3"]
    assert "[red]x\\x1b[2J" in trimarf("sql", texts, "--lake", lake).succeeds().out
    assert sql(lake, texts)[0][0] == "=1+1"


def test_mistakes_get_one_line(lake, tmp_path):
    assert len(trimarf("sql", "SELECT nme FROM captions", "--lake", lake).fails("nme").err.splitlines()) == 1
    trimarf("sql", "missing.sql", "--lake", lake).fails("no query and no file")
    trimarf("sql", "SELECT 1", "--lake", tmp_path / "nowhere").fails("There is no lake")
    assert not (tmp_path / "nowhere").exists()


def test_status_and_settings(lake):
    out = trimarf("status", "--lake", lake).succeeds().out
    assert "4 objects (3 accepted, 1 failed)" in out and "broken" in out
    settings = list(csv.DictReader(io.StringIO(trimarf("settings", "--lake", lake, "--format", "csv").out)))
    assert {row["key"]: row["value"] for row in settings}["gate.threshold"] == "0.2"
    assert [row["key"] for row in settings if not row["meaning"]] == []
