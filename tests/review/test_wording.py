import pytest

from trimarf_assets.review.rivals import rivals
from trimarf_assets.review.wording import name_for

RENDER = {"faces": 500, "has_color": True, "missing_textures": [], "textured": True}


@pytest.mark.parametrize(
    ("old_caption", "old_name", "caption", "name"),
    [
        ("A table.", "table", "an adjustable standing desk", "desk"),
        ("A table.", "table", "A brass table lamp with a shade.", "table lamp"),
        ("A table.", "table", "A lamp on a table.", "lamp"),
        ("A table.", "table", "A round table with three legs.", "table"),
        ("A car.", "car", "A red carpet.", "carpet"),
        ("A box.", "box", "A mug that is beside a box.", "mug"),
        ("A brown enclosed room.", "enclosure", "A red enclosed room.", "enclosure"),
        ("Ein roter Stuhl.", "Stuhl", "Ein blauer Stuhl mit vier Beinen.", "Stuhl"),
        ("赤い椅子。", "椅子", "青い椅子。", "椅子"),
    ],
)
def test_a_name_follows_what_the_caption_is_about(old_caption, old_name, caption, name):
    assert name_for(caption, old_caption, old_name) == name


def offered(caption, name, other_names=(), candidates=(), truth=0.9):
    plain = {"view": "front", "score": 0.5, "name": name, "gist": None, "cut_off": False}
    scores = [plain | {"dropped": [], "caption_truth": 0.9} | own for own in candidates]
    gated = plain | {"caption": caption, "other_names": other_names, "caption_truth": truth}
    return [rival["caption"] for rival in rivals(gated, scores, RENDER, 0.5)]


@pytest.mark.parametrize(
    ("caption", "name", "other", "rival"),
    [
        ("An oven with a red door.", "oven", "pizza oven", "A pizza oven with a red door."),
        ("A blue dome with a solar panel.", "dome", "pastry", "A blue pastry."),
        ("A cabinet with a clock.", "cabinet", "wall clock", "A wall clock."),
        ("A clock with a clock.", "clock", "wall clock", "A wall clock."),
        ("A wooden spatula.", "spatula", "wooden spoon", "A wooden spoon."),
        ("A tall perfume bottle.", "perfume", "decanter", "A decanter."),
        ("A white block of food.", "food", "tray", "A tray."),
        ("A low-poly test tube.", "test tube", "ballpoint pens", "Ballpoint pens."),
        ("Ein roter Stuhl.", "chair", "stool", None),
    ],
)
def test_a_runner_up_name_keeps_only_what_makes_sense_of_it(caption, name, other, rival):
    assert offered(caption, name, [other]) == ([rival] if rival else [])


def test_a_runner_up_name_inherits_no_words_that_failed_their_check():
    assert offered("A tall bed with a blanket.", "bed", ["bunk bed"], truth=0.1) == ["A bunk bed."]


def test_no_candidate_is_offered_that_failed_a_check():
    candidates = [
        {"text": "A clock with a red rim.", "dropped": ["with a pendulum"]},
        {"text": "A round clock with a pendulum."},
        {"text": "A square clock.", "caption_truth": 0.2},
        {"text": "A wall clock with a clock."},
        {"text": "A clock with a", "cut_off": True},
        {"text": "The clock."},
    ]
    assert offered("A clock.", "clock", candidates=candidates) == ["A clock with a red rim."]
