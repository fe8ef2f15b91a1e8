"""The small fits that go with the adapter: the probe, the verifier, and the lens for naming."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from trimarf_assets.agents.clauses import split
from trimarf_assets.agents.facts import shown
from trimarf_assets.agents.lens import Lens
from trimarf_assets.agents.verifier import Signals, signals
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.vlm import VLM, Chat
from trimarf_assets.settings.method import Method
from trimarf_assets.teaching.lessons import Example

_FEWEST = 20
_LEAST_WEIGHT = 0.02
_PROBE_FREEDOM = 0.002
_LENS_STEPS, _LENS_RANK = 60, 128
"""Stopping early is what keeps the lens small, so that it spares the names that it never saw."""


def judged_signals(example: Example, settings: Method, vlm: VLM) -> list[tuple[Signals, bool]]:
    """The VLM captions the object as in a run, and each distinct clause that has a verdict gives a row."""
    images, dialogue = tuple(example.views[view] for view in shown(example.views)), settings.dialogue
    question = example.question(settings.taught.prompt, images)
    chat = Chat(images, (question,), 0, dialogue.samples, dialogue.temperature, settings.taught.max_tokens)
    samples = vlm.reply([chat])[0].samples
    distinct = {
        clause.claim: row
        for sample, rows in zip(samples, signals(samples, images), strict=True)
        for clause, row in zip(split(sample.text), rows, strict=True)
    }
    return [(row, example.verdicts[claim]) for claim, row in distinct.items() if claim in example.verdicts]


def fit(rows: Sequence[tuple[Signals, bool]]) -> dict[str, float]:
    """Each signal's weight."""
    verdicts = [verdict for _, verdict in rows]
    if min(verdicts.count(True), verdicts.count(False)) < _FEWEST:
        raise TrimarfError(
            f"The verifier needs {_FEWEST} true and {_FEWEST} false clauses of `tune` objects in judged.csv, "
            f"that the new adapter writes too. It has {verdicts.count(True)} and {verdicts.count(False)}."
        )
    signal = DictVectorizer()
    values = signal.fit_transform([row for row, _ in rows])
    weights = LogisticRegression(fit_intercept=False, max_iter=1000).fit(values, verdicts).coef_[0]
    found = zip(signal.feature_names_, weights.round(3).tolist(), strict=True)
    return {name: weight for name, weight in found if abs(weight) >= _LEAST_WEIGHT}


def fit_probe(rows: Sequence[tuple[np.ndarray, bool]]) -> np.ndarray | None:
    """From states of the model to the log-odds that their clause is true: the weights, then the bias."""
    verdicts = [verdict for _, verdict in rows]
    if min(verdicts.count(True), verdicts.count(False)) < _FEWEST:
        return None
    states = np.array([state for state, _ in rows])
    mean, spread = states.mean(0), states.std(0) + 1e-6
    fitted = LogisticRegression(C=_PROBE_FREEDOM, max_iter=1000).fit((states - mean) / spread, verdicts)
    weights = fitted.coef_[0] / spread
    return np.append(weights, fitted.intercept_[0] - mean @ weights).astype(np.float32)


def fit_lens(looks: np.ndarray, named: Sequence[int], names: np.ndarray, scale: float, revision: str) -> Lens:
    """Descends on the cross-entropy of each of (objects, width) `looks` being its row of (names, width)."""
    mean, names = looks.mean(0), names - names.mean(0)
    centred = looks - mean
    change, shift = np.zeros((len(mean), len(mean)), looks.dtype), np.zeros_like(mean)
    for _ in range(_LENS_STEPS):
        errors = softmax(scale * (looks + centred @ change + shift) @ names.T, axis=1)
        errors[np.arange(len(looks)), named] -= 1
        slopes = errors @ names / len(looks)
        change -= 2 * centred.T @ slopes
        shift -= 0.3 * slopes.sum(0)
    left, sizes, right = np.linalg.svd(change)
    down, up = (left * sizes)[:, :_LENS_RANK], right[:_LENS_RANK]
    return Lens(revision, down, up, shift - mean @ down @ up)
