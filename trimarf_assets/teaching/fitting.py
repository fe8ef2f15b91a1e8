"""Fits the verifier to judged clauses of objects that the adapter was not trained on."""

from collections.abc import Sequence

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from trimarf_assets.agents.clauses import split
from trimarf_assets.agents.facts import shown
from trimarf_assets.agents.verifier import Signals, signals
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.vlm import VLM, Chat
from trimarf_assets.settings.method import Method
from trimarf_assets.teaching.lessons import Example

_FEWEST = 20
_LEAST_WEIGHT = 0.02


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
