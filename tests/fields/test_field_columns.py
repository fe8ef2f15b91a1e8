"""Fields and manifests' columns, from the settings to `captions`."""

import csv
import json
import shutil
from datetime import UTC, datetime

import duckdb
import pyarrow as pa

import trimarf_assets
from tests.fakes import color_in, describe
from tests.lakes import catalog, sql, trimarf, work
from trimarf_assets.agents.forms import ALWAYS_ASKED
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.estimate import estimate
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.planner import needed_for
from trimarf_assets.lake import query, shell
from trimarf_assets.lake.review_tables import CORRECTIONS
from trimarf_assets.reserved import RESERVED
from trimarf_assets.search import finding
from trimarf_assets.sources.survey import Survey

KIND = "fields.kind.values=[barrel, tree]"
LEGS, GREEN = "fields.legs=How many legs has it?", "fields.green=Is it green?"


def configure(lake, *pairs):
    change = Change(open_lake(lake), pairs=pairs)
    redone = change.redone
    change.apply()
    work(lake)
    return redone


def column(lake, names):
    return sql(lake, f"SELECT {names} FROM captions ORDER BY source_id")


def answering(**said):
    """A strong VLM, which answers those of the keys that it is asked for."""

    def answer(chat, sample):
        keys = json.loads(chat.schema)["properties"]
        form = json.loads(describe(chat, sample)) if "caption" in keys else {}
        given = {"green": color_in(chat.images[0]) == "green"} | said
        return json.dumps(form | {key: value for key, value in given.items() if key in keys})

    return answer


def asked(models):
    """The user's fields in each request so far, and whether it asked for a caption."""
    keys = [json.loads(chat.schema)["properties"] for chat in models.vlm.chats]
    models.vlm.calls.clear()
    return [([key for key in own if key not in RESERVED], "caption" in own) for own in keys]


def test_the_default_models_answer_closed_fields_and_say_what_they_cannot(lake, models):
    models.vlm.answer = lambda chat, sample: "Yes" if color_in(chat.images[0]) == "green" else "No"
    live, before = trimarf_assets.connect(lake), column(lake, "caption, updated_at")
    assert "kind" not in live.sql("FROM captions").columns
    result = trimarf("run", "--lake", lake, "--set", KIND, "--set", GREEN, "--set", LEGS).succeeds()
    assert "so legs will be null" in result.err
    expected = [("tree", True, None), ("barrel", False, None), ("other", False, None)]
    assert column(lake, "kind, green, legs") == expected
    assert column(lake, "caption, updated_at") == before
    assert [chat.turns[0] for chat in models.vlm.chats] == ["Is it green? Answer yes or no."] * 3
    assert sql(lake, "SELECT DISTINCT unanswered FROM stg_answers WHERE field = 'legs'") == [
        ("needs_a_strong_vlm",)
    ]
    for db in (live, duckdb.connect().execute(shell.script(open_lake(lake)))):
        assert db.sql("SELECT kind, green, legs FROM captions ORDER BY source_id").fetchall() == expected
    configure(lake, "fields.kind=null")
    assert column(lake, "green")[0] == (True,) and len(models.vlm.chats) == 3
    assert sql(lake, "FROM pending") == []


def test_a_strong_vlm_is_asked_each_field_once(lake, models):
    models.vlm.answer = answering(
        kind="Barrel.", legs="4", note=None, size="huge", is_scene=False, quality=0.8
    )
    configure(lake, "vlm.model=strong", KIND, GREEN)
    assert all(name in models.vlm.chats[0].turns[0] for name in ("Is it green?", '"tree"', *ALWAYS_ASKED))
    assert asked(models) == [(["kind", "green"], True)] * 3
    traits = sql(lake, "SELECT DISTINCT name, value FROM stg_vlm_traits WHERE name NOT IN ('kind', 'green')")
    assert sorted(traits) == [("is_scene", "false"), ("quality", "0.8")]
    before = column(lake, "caption, updated_at")

    assert configure(lake, LEGS, "fields.note=What is written on it?", "fields.size=How tall is it?") == 0
    assert asked(models) == [(["legs", "note", "size"], False)] * 3
    assert column(lake, "kind, green, legs, note, size")[0] == ("barrel", True, 4.0, None, None)
    reasons = "SELECT DISTINCT field, unanswered FROM stg_answers WHERE value IS NULL ORDER BY 1"
    assert sql(lake, reasons) == [("note", "cannot_tell"), ("size", "unfit_reply")]

    assert configure(lake, "fields.note=null") == 0 and asked(models) == []
    assert sql(lake, "SELECT sum(images)::INT FROM field_answers") == [(12,)]

    change = Change(open_lake(lake), pairs=["fields.kind.values=[tree, vase]"])
    assert change.redone == 3
    change.apply()
    assert column(lake, "kind, legs") == [(None, 4.0)] * 3
    work(lake)
    assert asked(models) == [(["kind"], False)] * 3
    # "Barrel" is no longer listed, so the encoders stand in.
    assert column(lake, "kind") == [("tree",), ("other",), ("vase",)]
    assert column(lake, "caption, updated_at") == before


