"""`descriptions` and `instructions`, with fake models."""

from itertools import combinations

import numpy as np
import pytest

from tests import fakes
from tests.lakes import sql, trimarf
from tests.perception.decisions import decide
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.models.encoders import Points
from trimarf_assets.perception import instructions
from trimarf_assets.perception.clouds import overlap, shape_of, turned
from trimarf_assets.perception.data import update_instructions
from trimarf_assets.settings.perception import Examples


def block(*sides):
    xyz = np.random.default_rng(0).uniform(-0.5, 0.5, (500, 3)) * sides
    return Points(xyz / np.linalg.norm(xyz, axis=1).max(), np.zeros((500, 3), np.uint8), True)


def test_a_lake_of_captions_has_none_of_it(things):
    assert not (things / "weights").exists()
    assert [
        sql(things, f"FROM {name}") for name in ("descriptions", "instructions", "adapters", "pending")
    ] == [[]] * 4
    trimarf("run", "--lake", things, "--until", "descriptions", "--dry-run").fails("can't be estimated")


def test_paragraphs_follow_the_accepted_captions(things, models):
    def answer(chat, sample):
        return fakes.describe(chat, sample) if chat.images else f"{chat.opening} has golden wings."

    models.vlm.answer = answer
    decide(things, "vase", "reject")
    trimarf("run", "--lake", things, "--until", "instructions").succeeds()
    rows = sql(things, "SELECT caption, description, len(views), dropped, passed FROM descriptions")
    assert len(rows) == 4 and len(models.vlm.chats) == 3 * 10  # the copy shares its original's
    for caption, description, views, dropped, passed in rows:
        assert description.startswith(caption) and "wings" not in description
        assert (views, dropped, passed) == (9, ["It has golden wings."], True)
    assert sql(things, "SELECT count(*) FROM instructions WHERE task = 'description'") == [(3,)]
    paragraphs = (
        "SELECT count(*) FROM captions JOIN descriptions USING (object_id) WHERE long_caption = description"
    )
    assert sql(things, paragraphs) == sql(things, "SELECT count(long_caption) FROM captions") == [(4,)]

    models.vlm.calls.clear()
    decide(things, "barrel", "edit", "A pink elephant.", "elephant")
    assert sql(things, paragraphs) == sql(things, "SELECT count(long_caption) FROM captions") == [(3,)]
    trimarf("run", "--lake", things, "--until", "instructions").succeeds()
    assert len(models.vlm.chats) == 10
    [(object_id,)] = sql(things, "SELECT object_id FROM descriptions WHERE caption = 'A pink elephant.'")
    answers = sql(things, f"SELECT answer FROM instructions WHERE object_id = '{object_id}'")
    assert {("An elephant.",), ("Pink.",), ("Tall.",), ("A pink elephant.",)} <= set(answers)

    trimarf("remove", object_id, "--lake", things, "--yes").succeeds()
    for table in ("descriptions", "instructions"):
        assert not sql(things, f"FROM raw.{table} WHERE object_id = '{object_id}'")
        assert not any(b"elephant" in path.read_bytes() for path in (things / table).rglob("*.parquet"))


def test_a_paragraph_below_the_gate_teaches_nothing(things, models):
    decide(things, "vase", "edit", "A pink elephant.", "elephant")
    models.vlm.answer = lambda chat, sample: "A pink elephant."
    [(uri,)] = sql(things, "SELECT uri FROM objects WHERE source_id = 'vase'")
    trimarf("run", uri, "--lake", things, "--until", "descriptions").succeeds()
    assert sql(things, "SELECT description, passed FROM descriptions") == [("A pink elephant.", False)]
    version = update_instructions(open_lake(things))
    assert not sql(things, "FROM instructions WHERE task = 'description'")
    assert (
        update_instructions(open_lake(things)) == version
        and open_lake(things).delta("instructions").version() == 1
    )


def test_no_family_and_no_scene_crosses_the_split():
    objects = [
        instructions.Accepted(
            str(n), str(n // 2), f"tool {n % 9}", f"A red tool {n % 9}.", None, None, block(1, 1, 1)
        )
        for n in range(60)
    ]
    rows = list(instructions.examples(objects, Examples()))
    assert len({row["example_id"] for row in rows}) == len(rows)
    assert len({(int(row["object_id"]) // 2, row["split"]) for row in rows}) == 30
    scenes = {(row["scene"], row["split"]) for row in rows if row["task"] == "grounding"}
    assert len(scenes) == len(dict(scenes)) > 40 and set(dict(scenes).values()) == {"train", "test"}
    for scene, _ in scenes:
        for one, other in combinations([row for row in rows if row.get("scene") == scene], 2):
            assert one["question"] != other["question"]
            assert overlap(np.array(one["box"]), np.array(other["box"])) == 0


@pytest.mark.parametrize(
    ("sides", "shape"),
    [((1, 3, 1), "tall"), ((3, 1, 1), "long"), ((2, 2, 0.2), "flat"), ((1, 1, 1), "compact")],
)
def test_shape_does_not_depend_on_the_way_it_faces(sides, shape):
    points = block(*sides)
    assert {shape_of(Points(turned(points.xyz, angle), points.rgb, True)) for angle in (0, 0.7, 2)} == {shape}
