import re
from dataclasses import replace

import pytest

from tests.teaching.examples import COURSE, RENDER, ball, picture
from trimarf_assets.agents.facts import facts, shown
from trimarf_assets.agents.verifier import NO, QUESTION, YES
from trimarf_assets.errors import TrimarfError
from trimarf_assets.teaching.fitting import fit
from trimarf_assets.teaching.lessons import Judged, Lessons


def test_the_facts_are_measured():
    assert facts([picture()], RENDER) == "Colors: mostly blue, much black. Faces: few."
    lacking = RENDER | {"missing_textures": ["skin.png"], "faces": 50_000}
    assert facts([picture()], lacking) == "Colors: none. Faces: many."


def test_a_prompt_shows_opposite_views_while_there_are_any():
    views = ["back_left", "back_right", "front_left", "front_right"]
    assert [shown(views, turn) for turn in range(3)] == [
        ["front_right", "back_left"],
        ["front_left", "back_right"],
        [],
    ]
    assert shown(["top", "back_right"]) == ["back_right", "top"]


def test_a_recolored_lesson_says_the_color_that_it_shows():
    colors = set()
    for lesson in Lessons([ball()], replace(COURSE, epochs=60)):
        _, describe, *questions = lesson.exchanges
        (color,) = re.findall(r"A (\w+) ball", describe.answer)
        colors.add(color)
        assert re.match(rf"Colors: mostly (dark )?{color}", facts(lesson.images, RENDER))
        true = [f"A {color} ball", "with a black top", "with two round holes"]
        for exchange in questions:
            assert (exchange.answer == YES) == (exchange.question in [QUESTION.format(claim=c) for c in true])
    assert colors == {"red", "green", "blue", "purple"}


def test_the_models_false_clause_is_trained_against_and_its_unsure_one_left_alone():
    judged = Judged("A ball with a strap, a seam and a black top.", [True, False, None, True])
    exchanges = Lessons([ball("A ball.", [judged])], COURSE)[0].exchanges
    assert [(e.opening, e.answer) for e in exchanges if e.weight < 0] == [("A ball with", "a strap")]
    said = {(e.question, e.answer) for e in exchanges}
    assert (QUESTION.format(claim="with a strap"), NO) in said
    assert "A ball with a black top" in {answer for _, answer in said} and "seam" not in str(said)


def test_the_verifier_weighs_the_signal_that_tells_and_needs_both_verdicts():
    rows = [({"bias": 1, "telling": n % 2, "idle": n // 2 % 2}, bool(n % 2)) for n in range(80)]
    weights = fit(rows)
    assert weights["telling"] > 2 and abs(weights.get("idle", 0)) < 0.5
    with pytest.raises(TrimarfError, match="It has 40 and 0"):
        fit(rows[1::2])
