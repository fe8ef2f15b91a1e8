import json

import numpy as np
import pytest
from PIL import Image

from tests.doubt import raise_the_threshold
from tests.lakes import sql, trimarf, write_model
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake.store import among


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
    for source_id, query in queries.items():
        found = search(lake, *query)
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
    assert search(lake, "vase")[0] == can | {"status": "pending", "name": None, "caption": None}
    open_lake(lake).delete(STAGES["view_embeddings"].table, among("object_id", [can["object_id"]]))
    assert "can" not in [row["source_id"] for row in search(lake, "vase")]

    Change(open_lake(lake), pairs=["image_text.model=someone/other"]).apply()
    assert search(lake, "vase") == []  # the stored vectors are another encoder's


def test_mistakes_get_one_line(lake, source, tmp_path):
    (tmp_path / "notes.png").write_text("no picture")
    for query, saying in (
        (" ", "Say what"),
        ("chair.glb", "no file"),
        ("0" * 24, "no views"),
        (tmp_path / "notes.png", "Can't read the picture"),
        (source / "broken.glb", "HTML page"),
    ):
        trimarf("search", query, "--lake", lake).fails(saying)