def test_a_dry_run_prices_a_field_that_is_added_later(lake, models):
    models.vlm.answer = answering()
    configure(lake, "vlm.model=strong", "vlm.input_price=1", "vlm.output_price=1")
    opened = open_lake(lake)
    change = Change(opened, pairs=[LEGS])
    found = estimate(Survey(opened, change.state), change.settings, needed_for())
    assert (found.for_the_vlm, found.for_fields) == (0, 3) and 0.004 < found.cost < 0.006


def test_a_person_wins_until_the_list_drops_their_answer(lake):
    configure(lake, KIND, LEGS)
    [(ball, content)] = sql(lake, "SELECT object_id, content_hash FROM objects WHERE source_id = 'ball'")
    about = {"object_id": ball, "content_hash": content, "kind": "field", "corrected_at": datetime.now(UTC)}
    said = {"kind": "barrel", "legs": "3"}
    rows = [about | {"correction_id": name, "name": name, "value": value} for name, value in said.items()]
    open_lake(lake).append(CORRECTIONS, pa.Table.from_pylist(rows, CORRECTIONS.schema))
    configure(lake, "fields.kind.values=[barrel, tree, vase]")
    assert column(lake, "kind, legs")[0] == ("barrel", 3.0)
    configure(lake, "fields.kind.values=[tree, vase]")
    assert column(lake, "kind, legs")[0] == ("tree", 3.0)


def test_one_file_gets_its_fields(source, models):
    settings = {
        "views.size": 96,
        "gate.threshold": 0.2,
        "fields": {"kind": ["tree"], "green": "Is it green?"},
    }
    assert trimarf_assets.caption(source / "ball.glb", settings=settings).fields == {
        "kind": "tree",
        "green": True,
    }


def test_a_manifests_other_columns_are_carried_through(lake, source, tmp_path, models):
    shutil.copy(source / "ball.glb", tmp_path / "mine.glb")
    manifest = tmp_path / "shop.csv"
    headings = 'path,SKU,Status,kind,split,"Price ""$/m~""",thumb,,reason\n'
    manifest.write_text(
        f"{headings}mine.glb,00123,sold,toy,test,9.50,https://me:pw@x.test/a.png?key=1,x,it's"
    )
    catalog(lake, manifest, settings=[KIND])
    work(lake)
    [row] = query.rows(query.connect(open_lake(lake)), "FROM captions WHERE source = 'shop'")
    assert {name: value for name, value in row.items() if name not in RESERVED} == {
        "kind": "tree",
        "sku": "00123",
        "manifest_status": "sold",
        "manifest_kind": "toy",
        "manifest_split": "test",
        'price_"$/m~"': "9.50",
        "thumb": "https://x.test/a.png",
        "reason": "it's",
    }
    trimarf("status", "--lake", lake).succeeds()

    manifest.write_text("path,sku\nmine.glb,00124\n")
    assert catalog(lake, manifest) == 1 and sql(lake, "FROM pending") == []
    assert column(lake, "sku, kind")[-1] == ("00124", "tree")
    assert catalog(lake, manifest) == 0


def test_no_column_of_a_manifest_is_lost_to_a_name_that_the_lake_uses(lake, source, tmp_path):
    shutil.copy(source / "ball.glb", tmp_path / "mine.glb")
    for maker in ("Ada", "Bea"):
        line = {"path": "mine.glb", "": "0", "Type": "toy", "Made by": maker, "rendered": "twice"}
        (tmp_path / "shop.jsonl").write_text(json.dumps(line))
        catalog(lake, tmp_path / "shop.jsonl")
    work(lake)
    trimarf_assets.export_captions(tmp_path / "set", lake, format="trellis", where="source = 'shop'")
    [row] = csv.DictReader((tmp_path / "set" / "metadata.csv").read_text().splitlines())
    assert [row[name] for name in ("type", "manifest_made_by", "manifest_rendered")] == [
        "toy",
        "Bea",
        "twice",
    ]


def test_no_field_can_take_the_name_of_a_column(lake):
    own = {name for view in ("captions", "traits") for name, *_ in sql(lake, f"DESCRIBE {view}")}
    assert {*own, *finding.COLUMNS, *ALWAYS_ASKED} <= RESERVED
