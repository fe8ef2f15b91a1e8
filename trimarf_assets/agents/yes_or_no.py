"""Answering yes or no without a strong VLM.

The small VLM judges what it sees, the glossary knows what things are for, and the caption may state it.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from trimarf_assets.agents.glossary import shipped_glossary
from trimarf_assets.agents.naming import front_first
from trimarf_assets.agents.sorting import states, terms_meant, what_they_are
from trimarf_assets.agents.subject import Subject
from trimarf_assets.models import Models
from trimarf_assets.models.vlm import Chat, Sample, Usage

# A logistic regression, fitted to model-labelled answers.
_BIAS, _SEEN, _KNOWN_TRUE, _KNOWN_FALSE, _SAID = 0.2, 0.7, 4.2, -3.4, 3.2
_KNOWN, _BLUR = 0.7, 0.05
"""From this likeness to one of its terms, the glossary is taken to know about a claim."""
_AROUND_THE_CLAIM = re.compile(
    r"^\w+ (?:(?:it|this|that|the|you|one)\b ?)?(?:(?:object|model|asset|item|thing)\b ?)?"
    r"(?:(?:an?|be|used|mostly)\b ?)*| it$"
)
_NEGATION = re.compile(r"\b(?:not?|non|never|without|free|lacks?|missing|other than|except)\b|n't")


def chances_of_yes(
    questions: Mapping[Subject, Sequence[str]], models: Models
) -> dict[Subject, list[tuple[float, Usage]]]:
    """For each object's questions, in order. The VLM reads one view, once for them all."""
    chats = [_chat(subject, question) for subject, own in questions.items() for question in own]
    replies = iter(models.vlm.reply(chats))
    known = {question: _knowledge(question, models) for own in questions.values() for question in own}
    found: dict[Subject, list[tuple[float, Usage]]] = {subject: [] for subject in questions}
    for (subject, own), things in zip(questions.items(), what_they_are(list(questions), models), strict=True):
        for question in own:
            reply, claim = next(replies), _claim(question)
            said = states(subject, re.sub(r"^(?:have|made)\b", "", claim))
            odds = _BIAS + _SEEN * _odds_of_yes(reply.samples) + things @ known[question] + _SAID * said
            found[subject].append((float(expit(odds)), reply.usage))
    return found


def _chat(subject: Subject, question: str) -> Chat:
    pictures = subject.images()
    return Chat((pictures[front_first(pictures)[0]],), (f"{question} Answer yes or no.",), 0, max_tokens=1)


def _odds_of_yes(answers: Sequence[Sample]) -> float:
    """The model says little but yes or no, so the likelier answer gives the log-odds of both."""
    if not answers or not answers[0].logprobs:
        return 0.0
    odds = float(logit(np.clip(np.exp(answers[0].logprobs[0]), 0.5, 0.999)))
    return odds if answers[0].text == "Yes" else -odds


def _claim(question: str) -> str:
    """From "Is it a vehicle?" to "vehicle". Empty for a negation, which only the VLM can follow."""
    question = question.lower().partition("?")[0].strip()
    return "" if _NEGATION.search(question) else _AROUND_THE_CLAIM.sub("", question).strip()


def _knowledge(question: str, models: Models) -> np.ndarray:
    """For each of the glossary's things, what it adds to the log-odds."""
    glossary = shipped_glossary()
    if not (claim := _claim(question)):
        return np.zeros(len(glossary.things))
    likeness = glossary.likeness([claim], models.sentence)
    holds = glossary.best_of_each(terms_meant(likeness)[None], 0)[0]
    return expit((likeness.max() - _KNOWN) / _BLUR) * (_KNOWN_TRUE * holds + _KNOWN_FALSE * (1 - holds))
