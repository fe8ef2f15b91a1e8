import math
import re

import pytest

from tests.teaching.examples import picture
from trimarf_assets.agents.verifier import Described, signals, soundness, truths
from trimarf_assets.models.vlm import Chat, Reply, Sample


class Doubter:
    """Sees no strap."""

    def __init__(self):
        self.asked = []

    def reply(self, chats):
        self.asked += [chat.turns[0] for chat in chats]
        return [Reply((Sample("No" if "strap" in c.turns[0] else "Yes", (math.log(0.9),)),)) for c in chats]


def written(text):
    pieces = tuple(re.findall(r" ?\w+|\W", f" {text}"))
    return Sample(text, tuple(-3.0 if "strap" in piece else -0.1 for piece in pieces), pieces=pieces)


BALL = Described(
    Chat((picture(),), ("Describe it.",), seed=0),
    [written("A blue ball with a red strap and a black top."), written("A blue ball with a black top.")],
    "ball",
)


def test_each_clause_gets_its_own_signals_and_a_claim_is_asked_once():
    vlm = Doubter()
    (((head, strap, top), _),) = signals([BALL], vlm)
    assert len(vlm.asked) == 3
    assert [row["logprob"] for row in (head, strap, top)] == pytest.approx([-0.3, -3.2, -0.3])
    assert (strap["belief"], top["belief"]) == pytest.approx((-math.log(9), math.log(9)))
    assert (strap["recurrence"], top["recurrence"]) == (0, 1)
    assert strap["color_support"] < -3 and top["color_support"] == 0


def test_the_shipped_weights_doubt_an_invented_clause():
    (((head, strap, top), _),) = truths([BALL], Doubter())
    assert strap < 0.4 and min(head, top) > 0.7


@pytest.mark.parametrize(
    ("sample", "name", "sound"),
    [
        (Sample("A goal with a net net.", None), "goal", [True, False]),
        (Sample("A man in a black coat.", None), "man", [True, True]),
        (Sample("A red stool with legs.", None), "office chair", [False, True]),
        (Sample("A desk with a red top and a flat top on legs.", None), "desk", [True, True, False]),
        (Sample("A desk with a drawer and a small", None, cut_off=True), "desk", [True, True, False]),
    ],
)
def test_some_clauses_never_stand(sample, name, sound):
    assert soundness(sample, name) == sound
