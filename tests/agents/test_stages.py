"""The seven stages together, with fake models."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.agents.objects import AXES, OBLIQUE, picture, run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm, color_in, describe
from trimarf_assets.agents.planning import planned_chats
from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.changes import profile_names


def verdicts(tables):
    gated = tables["gated_captions"].join(tables["review_flags"].select("object_id", "reasons"), "object_id")
    return gated.rows_by_key("object_id", named=True, unique=True)


@pytest.mark.parametrize("profile", profile_names())
@pytest.mark.parametrize("logprobs", [True, False])
def test_every_profile_captions_and_accepts_true_objects(profile, logprobs):
    tables = run([thing("red"), thing("blue")], settings_of(profile), FakeModels(FakeVlm(logprobs=logprobs)))
    found = {key: (row["name"], row["passed"], row["reasons"]) for key, row in verdicts(tables).items()}
    assert found == {"red": ("barrel", True, []), "blue": ("vase", True, [])}
    assert tables["candidate_captions"]["confidence"].is_null().all() != logprobs


@pytest.mark.parametrize("profile", ["default", "paper", "cap3d"])
def test_rows_do_not_depend_on_batch_mates_or_on_the_order_of_rows(profile):
    alone = run([thing("green")], settings_of(profile))
    reordered = {name: rows[::-1] for name, rows in thing("green").items()}
    together = run([thing("red", views=AXES), reordered, thing("blue")], settings_of(profile))
    for name in alone.keys() - reordered.keys():
        assert_frame_equal(together[name].filter(object_id="green"), alone[name])


def test_the_paper_profile_follows_the_papers_dialogue_and_formulas():
    models = FakeModels()
    tables = run([thing("red", views=AXES)], settings_of("paper"), models)
    candidates = tables["candidate_captions"]
    assert len(candidates) == 6 * 5
    assert set(candidates["turns"].list.len()) == {3}
    last = models.vlm.chats[-1]
    assert len(last.turns) == 5 and "view" in last.turns[0] and last.temperature == 0.7

    scores = tables["caption_scores"].join(candidates, ["view", "sample"]).filter(view="front")
    cosines = scores["cosines"].list.get(scores["views"][0].to_list().index("front")).to_numpy()
    expected = 0.8 * np.exp(-scores["confidence"].to_numpy()) + 0.2 * np.exp(cosines) / np.exp(cosines).sum()
    assert scores["score"].to_numpy() == pytest.approx(expected)
    assert scores["canonical"].sum() == scores["cluster"].n_unique()

    winners = tables["bandit_selections"]
    core = winners.filter("leading").row(0, named=True)
    extra = winners.filter(~pl.col("view").is_in(["front", "back"]))["view_score"].max()
    assert core["view"] in {"front", "back"}
    assert core["score"] == pytest.approx((1.2 * core["view_score"] + extra) / 2)
    assert set(winners["pulls"].list.sum()) == {50}


def test_blank_views_reach_no_model():
    models = FakeModels()
    tables = run([thing("red", blank=OBLIQUE[1:]), thing("blue", blank=OBLIQUE)], models=models)
    assert {image for chat in models.vlm.chats for image in chat.images} == {picture("red")}
    embedded = tables["view_embeddings"].select("object_id", "view", "error_kind").rows()
    assert embedded == [("red", OBLIQUE[0], None), ("blue", None, "blank")]


def test_a_refusal_fails_only_its_object():
    vlm = FakeVlm(lambda chat, sample: None if color_in(chat.images[0]) == "red" else describe(chat, sample))
    tables = run([thing("red"), thing("blue")], models=FakeModels(vlm))
    assert tables["candidate_captions"].filter(object_id="red")["error_kind"].to_list() == ["declined"]
    assert list(verdicts(tables)) == ["blue"]


def test_declined_views_are_replaced_and_their_cost_is_counted():
    first = FakeModels()
    run([thing("red")], models=first)
    shown = {chat.images for chat in first.vlm.chats}
    vlm = FakeVlm(lambda chat, sample: None if chat.images in shown else describe(chat, sample))
    tables = run([thing("red")], models=FakeModels(vlm))
    assert "barrel" in verdicts(tables)["red"]["caption"]
    assert tables["candidate_captions"]["images"].sum() == sum(
        len(c.images) for c in vlm.chats if c.max_tokens > 1
    )


def test_the_papers_sentences_stay_intact():
    answer = "The image shows a low-poly red barrel with no lid. It has seven hoops, e.g. one in the middle."
    models = FakeModels(FakeVlm(lambda chat, sample: answer))
    row = verdicts(run([thing("red", views=AXES)], settings_of("paper"), models))["red"]
    assert (row["name"], row["caption"]) == ("barrel", f"{answer.partition(' It')[0]} {answer}")


def test_an_opening_of_ones_own_gives_no_colour_to_a_person_or_to_a_bare_mesh():
    def opening(name, **facts):
        models = FakeModels(FakeVlm(lambda chat, sample: name))
        turns = "dialogue.turns=[{prompt: Describe it., opening: '{a_colored_name} with'}]"
        run([thing("red", **facts)], settings_of("default", turns, "naming.vocabulary="), models)
        return models.vlm.chats[-1].opening

    assert [opening("cup"), opening("man")] == ["A red cup with", "A man with"]
    assert opening("cup", has_color=False) == "A cup with"


def test_review_reasons():
    things = [thing("red", cloud_color="blue"), thing("green", missing_textures=["bark.png"]), thing("blue")]
    settings = settings_of("default", "review.critical_categories=[vases, ree]")
    found = verdicts(run(things, settings))
    assert "below_threshold" in found["red"]["reasons"]
    assert found["green"]["reasons"] == ["missing_texture"]
    assert found["blue"]["reasons"] == ["critical_category"]


def test_the_gate_never_runs_without_a_threshold_but_can_be_turned_off():
    with pytest.raises(TrimarfError, match="trimarf calibrate"):
        run([thing("red")], settings_of("default", "gate.threshold=null"))
    off = settings_of("default", "gate.threshold=null", "gate.enabled=false")
    row = verdicts(run([thing("red", cloud_color="blue")], off))["red"]
    assert row["passed"] and row["similarity"] is None


@pytest.mark.parametrize("recipe", [["default"], ["paper"], ["cap3d"], ["default", "vlm.model=strong"]])
def test_the_plan_counts_the_requests_of_an_object_that_stays_in_doubt(recipe):
    settings, models = settings_of(*recipe, "naming.enough_certainty=2"), FakeModels()
    run([thing("red")], settings, models)
    plan, chats = planned_chats(settings, views=4), [c for c in models.vlm.chats if c.max_tokens > 1]
    assert (plan.requests, plan.images) == (len(chats), sum(len(chat.images) for chat in chats))
    assert plan.output_tokens == sum(chat.samples * chat.max_tokens for chat in chats)


def test_default_sends_a_third_of_the_papers_images_and_a_fifth_of_its_tokens_at_most():
    plan = planned_chats(settings_of(), views=4)
    assert plan.images <= 10
    assert plan.input_tokens + plan.output_tokens <= 4500
