from dataclasses import replace

import numpy as np
import pytest

from tests.teaching.examples import COURSE, RENDER, ball, picture
from trimarf_assets.agents.facts import facts, shown
from trimarf_assets.agents.lens import read_lens
from trimarf_assets.errors import TrimarfError
from trimarf_assets.teaching.fitting import fit, fit_lens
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


def captions_of(lesson):
    _, captions = lesson.answers.values()
    return captions


def test_a_lesson_holds_two_of_an_objects_captions():
    example = replace(ball("A ball."), others=["A blue ball.", "A round ball."])
    taught = [{a.text for a in captions_of(lesson)} for lesson in Lessons([example], COURSE)]
    assert {len(own) for own in taught} == {2} and set().union(*taught) == set(example.captions)


def test_the_models_own_caption_steers_it_clause_by_clause():
    judged = Judged("A ball with a strap, a seam and a black top.", [True, False, None, True])
    (own,) = [a for a in captions_of(Lessons([ball("A ball.", [judged])], COURSE)[0]) if a.verdicts]
    assert (own.text, own.verdicts, own.weight) == (judged.caption, judged.verdicts, 0)


def test_the_verifier_weighs_the_signal_that_tells_and_needs_both_verdicts():
    rows = [({"bias": 1, "telling": n % 2, "idle": n // 2 % 2}, bool(n % 2)) for n in range(80)]
    weights = fit(rows)
    assert weights["telling"] > 2 and abs(weights.get("idle", 0)) < 0.5
    with pytest.raises(TrimarfError, match="It has 40 and 0"):
        fit(rows[1::2])


def test_the_lens_moves_a_look_to_its_own_name_and_survives_saving(tmp_path):
    names = np.eye(4, dtype=np.float32)[:3]
    looks = np.array([[0.5, 0.6, 0, 0.6], [0, 0.8, 0, -0.6], [0, 0, 1, 0]], np.float32)
    assert (looks @ names.T).argmax(1).tolist() == [1, 1, 2]
    fit_lens(looks, [0, 1, 2], names, 20, "abc").save(tmp_path / "lens.npz")
    lens = read_lens(tmp_path / "lens.npz")
    assert lens.revision == "abc" and (lens(looks) @ names.T).argmax(1).tolist() == [0, 1, 2]
