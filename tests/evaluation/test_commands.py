import gzip
import json

import pytest

from tests.lakes import COLORS, SMALL, sql, trimarf, write_model
from trimarf_assets.agents.clauses import split
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation.content import Lineup
from trimarf_assets.lake import query


def evaluate(labels, lake):
    rows = json.loads(trimarf("evaluate", labels, "--lake", lake, "--format", "json").succeeds().out)
    return {row["metric"]: row for row in rows}


def test_a_manifest_gives_a_table_and_a_report(lake, tmp_path):
    (tmp_path / "labels.csv").write_text(
        "path,label,synonyms,reference\n"
        "boîte rouge.glb,oil barrel,,A red barrel with a round top.\n"
        "ball.glb,oak,tree|shrub,A green tree.\n"
        "more/can.glb,<script>lamp,,A lamp.\n"
        "broken.glb,chair,,\n",
        encoding="utf-8",
    )
    found = evaluate(tmp_path / "labels.csv", lake)
    values = {metric: row["value"] for metric, row in found.items()}
    assert (values["type_accuracy"], values["type_accuracy_no_synonyms"], values["accepted"]) == (
        0.5,
        0.25,
        0.75,
    )
    assert values["accuracy_of_accepted"] == pytest.approx(2 / 3)
    assert values["gate_auc_shuffled"] == 1 and values["cider"] > 0
    assert found["clip_score"]["self_judged"] and not found["type_accuracy"]["self_judged"]
    assert sql(lake, "SELECT value FROM evaluations WHERE metric = 'type_accuracy'") == [(0.5,)]
    page = (lake / "reports" / "evaluation.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;lamp" in page and "<script>" not in page


def test_clauses_are_scored_where_they_are_labelled(lake, tmp_path):
    said = {key: split(text) for key, text in sql(lake, "SELECT source_id, caption FROM captions")}
    (tmp_path / "labels.csv").write_text(
        "id,true_clauses,false_clauses\n"
        f"boîte rouge,with a spout | {said['boîte rouge'][0].claim.upper()},with a lid\n"
        f"ball,{said['ball'][0].claim}.,\n"
        f"can,,{said['can'][0].claim}\n",
        encoding="utf-8",
    )
    found = evaluate(tmp_path / "labels.csv", lake)
    assert found["true_clauses"]["value"] == pytest.approx(2 / 3)
    assert found["labelled_clauses"]["value"] == pytest.approx(3 / sum(map(len, said.values())))


def test_singling_out_counts_a_caption_only_where_its_object_comes_first(lake, models):
    db = query.connect(open_lake(lake))
    said = dict(sql(lake, "SELECT object_id, caption FROM captions ORDER BY 1"))
    lineup, (first, second, third) = Lineup(db, list(said), models.image_text), said
    assert lineup.singled_out(said).value == 1
    assert lineup.singled_out(said | {first: said[second]}).value == pytest.approx(2 / 3)
    assert lineup.singled_out(said | {first: None, third: None}).value == pytest.approx(1 / 3)


def test_the_pipelines_own_encoder_is_no_judge(lake, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\ncan,chair\nball,tree\n")
    assert evaluate(tmp_path / "labels.csv", lake)["singled_out"]["objects"] == 2
    own = open_lake(lake).settings().image_text.model
    result = trimarf("evaluate", tmp_path / "labels.csv", "--lake", lake, "--judge", own).succeeds()
    assert "singled_out" not in result.out and "helps to make these captions" in result.err


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("excel.csv", "Source ID;Label\r\nboîte rouge; Barrel \r\ncan;chair\r\n;\r\n".encode("utf-8-sig")),
        (
            "excel.txt",
            "file\tclass\r\nboîte rouge.glb\tbarrel\r\n.\\more\\can.glb\tchair\r\n".encode("utf-16"),
        ),
        (
            "lines.jsonl",
            '{"id": "boîte rouge", "label": "barrel"}\n{"id": "can", "label": "chair"}\n'.encode(),
        ),
        (
            "lvis.json.gz",
            gzip.compress(json.dumps({"barrel_(cask)": ["boîte rouge"], "chair": ["can", "x"]}).encode()),
        ),
    ],
    ids=["semicolons", "utf-16", "json lines", "lvis"],
)
def test_labels_as_they_are_saved(lake, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    accuracy = evaluate(tmp_path / name, lake)["type_accuracy"]
    assert (accuracy["value"], accuracy["objects"]) == (0.5, 2)


@pytest.mark.parametrize(
    ("data", "saying"),
    [
        (b"id,colour\ncan,blue\n", "needs a column `label`"),
        (b"id,label\nother,chair\n", "labels none"),
        (b"id,label\ncan,chair, red\n", "more cells"),
        ("id,label\nboîte rouge,barrel\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_unusable_labels_get_their_reason(lake, tmp_path, data, saying):
    (tmp_path / "labels.csv").write_bytes(data)
    trimarf("evaluate", tmp_path / "labels.csv", "--lake", lake).fails(saying)


def test_calibration_needs_enough_objects(lake):
    trimarf("calibrate", "--lake", lake).fails("needs 20 captioned objects")


def test_an_unknown_encoder_is_calibrated_before_it_gates(tmp_path, models):
    source, lake = tmp_path / "classes", tmp_path / "lake"
    for color, thing in zip(COLORS, ("barrel", "tree", "vase", "chair"), strict=True):
        for number in range(5):
            write_model(source / thing / f"{color}{number}.glb", color, stretch=1 + number / 10)
    other = ("--set", "cloud_encoder.model=someone/other")
    trimarf("run", source, "--lake", lake, *SMALL[:4], *other).fails("trimarf calibrate")

    models.vlm.calls.clear()
    out = trimarf("calibrate", "--lake", lake, "--labels", source).succeeds().out
    assert "shuffled" in out and "wrong by the labels" in out
    trimarf("run", "--lake", lake).succeeds()
    [(least,)] = sql(lake, "SELECT min(similarity) FROM gated_captions")
    assert 0.1 < open_lake(lake).settings().gate.threshold < least + 0.1
    assert not models.vlm.calls
    assert evaluate(source, lake)["type_accuracy"]["value"] == 0.75
