"""The gate's threshold from matched and mismatched pairs, and the bandit's priors from review decisions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

from trimarf_assets.errors import TrimarfError
from trimarf_assets.settings.method import Selection


@dataclass(frozen=True)
class Gaussian:
    mean: float
    deviation: float


@dataclass(frozen=True)
class Calibration:
    threshold: float
    matched: Gaussian
    mismatched: Gaussian
    fnr: float
    """The share of the matched pairs that the threshold rejects."""
    fpr: float
    """The share of the mismatched pairs that it passes."""
    auc: float
    ks: float
    """The Kolmogorov-Smirnov distance between the two samples."""


def crossing(matched: Gaussian, mismatched: Gaussian) -> float:
    """Where the matched density rises above the mismatched one. This minimises FNR + FPR."""
    if matched.mean <= mismatched.mean:
        raise TrimarfError(
            "Matched pairs score no higher than mismatched ones, so no threshold separates them."
        )

    def log_ratio(x: float) -> float:
        return float(np.subtract(*(stats.norm.logpdf(x, g.mean, g.deviation) for g in (matched, mismatched))))

    # Where one curve is much the wider, the crossing lies outside the means, on the narrow one's flank.
    low, high = mismatched.mean, matched.mean
    if log_ratio(low) > 0:
        low -= 10 * mismatched.deviation
    if log_ratio(high) < 0:
        high += 10 * matched.deviation
    return float(optimize.brentq(log_ratio, low, high))


def calibrate(matched: ArrayLike, mismatched: ArrayLike) -> Calibration:
    """The paper's procedure, from the cosines of true pairs and of shuffled or rejected ones."""
    good, bad = np.asarray(matched, float), np.asarray(mismatched, float)
    if min(len(np.unique(good)), len(np.unique(bad))) < 2:
        raise TrimarfError("Calibration needs at least two different matched and two mismatched pairs.")
    fits = [Gaussian(float(sample.mean()), float(sample.std(ddof=1))) for sample in (good, bad)]
    threshold = crossing(*fits)
    return Calibration(
        threshold,
        matched=fits[0],
        mismatched=fits[1],
        fnr=float((good < threshold).mean()),
        fpr=float((bad >= threshold).mean()),
        auc=float(stats.mannwhitneyu(good, bad, method="asymptotic").statistic / (len(good) * len(bad))),
        ks=float(stats.ks_2samp(good, bad, method="asymp").statistic),
    )


def shuffled_pairs(
    clouds: np.ndarray, captions: np.ndarray, rounds: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """Cosines of (n, width) unit rows with their own partners, and with up to `rounds` others each."""
    order = np.random.default_rng(0).permutation(len(clouds))
    clouds, captions = clouds[order], captions[order]
    shifts = range(min(rounds + 1, len(clouds)))
    cosines = np.array([(clouds * np.roll(captions, shift, 0)).sum(1) for shift in shifts])
    return cosines[0][order.argsort()], cosines[1:].ravel()


def learn_priors(settings: Selection, feedback: Iterable[tuple[str, bool]]) -> dict[str, float]:
    """Priors by view, from (the caption's leading view, whether it was accepted) in the order decided.

    They start from `settings.prior`, so that giving the same decisions again changes nothing.
    """
    priors: dict[str, float] = {}
    for view, accepted in feedback:
        prior = priors.get(view, settings.prior)
        priors[view] = prior + settings.learning_rate * (accepted - prior)
    return settings.priors | priors
