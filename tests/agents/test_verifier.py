import pytest

from tests.fakes import written
from tests.teaching.examples import picture
from trimarf_assets.agents.verifier import signals, truths

BALL = [
    written(caption, doubted="strap")
    for caption in ("A blue ball with a red strap and a black top.", "A blue ball with a black top.")
]


def test_each_clause_gets_its_own_signals():
    (head, strap, top), _ = signals(BALL, [picture()])
    assert [row["logprob"] for row in (head, strap, top)] == pytest.approx([-0.9, -0.9, -0.9])
    assert (head["belief"], strap["belief"], top["belief"]) == pytest.approx((6, -8 / 3, 6))
    assert (strap["recurrence"], top["recurrence"]) == (0, 1)
    assert strap["color_support"] < -3 and top["color_support"] == 0


def test_the_shipped_weights_doubt_an_invented_clause():
    (head, strap, top), _ = truths(BALL, [picture()])
    assert strap < 0.4 and min(head, top) > 0.7
