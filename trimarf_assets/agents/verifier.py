"""The chance that each clause of the taught VLM's captions is true.

A logistic regression on a few signals and on the clause's words, fitted by `trimarf teach` to clauses that
were judged beside their renders.
"""

import json
import re
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from trimarf_assets.agents.clauses import Clause, split
from trimarf_assets.agents.colors import COLOR_WORDS, color_shares
from trimarf_assets.agents.facts import seen_colors
from trimarf_assets.models.vlm import Sample
from trimarf_assets.settings.method import VERIFIER

Signals = dict[str, float]


def truths(samples: Sequence[Sample], images: Sequence[bytes]) -> list[list[float]]:
    """By sample and clause. The samples are one object's captions, written from these pictures."""
    weights = json.loads(VERIFIER.read_text())
    return [
        [float(expit(sum(weights.get(signal, 0) * value for signal, value in row.items()))) for row in rows]
        for rows in signals(samples, images)
    ]


def signals(samples: Sequence[Sample], images: Sequence[bytes]) -> list[list[Signals]]:
    """By sample and clause."""
    said = [set(_words(sample.text)) for sample in samples]
    shares = color_shares(seen_colors(images))

    def row(index: int, place: int, clause: Clause) -> Signals:
        sample = samples[index]
        tokens = clause.tokens(_token_ends(sample))
        logprobs = (sample.logprobs or ())[tokens.start : tokens.stop]
        words = _words(clause.text)
        others = [*said[:index], *said[index + 1 :]] or said
        colors = [shares[COLOR_WORDS[word]] for word in words if word in COLOR_WORDS]
        return {
            "bias": 1.0,
            "is_head": float(place == 0),
            "place": float(place),
            "belief": float(np.mean(sample.beliefs[tokens.start : tokens.stop] or 0)),
            "logprob": sum(logprobs),
            "least_logprob": min(logprobs, default=0.0),
            "recurrence": min((sum(word in own for own in others) for word in words), default=0)
            / len(others),
            # From 0, for a colour on a twentieth of the pixels or more, down to -3.9 for one on none.
            "color_support": float(np.log(np.clip(min(colors, default=1) / 0.05, 0.02, 1))),
            # Some words are seldom right. Each is weak evidence, so the fit's penalty holds it back more.
            **{f"{'part' if place else 'head'}: {word}": 0.5 for word in _words(clause.claim)[1:]},
        }

    return [
        [row(index, *numbered) for numbered in enumerate(split(own.text))]
        for index, own in enumerate(samples)
    ]


def _token_ends(sample: Sample) -> list[int]:
    """Where in the text each token ends. The words of a forced opening have no tokens."""
    pieces = sample.pieces or ()
    ends = np.cumsum([len(piece) for piece in pieces]) + len(sample.text) - len("".join(pieces).rstrip())
    return ends.tolist()


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
