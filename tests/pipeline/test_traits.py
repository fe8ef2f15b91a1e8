"""`traits`, and what its flags do to captions."""

import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
import trimesh

from tests.fakes import FakeEncoder, describe
from tests.frozen import CAPTIONS, thaw
from tests.lakes import ROOT, SMALL, catalog, sql, work
from trimarf_assets import caption
from trimarf_assets.agents.traits import concept_score
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.review_tables import CORRECTIONS
from trimarf_assets.models.loading import Encoders
from trimarf_assets.settings.changes import change
from trimarf_assets.settings.traits import Traits

PAIRS = SMALL[1::2]
FLAGGED = "SELECT source_id, reasons FROM captions WHERE status = 'review' ORDER BY 1"


def traits(lake, columns):
    return sql(lake, f"SELECT source_id, {columns} FROM traits JOIN objects USING (object_id) ORDER BY 1")


def rerun(lake, *pairs):
    Change(open_lake(lake), pairs=pairs).apply()
    work(lake)


def correct(lake, source_id, name, value):
    [ids] = sql(lake, f"SELECT object_id, content_hash FROM objects WHERE source_id = '{source_id}'")
    now = datetime.now(UTC)
    row = dict(zip(CORRECTIONS.schema.names, (str(now), *ids, "trait", name, value, "a", now), strict=True))
    open_lake(lake).append(CORRECTIONS, pa.Table.from_pylist([row], CORRECTIONS.schema))


def classifier(folder, labels, bias, **config):
    """It gives every picture the logits `bias`."""
    import torch
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = ViTForImageClassification(
        ViTConfig(image_size=32, id2label=dict(enumerate(labels)), **sizes, **config)
    )
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor(bias)
    model.save_pretrained(folder)
    ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return folder


@pytest.fixture
def teapots(tmp_path):
    """A folder with one teapot, and with two in one file."""
    one = trimesh.load_mesh(ROOT / "resources" / "samples" / "teapot.glb")
    one.visual = trimesh.visual.ColorVisuals(one, vertex_colors=(20, 20, 220))
    (folder := tmp_path / "pots").mkdir()
    one.export(folder / "one.glb")
    (one + one.copy().apply_translation(one.extents * [1.2, 0, 0])).export(folder / "two.glb")
    return folder


def test_each_scored_object_has_its_facts_group_and_split(lake):
    assert traits(lake, "faces, size_m, is_bare, is_rigged, is_flat, is_nsfw, group_id IS NOT NULL") == [
        (name, faces, pytest.approx(size), False, False, False, False, True)
        for name, faces, size in [("ball", 320, 2), ("boîte rouge", 12, 1), ("can", 128, 1)]
    ]


def test_two_teapots_go_to_a_person_until_that_is_corrected_or_turned_off(tmp_path, teapots, models):
    settings = [*PAIRS, "cloud.points=10000"]
    catalog(lake := tmp_path / "lake", teapots, settings=settings)
    work(lake)
    assert traits(lake, "is_multi_object, is_primitive") == [("one", False, False), ("two", True, False)]
    assert sql(lake, FLAGGED) == [("two", ["several_objects"])]
    alone = caption(teapots / "two.glb", settings=dict(pair.split("=") for pair in settings))
    assert (alone.status, alone.reasons) == ("review", ("several_objects",))
    correct(lake, "two", "is_multi_object", "false")
    assert sql(lake, FLAGGED) == [] and traits(lake, "is_multi_object")[1] == ("two", False)
    correct(lake, "two", "is_multi_object", None)
    assert len(sql(lake, FLAGGED)) == 1
    rerun(lake, "traits.review_several_objects=false")
    assert sql(lake, FLAGGED) == [] and traits(lake, "is_multi_object")[1] == ("two", True)


def test_a_concept_is_found_in_any_one_view():
    encoder = FakeEncoder()
    views = encoder.embed_texts(["a 3d model of a tree", "a 3d model of a spotted banana"])
    assert concept_score(views, ["a spotted banana"], encoder) > 0.5
    assert concept_score(views[:1], ["a spotted banana"], encoder) < 0.01


