"""The chance that each clause of the taught VLM's captions is true.

A logistic regression on a few signals and on the clause's words, fitted by `trimarf teach` to clauses that
were judged beside their renders.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from trimarf_assets.agents.clauses import Clause, split
from trimarf_assets.agents.colors import COLOR_WORDS, color_shares
from trimarf_assets.agents.facts import seen_colors
from trimarf_assets.models.vlm import VLM, Chat, Sample
from trimarf_assets.settings.method import VERIFIER

QUESTION = "Is this true of it? {claim}"
YES, NO = "Yes", "No"

_STUTTER = re.compile(r"\b(\w{3,})\b.*\b\1\b")

Signals = dict[str, float]


@dataclass(frozen=True)
class Described:
    """One object's captions, and the chat that they answer."""

    chat: Chat
    samples: Sequence[Sample]
    name: str


def truths(objects: Sequence[Described], vlm: VLM) -> list[list[list[float]]]:
    """By object, sample and clause."""
    weights = json.loads(VERIFIER.read_text())
    return [
        [
            [
                float(expit(sum(weights.get(name, 0) * value for name, value in row.items()))) * is_sound
                for row, is_sound in zip(rows, soundness(sample, described.name), strict=True)
            ]
            for sample, rows in zip(described.samples, own, strict=True)
        ]
        for described, own in zip(objects, signals(objects, vlm), strict=True)
    ]


def soundness(sample: Sample, name: str) -> list[bool]:
    """False for a clause that can't stand whatever the views show.

    That is a head that lacks the name, a clause that repeats a word or is about the same thing as an earlier
    one, and one that was cut off.
    """
    clauses = split(sample.text)
    nouns = [clause.noun for clause in clauses]
    sound = [
        clause.noun not in nouns[:place] and not _STUTTER.search(clause.text)
        for place, clause in enumerate(clauses)
    ]
    sound[0] &= set(_words(name)[-1:]) <= set(_words(clauses[0].text))
    sound[-1] &= not sample.cut_off
    return sound


def signals(objects: Sequence[Described], vlm: VLM) -> list[list[list[Signals]]]:
    """By object, sample and clause."""
    return [_signals(*pair) for pair in zip(objects, beliefs(objects, vlm), strict=True)]


def beliefs(objects: Sequence[Described], vlm: VLM) -> list[dict[str, float]]:
    """For each object, the VLM's log-odds that each distinct claim is true of the pictures."""
    asked = [
        {
            clause.claim: replace(
                described.chat,
                turns=(QUESTION.format(claim=clause.claim),),
                samples=1,
                temperature=0,
                max_tokens=1,
                opening="",
            )
            for sample in described.samples
            for clause in split(sample.text)
        }
        for described in objects
    ]
    replies = iter(vlm.reply([chat for own in asked for chat in own.values()]))
    return [{claim: odds_of_yes(next(replies).samples) for claim in own} for own in asked]


def odds_of_yes(answers: Sequence[Sample]) -> float:
    """The taught model says nothing but yes or no, so the likelier answer gives the odds of both."""
    if not answers or not answers[0].logprobs:
        return 0.0
    odds = float(logit(np.clip(np.exp(answers[0].logprobs[0]), 0.5, 0.999)))
    return odds if answers[0].text == YES else -odds


def _signals(described: Described, belief: Mapping[str, float]) -> list[list[Signals]]:
    captions = [split(sample.text) for sample in described.samples]
    said = [set(_words(sample.text)) for sample in described.samples]
    shares = color_shares(seen_colors(described.chat.images))

    def row(index: int, place: int, clause: Clause) -> Signals:
        logprobs = _logprobs(described.samples[index], clause)
        words = _words(clause.text)
        others = [*said[:index], *said[index + 1 :]] or said
        colors = [shares[COLOR_WORDS[word]] for word in words if word in COLOR_WORDS]
        return {
            "bias": 1.0,
            "is_head": float(place == 0),
            "place": float(place),
            "belief": belief[clause.claim],
            "logprob": sum(logprobs),
            "least_logprob": min(logprobs, default=0.0),
            "recurrence": min((sum(word in own for own in others) for word in words), default=0)
            / len(others),
            # From 0, for a colour on a twentieth of the pixels or more, down to -3.9 for one on none.
            "color_support": float(np.log(np.clip(min(colors, default=1) / 0.05, 0.02, 1))),
            # Some words are seldom right. Each is weak evidence, so the fit's penalty holds it back more.
            **{f"{'part' if place else 'head'}: {word}": 0.5 for word in _words(clause.claim)[1:]},
        }

    return [[row(index, *numbered) for numbered in enumerate(own)] for index, own in enumerate(captions)]


def _logprobs(sample: Sample, clause: Clause) -> list[float]:
    """Of the tokens that end inside the clause. The words of a forced opening have none."""
    pieces = sample.pieces or ()
    ends = np.cumsum([len(piece) for piece in pieces]) + len(sample.text) - len("".join(pieces).rstrip())
    tokens = zip(ends, sample.logprobs or (), strict=False)
    return [logprob for end, logprob in tokens if clause.start < end <= clause.end]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())
