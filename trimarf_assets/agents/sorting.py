"""Answering a closed list without a strong VLM.

A list of kinds, uses or places is answered from what the object is, which the glossary then places. Colours
are measured. Any other list, such as of materials or styles, is answered from the views and the caption.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import expit, softmax

from trimarf_assets.agents.colors import COLOR_WORDS, color_shares, pictured_colors
from trimarf_assets.agents.glossary import listed, shipped_glossary
from trimarf_assets.agents.naming import common_names, phrase
from trimarf_assets.agents.stated import MATERIAL_WORDS, affirmed
from trimarf_assets.agents.subject import Subject
from trimarf_assets.agents.words import content_words, words
from trimarf_assets.models import Models
from trimarf_assets.settings.fields import OTHER, UserField
from trimarf_assets.shipped import RESOURCES

# A phrase means the terms that are nearly as like it as the likest is, if that is like it at all.
_RELATED, _NEARLY, _BLUR = 0.42, 0.08, 0.02
_SAME = 0.72
"""The cosine from which two words are taken for one."""
_STEP = 1.5
"""In log-odds, for each step from a name to its kind: a stool is a seat sooner than it is furniture."""
_NAME_SHARE = 0.45
_TIE_BREAK = 0.5
"""The weight of the views where other evidence comes first."""
_SHARE = 1.3
"""The weight of the logarithm of a colour's share."""
_SAID, _UNLISTED = 2.0, -1.0
"""In log-odds: for a look that the caption states, and for one that the list leaves out."""
_BETWEEN_PHRASES = re.compile(r"[,;/&()]| and | or |\bsuch as\b|\be\.g\.|\betc\b")

Phrases = Sequence[list[str]]
"""For each value, what the user said of it and then the value itself, which may be a code."""


def chances(field: UserField, objects: Sequence[Subject], models: Models) -> np.ndarray:
    """(objects, choices). Each row sums to 1."""
    meanings = {value: meaning for value, meaning in field.meanings.items() if value.lower() != OTHER}
    phrases = [_phrases(value, meaning) for value, meaning in meanings.items()]
    # Each of these has a column for each value, and one more for `other`.
    if np.mean([_color_in(own) is not None for own in phrases]) > 0.5:
        found = _by_color(phrases, objects, models)
    elif (unlisted := _unlisted_looks(phrases, models)) is not None:
        found = _by_look(phrases, unlisted, objects, models)
    else:
        found = _by_kind(phrases, objects, models)
    places = {value: place for place, value in enumerate(meanings)}
    found = found[:, [places.get(value, -1) for value in field.choices]] + 1e-12
    return found / found.sum(1, keepdims=True)


def what_they_are(objects: Sequence[Subject], models: Models) -> np.ndarray:
    """(objects, the glossary's things). The chance goes partly by the settled name, partly by the views."""
    glossary = shipped_glossary()
    names, rows = common_names(models.image_text)
    fits = np.full((len(objects), len(glossary.things)), -1e3)
    fits[:, glossary.places_of(names)] = _fits(rows, objects, models)
    found = softmax(fits, axis=1)
    for row, fit, subject in zip(found, fits, objects, strict=True):
        if (named := glossary.find(subject.rows("gated_captions")[0]["name"] or "")) is not None:
            # "Chair" leaves it to the views to say what kind of chair.
            members = glossary.members(named)
            row *= 1 - _NAME_SHARE
            row[members] += _NAME_SHARE * softmax(fit[members])
    return found


def terms_meant(likeness: np.ndarray) -> np.ndarray:
    """(phrases, terms) to (terms,): the chance that one of the phrases means each of the glossary's terms."""
    least = np.maximum(likeness.max(1, keepdims=True) - _NEARLY, _RELATED)
    return expit((likeness - least) / _BLUR).max(0)


def states(subject: Subject, text: str) -> bool:
    """Whether the object's caption has all the words of a text."""

    def of(text: str) -> set[str]:
        return content_words(" ".join(MATERIAL_WORDS.get(word, word) for word in words(text)))

    (gated,) = subject.rows("gated_captions")
    return bool(wanted := of(text)) and wanted <= of(affirmed(gated["gist"] or gated["caption"]))