def test_own_classifiers_flag_and_score_without_the_vlm_and_a_person_outranks_them(lake, tmp_path, models):
    unsafe = classifier(tmp_path / "unsafe", ["normal", "rude", "worse"], np.log([0.4, 0.3, 0.3]).tolist())
    taste = classifier(tmp_path / "taste", ["score"], [6.5])
    rerun(
        lake,
        f"traits.nsfw_classifier.model={unsafe}",
        "traits.nsfw_classifier.labels=[rude, worse]",
        f"traits.aesthetic_classifier.model={taste}",
    )
    assert sql(lake, "SELECT DISTINCT is_nsfw, round(nsfw_score, 2), aesthetic_score FROM traits") == [
        (True, 0.6, 6.5)
    ]
    assert [reasons for _, reasons in sql(lake, FLAGGED)] == [["nsfw"]] * 3 and not models.vlm.chats
    correct(lake, "ball", "is_nsfw", "false")
    assert len(sql(lake, FLAGGED)) == 2
    rerun(lake, "traits.nsfw_classifier=null")
    correct(lake, "ball", "is_nsfw", "true")
    correct(lake, "ball", "quality", "0.25")
    assert sql(lake, FLAGGED) == [("ball", ["nsfw"])]
    assert traits(lake, "is_nsfw, quality")[0] == ("ball", True, 0.25)


@pytest.mark.parametrize("labels", ["[]", "[nsfw]"])
def test_a_classifier_without_the_labels_names_its_own(tmp_path, labels):
    folder = classifier(tmp_path, ["safe", "unsafe"], [0.0, 0.0])
    settings = change(
        None, [], [f"traits.nsfw_classifier.model={folder}", f"traits.nsfw_classifier.labels={labels}"]
    )
    with pytest.raises(TrimarfError, match=r"some of \[safe, unsafe\]"):
        Encoders(settings).classifier(settings.traits.nsfw_classifier)


def test_a_strong_vlm_outranks_the_scores_where_its_answer_makes_sense(lake, models):
    said = {
        "barrel": {"is_scene": True, "is_multi_object": True, "quality": 0.75},
        "tree": {"is_nsfw": True, "quality": 8},
        "vase": {},
    }

    def answer(chat, sample):
        form = json.loads(describe(chat, sample))
        return json.dumps(form | said[form["name"]])

    models.vlm.answer, before = answer, traits(lake, "is_scene, is_nsfw, quality")
    rerun(lake, "vlm.model=strong")
    assert traits(lake, "is_scene, is_nsfw, quality") == [
        ("ball", False, True, before[0][3]),
        ("boîte rouge", True, False, 0.75),
        before[2],
    ]
    assert sql(lake, FLAGGED) == [("ball", ["nsfw"]), ("boîte rouge", ["several_objects"])]


def test_no_caption_is_accepted_before_its_pictures_are_scored(tmp_path, source, models):
    catalog(lake := tmp_path / "lake", source, settings=PAIRS)
    work(lake, until="review_flags")
    assert [reasons for _, reasons in sql(lake, FLAGGED)] == [["unchecked"]] * 3
    work(lake)
    assert sql(lake, FLAGGED) == []


def test_an_earlier_lake_keeps_its_captions_and_gains_traits_without_the_vlm(tmp_path, models):
    lake = thaw("0.3.0", tmp_path)
    before = sql(lake, CAPTIONS)
    assert sql(lake, "FROM traits") == [] and any(status == "accepted" for *_, status in before)
    work(lake)
    assert sql(lake, CAPTIONS) == before and not models.vlm.chats
    known = "SELECT count(quality), count(faces), count(is_rigged) FROM traits"
    assert sql(lake, known) == [(len(before), len(before), 0)]


@pytest.mark.parametrize(
    ("encoder", "is_read_again"), [("google/siglip-base-patch16-224", False), ("other", True)]
)
def test_only_the_fitted_encoders_embeddings_are_used(models, encoder, is_read_again):
    from tests.agents.objects import settings_of, thing
    from trimarf_assets.agents.subject import Subject

    def scores(stored):
        rows = thing("red") | {"view_embeddings": [{"view": "front", "embedding": stored}]}
        return STAGES["trait_scores"].compute([Subject(rows["objects"][0], rows)], models)

    models.settings = settings_of("default", f"image_text.model={encoder}")
    one, other = np.eye(768)[:2]
    assert (scores(one) == scores(other)) == is_read_again


def test_a_classifiers_folder_enters_no_fingerprint():
    def identity(folder, revision):
        return Traits(nsfw_classifier={"model": folder, "revision": revision}).identity()

    assert identity("here", "1") == identity("moved", "1") != identity("here", "2")
