import numpy as np
import pytest

from trimarf_assets.agents.bandit import choose, play
from trimarf_assets.settings.method import Selection


def scored(text, cluster, rewards, confidence, canonical=True):
    """Its own view is the first."""
    row = {"view": "front", "text": text, "cluster": cluster, "canonical": canonical, "rewards": rewards}
    return row | {"score": rewards[0], "confidence_score": confidence}


SCORES = [
    scored("A lid.", 0, [0.8, 0.1, 0.1], confidence=0.5),
    scored("A pot.", 1, [0.7, 0.7, 0.7], confidence=0.6),
    scored("A hat.", 2, [0.5, 0.2, 0.2], confidence=0.4),
    scored("One hat.", 2, [0.4, 0.2, 0.2], confidence=0.9, canonical=False),
]


@pytest.mark.parametrize(
    ("strategy", "winner"),
    [
        ("ucb1", "A pot."),
        ("thompson", "A pot."),
        ("epsilon_greedy", "A pot."),
        ("max_score", "A lid."),
        ("max_confidence", "One hat."),
        ("weighted_vote", "A hat."),
        ("concatenation", "A lid. A pot. A hat."),
    ],
)
def test_each_strategy_picks_by_its_own_rule(strategy, winner):
    assert choose(SCORES, Selection(strategy=strategy), seed=0).text == winner


def test_ucb1_favours_the_best_arm_and_explores_more_with_a_larger_c():
    rewards = np.array([[0.3], [0.6]])
    timid, bold = (play(rewards, Selection(exploration=c), 0.1, seed=0)[0] for c in (0, 0.5))
    assert timid.tolist() == [1, 49]
    assert 1 < bold[0] < bold[1]