def _phrases(value: str, meaning: str) -> list[str]:
    value = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", value)
    # In a path such as `Furniture > Seating`, the last part says it all.
    parts = _BETWEEN_PHRASES.split(f"{meaning}, {value.rpartition('>')[2]}".lower())
    return list(dict.fromkeys(" ".join(said) for part in parts if (said := words(part)))) or [value]


def _by_kind(phrases: Phrases, objects: Sequence[Subject], models: Models) -> np.ndarray:
    glossary = shipped_glossary()
    meant = np.array([terms_meant(glossary.likeness(own, models.sentence)) for own in phrases])
    is_listed = glossary.best_of_each(meant.max(0, keepdims=True), 0)[0]
    claims = np.exp(glossary.best_of_each(np.log(meant + 1e-9), _STEP))
    rows = models.image_text.embed_texts([phrase(own[0]) for own in phrases])
    leanings = softmax(_TIE_BREAK * _fits(rows, objects, models), axis=1)
    things = what_they_are(objects, models)
    # Each thing's chance is divided among the values that claim it.
    found = (things * is_listed / (leanings @ claims)) @ claims.T * leanings
    return np.c_[found, things @ (1 - is_listed)]


def _color_in(phrases: Sequence[str]) -> str | None:
    return COLOR_WORDS.get(phrases[0].rpartition(" ")[2])


def _by_color(phrases: Phrases, objects: Sequence[Subject], models: Models) -> np.ndarray:
    """Mostly by each colour's share of the pixels. The grey that stands for missing colours is `other`."""
    colors = [_color_in(own) for own in phrases]
    unlisted = sorted(set(COLOR_WORDS.values()) - {*colors, "silver", "gold"})
    scores = _TIE_BREAK * _looks_like([*(own[0] for own in phrases), *unlisted], objects, models)
    for row, subject in zip(scores, objects, strict=True):
        shares = color_shares(np.concatenate([pictured_colors(view) for view in subject.images().values()]))
        row += _SHARE * np.log([shares.get(color or "", 0) + 0.02 for color in (*colors, *unlisted)])
    found = _with_other(scores, len(phrases))
    found[[not subject.has_own_colors for subject in objects]] = [0] * len(phrases) + [1]
    return found


def _unlisted_looks(phrases: Phrases, models: Models) -> list[str] | None:
    """For a list of looks, those of its family that it leaves out. None for a list of kinds."""
    values = models.sentence.embed_texts([own[0] for own in phrases])
    families = [(looks, values @ models.sentence.embed_texts(looks).T > _SAME) for looks in _families()]
    looks, alike = max(families, key=lambda family: family[1].any(1).sum())
    if alike.any(1).mean() > 0.5:
        return [look for look, is_listed in zip(looks, alike.any(0), strict=True) if not is_listed]
    known = [shipped_glossary().likeness(own, models.sentence).max() for own in phrases]
    return None if np.median(known) > _RELATED else []


@cache
def _families() -> list[list[str]]:
    lines = (RESOURCES / "words" / "looks.txt").read_text(encoding="utf-8").splitlines()
    return [listed(line.partition("=")[2]) for line in lines if not line.startswith("#")]


def _by_look(
    phrases: Phrases, unlisted: Sequence[str], objects: Sequence[Subject], models: Models
) -> np.ndarray:
    answers = [*phrases, *([look] for look in unlisted)]
    is_said = [[any(states(subject, each) for each in own) for own in answers] for subject in objects]
    scores = _looks_like([own[0] for own in answers], objects, models) + _SAID * np.array(is_said)
    return _with_other(scores, len(phrases))


def _with_other(scores: np.ndarray, values: int) -> np.ndarray:
    """From the logits of the values and of unlisted answers, of which the best stands for `other`."""
    other = scores[:, values:].max(1, initial=-np.inf) + _UNLISTED
    return softmax(np.c_[scores[:, :values], other], axis=1)


def _looks_like(looks: Sequence[str], objects: Sequence[Subject], models: Models) -> np.ndarray:
    return _fits(models.image_text.embed_texts([phrase(f"{look} object") for look in looks]), objects, models)


def _fits(rows: np.ndarray, objects: Sequence[Subject], models: Models) -> np.ndarray:
    """(objects, rows): the image-text encoder's logits."""
    looks = np.array([np.mean(list(subject.view_embeddings().values()), 0) for subject in objects])
    return models.image_text.logit_scale * (looks @ rows.T).astype(float)
