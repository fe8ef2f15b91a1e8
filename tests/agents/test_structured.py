"""The recipe for strong VLMs keeps their text, whatever form it comes in."""

import json

import pytest

from tests.agents.objects import OBLIQUE, picture, run, settings_of, thing
from tests.fakes import FakeModels, FakeVlm
from trimarf_assets.agents.forms import read_form
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.vlm import Sample

FORM = {
    "name": "barrel",
    "caption": 'A low-poly red barrel stamped "No. 7 {dry}", without wheels.',
    "english_gist": "a red barrel",
    "short_caption": "A stamped red barrel.",
    "colors": ["red"],
    "materials": [],
    "tags": ["low-poly", "wheels", "container"],
    "long_caption": "A red barrel with seven hoops. It has no lid, and is worn.",
}
JAPANESE = FORM | {
    "name": "樽",
    "caption": "蓋のない赤い樽。　「7」と書いてある。",
    "colors": ["赤"],
    "tags": [],
}
WHOLE = json.dumps(FORM)
ECHO = "what it is, as a common noun of at most three words. A barrel."


def captioned(*answers, pairs=(), **facts):
    """The gated row with its reasons, and the chats, where the VLM gives these answers in turn."""
    waiting = [each if isinstance(each, str | None) else json.dumps(each) for each in answers]
    models = FakeModels(FakeVlm(lambda chat, sample: waiting.pop(0)))
    tables = run([thing("red", **facts)], settings_of("default", "vlm.model=strong", *pairs), models)
    assert not waiting and len(tables["candidate_captions"]) == 1
    if error := tables["candidate_captions"]["error_kind"].item():
        return error, models.vlm.chats
    row = tables["gated_captions"].row(0, named=True)
    assert tables["bandit_selections"]["arms"].to_list() == [[row["caption"]]]
    return row | {"reasons": tables["review_flags"]["reasons"].item().to_list()}, models.vlm.chats


def test_one_request_shows_every_view_and_tells_the_facts():
    row, [chat] = captioned(FORM, textured=False)
    assert chat.images[0] == picture("red", OBLIQUE.index("front_left")) and len(chat.images) == 4
    assert chat.schema and not chat.opening and chat.samples == 1
    assert all(fact in chat.turns[0] for fact in ("5,000 triangles", "red 100%", "no texture", "in English"))
    assert all(row[key] == FORM[key] for key in ("name", "caption", "short_caption", "long_caption"))
    assert (row["tags"], row["reasons"]) == (["barrel", "red", "low-poly", "container"], [])


@pytest.mark.parametrize(
    ("text", "long_caption"),
    [
        (f"Here you are:\n```json\n{json.dumps(FORM, indent=2)}\n```\nAnything else?", FORM["long_caption"]),
        (f"[{WHOLE}]", FORM["long_caption"]),
        (WHOLE.replace("hoops. It", "hoops.\nIt"), FORM["long_caption"]),
        (WHOLE[:-20], None),
        (WHOLE[: WHOLE.index("a red barrel") + 3], None),
        (FORM["caption"], None),
    ],
    ids=["fenced", "listed", "line break", "cut in the paragraph", "cut after the caption", "prose"],
)
def test_the_caption_survives_any_wrapping(text, long_caption):
    row, _ = captioned(text)
    assert [row[key] for key in ("name", "caption", "long_caption")] == [
        "barrel",
        FORM["caption"],
        long_caption,
    ]
    assert row["reasons"] == [] and "wheels" not in row["tags"]


def test_json_that_breaks_off_anywhere_never_gives_part_of_a_field():
    forms = [read_form(Sample(WHOLE[:end], None, cut_off=True)) for end in range(1, len(WHOLE) + 1)]
    found = {(key, str(value)) for form in forms if form for key, value in vars(form).items() if value}
    assert found == {(key, str(value)) for key, value in FORM.items() if value}


@pytest.mark.parametrize(
    "first",
    [None, WHOLE[:45], WHOLE.replace('\\"', '"'), "{'caption': 'A keg.'}", '{"caption": 7}', "...", ECHO],
)
def test_a_reply_without_a_caption_is_followed_by_one_plain_question(first):
    row, [_, second] = captioned(first, "A red barrel.")
    assert row["caption"] == "A red barrel." and not second.schema and "JSON" not in second.turns[0]
    assert captioned(first, first)[0] == "declined"


@pytest.mark.parametrize(
    "answers",
    [
        [JAPANESE],
        [JAPANESE | {"english_gist": "赤い樽"}, "a red barrel"],
        [JAPANESE["caption"], "a red barrel"],
    ],
    ids=["with a gist", "with a useless gist", "prose"],
)
def test_another_language_is_kept_and_checked_through_its_gist(answers):
    row, chats = captioned(*answers, pairs=["language=Japanese"])
    assert (row["caption"], row["gist"], row["reasons"]) == (JAPANESE["caption"], "a red barrel", [])
    assert "in Japanese" in chats[0].turns[0]


def test_a_paragraph_of_prose_becomes_the_long_caption_if_a_sentence_can_be_had():
    paragraph = " ".join(["A red barrel stands here."] * 15)
    row, _ = captioned(paragraph, "A red barrel.")
    assert (row["caption"], row["long_caption"]) == ("A red barrel.", paragraph)
    assert captioned(paragraph, paragraph)[0]["caption"] == paragraph


def test_a_caption_that_can_not_be_checked_waits_for_a_person():
    row, _ = captioned(JAPANESE["caption"], JAPANESE["caption"], pairs=["language=ja"])
    assert row["caption"] == JAPANESE["caption"] and "unchecked_language" in row["reasons"]


@pytest.mark.parametrize(
    ("changes", "facts", "reason"),
    [
        ({"caption": "A blue vase.", "english_gist": "a blue vase"}, {}, "below_threshold"),
        ({"caption": "A blue vase."}, {}, "uncertain_name"),
        ({"caption": "A black man in a red barrel."}, {}, "person_color"),
        ({"caption": "A red plastic barrel."}, {"textured": False}, "unseen_look"),
        ({}, {"has_color": False}, "unseen_look"),
        (JAPANESE | {"english_gist": "a red barrel with a gun"}, {}, "critical_category"),
    ],
)
def test_checks_flag_and_never_rewrite(changes, facts, reason):
    row, _ = captioned(FORM | changes, **facts)
    assert row["caption"] == (FORM | changes)["caption"] and reason in row["reasons"]


def test_the_model_chooses_the_recipe_and_only_a_strong_one_takes_a_language():
    remote = "vlm.base_url=http://127.0.0.1:1/v1"
    copy = "vlm.model=models/SmolVLM-500M-Instruct"
    recipes = {
        ("default",): "taught",
        ("default", copy): "taught",
        ("default", remote): "structured",
        ("scene", "vlm.model=Qwen/Qwen2.5-VL-7B-Instruct"): "structured",
        ("paper",): "dialogue",
        ("paper", remote): "dialogue",
        ("default", "dialogue.turns=[{prompt: Hi}]"): "dialogue",
    }
    for given, recipe in recipes.items():
        settings = settings_of(*given)
        assert (settings.recipe, bool(settings.adapter)) == (recipe, recipe == "taught")
    with pytest.raises(TrimarfError, match=r"^language=Japanese needs a VLM"):
        settings_of("default", "language=Japanese")
