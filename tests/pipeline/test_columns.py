import json
import runpy

import pytest

from tests.lakes import ROOT, catalog, trimarf, write_files
from trimarf_assets.engine.lakes import LAYOUT, open_lake
from trimarf_assets.lake import views
from trimarf_assets.lake.columns import Dictionary
from trimarf_assets.lake.sql_models import SqlFile


@pytest.fixture
def dictionary(tmp_path):
    return Dictionary.of(open_lake(tmp_path))


def meanings(dictionary, name):
    return {column.name: column.description for column in dictionary.columns(name)}


def test_every_column_has_a_description_and_every_description_a_column(dictionary):
    models = views.models(LAYOUT)
    found = {name: meanings(dictionary, name) for name in (*models, *dictionary.contents())}
    assert [f"{name}.{column}" for name in found for column, text in found[name].items() if not text] == []
    assert [f"{name}.{c}" for name in models for c in models[name].described if c not in found[name]] == []


def test_the_manuals_page_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_columns_page.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run tools/write_columns_page.py."


@pytest.mark.parametrize(
    ("select", "origin"),
    [
        ("SELECT similarity AS x FROM duplicates", "duplicates"),
        ("SELECT b.similarity AS x FROM duplicates JOIN groups AS b USING (object_id)", "groups"),
        (
            "WITH t AS (FROM groups) SELECT similarity AS x FROM t SEMI JOIN duplicates USING (object_id)",
            "groups",
        ),
        ("SELECT similarity AS x FROM (SELECT max(similarity) AS similarity FROM groups)", "groups"),
        ("SELECT similarity AS x FROM (SELECT avg(similarity) AS similarity FROM groups)", None),
        ("SELECT 1 - similarity AS x FROM groups", None),
    ],
)
def test_a_column_that_is_only_passed_on_keeps_its_description(tmp_path, monkeypatch, select, origin):
    models = views.models(LAYOUT) | {"mine": SqlFile("mine", "marts", select)}
    definitions = views.definitions(LAYOUT) | {"mine": select}
    monkeypatch.setattr(views, "models", lambda layout: models)
    monkeypatch.setattr(views, "definitions", lambda layout: definitions)
    dictionary = Dictionary.of(open_lake(tmp_path))
    assert meanings(dictionary, "mine") == {"x": meanings(dictionary, origin)["similarity"] if origin else ""}


def test_the_command_lists_a_lakes_own_columns_too(tmp_path, models):
    lake, manifest = tmp_path / "lake", write_files(tmp_path, "a.glb") / "list.csv"
    manifest.write_text("path,maker\na.glb,Ann\n")
    catalog(lake, manifest, settings=["fields.wheeled.question=Does it have wheels?"])

    rows = json.loads(trimarf("columns", "captions", "--lake", lake, "--format", "json").succeeds().out)
    listed = {row["column"]: (row["type"], row["meaning"]) for row in rows}
    assert listed["wheeled"] == ("BOOLEAN", "Your field: Does it have wheels?")
    assert listed["maker"] == ("VARCHAR", "The column maker of the object's manifest.")
    assert "review_queue" in trimarf("columns", "--lake", tmp_path / "none").succeeds().out
    trimarf("columns", "caption", "--lake", lake).fails("no table named 'caption'")
