"""Fits the verifier to judged clauses of objects that the adapter was not trained on."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from trimarf_assets.agents.clauses import split
from trimarf_assets.agents.facts import shown
from trimarf_assets.agents.verifier import Described, Signals, signals
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.models.vlm import VLM, Chat
from trimarf_assets.settings.method import Method
from trimarf_assets.teaching.lessons import Example

_FEWEST = 20


def judged_signals(
    example: Example, settings: Method, vlm: VLM, encoder: ImageTextEncoder
) -> list[tuple[Signals, bool]]:
    """The VLM captions the object as in a run, and each of its clauses that has a verdict gives a row."""
    images, dialogue = tuple(example.views[view] for view in shown(example.views)), settings.dialogue
    question = example.question(settings.taught.prompt, images)
    chat = Chat(images, (question,), 0, dialogue.samples, dialogue.temperature, settings.taught.max_tokens)
    samples = vlm.reply([chat])[0].samples
    views = dict(zip(example.views, encoder.embed_images(list(example.views.values())), strict=True))
    (found,) = signals([Described(chat, samples, example.name, views, example.render)], vlm, encoder)
    return [
        (row, example.verdicts[clause.claim])
        for sample, rows in zip(samples, found, strict=True)
        for clause, row in zip(split(sample.text), rows, strict=True)
        if clause.claim in example.verdicts
    ]


def fit(rows: Sequence[tuple[Signals, bool]]) -> dict[str, float]:
    """Each signal's weight."""
    verdicts = [verdict for _, verdict in rows]
    if min(verdicts.count(True), verdicts.count(False)) < _FEWEST:
        raise TrimarfError(
            f"The verifier needs {_FEWEST} true and {_FEWEST} false clauses of `tune` objects in judged.csv, "
            f"that the new adapter writes too. It has {verdicts.count(True)} and {verdicts.count(False)}."
        )
    names = list(rows[0][0])
    values = np.array([[row[name] for name in names] for row, _ in rows])
    weights = LogisticRegression(fit_intercept=False, max_iter=1000).fit(values, verdicts).coef_[0]
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)}
