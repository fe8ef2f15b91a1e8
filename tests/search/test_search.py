import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from tests.doubt import raise_the_threshold
from tests.lakes import sql, trimarf, work, write_model
from trimarf_assets import search_objects
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import REVIEW_DECISIONS
from trimarf_assets.lake.store import among
from trimarf_assets.review.desk import Desk, Search
from trimarf_assets.search import finding
from trimarf_assets.search.keywords import entry, keywords


def search(lake, *arguments):
    return json.loads(trimarf("search", *arguments, "--lake", lake, "--format", "json").succeeds().out)


def test_a_text_a_picture_a_model_and_an_id_find_their_object(lake, tmp_path):
    pixels = np.zeros((40, 60, 4), np.uint8)
    pixels[:, :, 1] = 200  # green, but transparent
    pixels[10:20, 10:20] = (20, 20, 220, 255)
    Image.fromarray(pixels).save(picture := tmp_path / "Photo.PNG")
    [(ball,)] = sql(lake, "SELECT object_id FROM objects WHERE source_id = 'ball'")
    queries = {
        "boîte rouge": ("a", "red", "barrel"),
        "can": (picture,),
        "ball": (write_model(tmp_path / "mine.glb", "green", "can"),),
    }
    for source_id, wanted in queries.items():
        found = search(lake, *wanted)
        assert len(found) == 3 and found[0]["source_id"] == source_id
        assert found[0]["similarity"] > 0.9 > found[1]["similarity"]
    [itself] = search(lake, ball, "--limit", 1)
    assert (itself["source_id"], itself["similarity"]) == ("ball", pytest.approx(1, abs=0.001))


def test_it_follows_the_lake_and_covers_every_status(lake):
    assert search(lake, "vase")[0]["status"] == "accepted"
    raise_the_threshold(lake)
    [can] = search(lake, "vase", "--limit", 1)
    assert can["status"] == "review"
    open_lake(lake).delete(STAGES["gated_captions"].table, among("object_id", [can["object_id"]]))
    uncaptioned = {"status": "pending", "name": None, "caption": None, "match": can["similarity"]}
    assert search(lake, "vase")[0] == can | uncaptioned
    open_lake(lake).delete(STAGES["view_embeddings"].table, among("object_id", [can["object_id"]]))
    assert "can" not in [row["source_id"] for row in search(lake, "vase")]

    Change(open_lake(lake), pairs=["image_text.model=someone/other"]).apply()
    assert search(lake, "vase") == []  # the stored vectors are another encoder's


def test_mistakes_get_one_line(lake, source, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    for wanted, saying in (
        (" ", "Say what"),
        ("chair.glb", "no file"),
        ("0" * 24, "no views"),
        (tmp_path / "notes.png", "Can't read the picture"),
        (source / "broken.glb", "HTML page"),
    ):
        trimarf("search", wanted, "--lake", lake).fails(saying)


def first(lake, *arguments):
    return search(lake, *arguments)[0]["source_id"]


def test_a_use_a_title_and_a_persons_caption_find_their_object(lake):
    assert first(lake, "something that gives shade") == "ball"  # it is captioned as a tree
    assert first(lake, "BOITES") == "boîte rouge"
    [row] = query.rows(query.connect(open_lake(lake)), "FROM stg_captions WHERE source_id = 'can'")
    said = {"decision_id": "1", "decision": "edit", "name": "樽", "decided_at": datetime.now(UTC)}
    for number, (caption, words) in enumerate([("A Ming jar.", "ming"), ("蓋のない赤い樽。", "赤い")]):
        edit = row | said | {"decision_id": str(number), "caption": caption}
        open_lake(lake).append(REVIEW_DECISIONS, pa.Table.from_pylist([edit], REVIEW_DECISIONS.schema))
        found, second, _ = search(lake, words)
        assert found["source_id"] == "can" and found["match"] > second["match"] + 0.005


def test_what_a_caption_denies_is_no_keyword():
    said = entry({"name": "cart", "caption": "A grey wooden cart without wheels.", "hint": "OldCart_02"})
    assert set(said.words) == set(keywords("Gray wood carts, old, 02"))


def test_a_condition_is_applied_before_the_limit(lake, monkeypatch):
    monkeypatch.setattr(finding, "_LEADERS", 2)  # so that one of the two is not among them
    Change(open_lake(lake), pairs=["fields.kind=[tree, vase, barrel]"]).apply()
    work(lake)
    for kind in ("tree", "barrel"):
        [found] = search(lake, "a blue vase", "--limit", 1, "--where", f"kind = '{kind}' AND faces > 0 -- ok")
        assert found["kind"] == kind
    typed = """vase kind="tree" faces>9 is_scene=false name!=it's"""
    with Desk(open_lake(lake), "reviewer 1", None) as desk:
        assert [row["source_id"] for row in desk.objects(Search(like=typed, status=""))["rows"]] == ["ball"]
    assert search_objects("a vase", lake, where="kind = 'other'") == []
    trimarf("search", "a vase", "--lake", lake, "--where", "sort = 'tree'").fails("--where: ")
