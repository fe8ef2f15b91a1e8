"""From one description a view to one caption an object. Sentences are chosen whole, and never changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimarf_assets.agents.bandit import Choice
from trimarf_assets.agents.dialogue import fill
from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import content_words, sentences, whole_sentences, words
from trimarf_assets.models.vlm import Chat, Reply
from trimarf_assets.settings.method import Fusion, Turn

# A view's record with reviewers settles close calls, and never outweighs the evidence.
_PRIOR_WEIGHT = 0.1


@dataclass(frozen=True)
class Fused:
    caption: str
    score: float
    leading_view: str


def fuse(choices: Sequence[Choice], scores: Sequence[Row], settings: Fusion, merged: Reply | None) -> Fused:
    """`merged` is the VLM's reply to `merge_chat`, where the method asks for one."""
    ranked = sorted(choices, key=lambda choice: -(choice.score + _PRIOR_WEIGHT * choice.prior))
    if settings.method == "front_back":
        return _front_back(ranked, settings.priority)
    if settings.method == "score_aggregation":
        return _score_aggregation(scores)
    for sample in merged.samples if merged else ():
        if words(summary := whole_sentences(sample.text, sample.cut_off)):
            return Fused(summary, float(np.mean([c.score for c in choices])), ranked[0].view)
    return Fused(ranked[0].text, ranked[0].score, ranked[0].view)


def _front_back(ranked: Sequence[Choice], priority: float) -> Fused:
    """The paper's: the first sentence about the front or back, then the best of the other views."""
    first = [choice for choice in ranked if choice.view in {"front", "back"}]
    core = (first or ranked)[0]
    extra = [choice for choice in ranked if choice not in first and choice is not core][:1]
    caption = " ".join([sentences(core.text)[0], *(choice.text for choice in extra)])
    score = np.mean([core.score * (priority if first else 1), *(choice.score for choice in extra)])
    return Fused(caption, float(score), core.view)


def _score_aggregation(scores: Sequence[Row]) -> Fused:
    """ScoreAgg: the answer whose probability, summed over the views, is greatest.

    Without log-probabilities, an answer's share of a view's samples estimates its probability.
    """
    answers: dict[frozenset[str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in scores:
        answers[frozenset(content_words(row["text"]))][row["view"]].append(row)

    def probability(rows: list[Row]) -> float:
        if any(row["logprob"] is None for row in rows):
            return len(rows) / sum(row["view"] == rows[0]["view"] for row in scores)
        return float(np.exp(max(row["logprob"] for row in rows)))

    totals = {key: sum(map(probability, views.values())) for key, views in answers.items()}
    best = max(totals, key=totals.__getitem__)
    row = max(answers[best].values(), key=probability)[0]
    return Fused(row["text"], totals[best] / sum(totals.values()), row["view"])


def merge_chat(choices: Sequence[Choice], turn: Turn, seed: int) -> Chat:
    """Cap3D's last step: a language model, shown no picture, sums up the views' captions."""
    captions = "\n".join(f"- {choice.text}" for choice in choices)
    prompt = fill(turn.prompt, {"captions": captions})
    return Chat((), (prompt,), seed, max_tokens=turn.max_tokens, opening=turn.opening)
