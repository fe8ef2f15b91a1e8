import numpy as np
import pytest
from scipy.stats import norm

from trimarf_assets.agents.calibration import Gaussian, calibrate, crossing, learn_priors, shuffled_pairs
from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.method import Selection


def test_the_densities_of_the_papers_fit_are_equal_at_the_threshold():
    """The paper's 0.551 solves the same equation with the sign of log(σ ratio) reversed."""
    threshold = crossing(Gaussian(0.65, 0.10), Gaussian(0.35, 0.15))
    assert norm.pdf(threshold, 0.65, 0.10) == pytest.approx(norm.pdf(threshold, 0.35, 0.15))
    assert threshold == pytest.approx(0.510, abs=1e-3)


def test_error_rates_match_those_of_the_distributions():
    dice = np.random.default_rng(0)
    result = calibrate(dice.normal(2, 1, 20_000), dice.normal(0, 1, 20_000))
    measured = (result.threshold, result.fnr, result.fpr, result.auc, result.ks)
    assert measured == pytest.approx((1, 0.159, 0.159, 0.921, 0.683), abs=0.015)


@pytest.mark.parametrize(("matched", "mismatched"), [([0.1, 0.2], [0.5, 0.6]), ([0.5], [0.1, 0.2])])
def test_pairs_that_give_no_threshold_are_refused(matched, mismatched):
    with pytest.raises(TrimarfError):
        calibrate(matched, mismatched)


def test_no_object_is_shuffled_onto_its_own_caption():
    matched, mismatched = shuffled_pairs(np.eye(4), np.diag([1.0, 2, 3, 4]))
    assert matched.tolist() == [1, 2, 3, 4]
    assert mismatched.tolist() == [0] * 12


def test_priors_follow_decisions_and_do_not_drift_when_given_them_again():
    decisions = [("front", True), ("back", False), ("front", True)]
    priors = learn_priors(Selection(), decisions)
    assert priors == pytest.approx({"front": 0.271, "back": 0.09})
    assert learn_priors(Selection(priors=priors), decisions) == priors
