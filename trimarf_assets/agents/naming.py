"""Settling what an object is, from the VLM's names and the image-text encoder's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit, softmax

from trimarf_assets.agents.lens import Lens
from trimarf_assets.agents.names import bare, head, is_vague, shipped_vocabulary, vocabulary_names
from trimarf_assets.agents.words import with_article
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.settings.method import Naming

_PROPOSALS = 6
_VAGUE_PENALTY = 4.0
_UNSAID = 0.02
"""Added to each name's share of the votes, so that the encoder can overrule a VLM that never gave it."""
_NEAR = 0.45
"""A name means much the same as another within this share of that one's distance from "object"."""
_VOTES_IN_CERTAINTY = 0.25
_PLAUSIBLE = 0.97
"""A true caption fits its object better than this share of the vocabulary's names do."""

Views = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Verdict:
    name: str
    certainty: float
    others: list[str]


def phrase(name: str) -> str:
    return f"a 3d model of {with_article(name)}."


@lru_cache(maxsize=2)
def _phrases(vocabulary: str) -> dict[str, str]:
    return {name: phrase(name) for name in vocabulary_names(vocabulary)}


def typical_first(views: Views) -> list[str]:
    look = np.mean(list(views.values()), 0)
    return sorted(views, key=lambda view: -float(views[view] @ look))


def front_first(views: Iterable[str]) -> list[str]:
    return sorted(views, key=lambda view: not view.startswith("front"))


def common_names(encoder: ImageTextEncoder) -> tuple[list[str], np.ndarray]:
    """The shipped vocabulary, whatever the settings', with its embeddings."""
    phrases = _phrases(shipped_vocabulary())
    return list(phrases), encoder.embed_vocabulary(list(phrases.values()))


def plausibility(views: Views, caption: str, encoder: ImageTextEncoder) -> tuple[float, list[str]]:
    """How surely a caption is of this object and no other, from 0 to 1, and the plausible names, best first.

    A bare cosine means little, as some objects fit every text. So the caption races the common names.
    """
    names, rows = common_names(encoder)
    look = encoder.logit_scale * np.mean(list(views.values()), 0)
    fits = rows @ look
    least = np.quantile(fits, _PLAUSIBLE)
    lead = encoder.embed_texts([caption])[0] @ look - least
    return float(expit(lead)), [
        names[index] for index in np.argsort(-fits, kind="stable") if fits[index] >= least
    ]


class Namer:
    def __init__(self, settings: Naming, encoder: ImageTextEncoder, lens: Lens | None = None) -> None:
        self._settings, self._encoder, self._lens = settings, encoder, lens
        phrases = _phrases(settings.vocabulary)
        self._names, self._rows = list(phrases), encoder.embed_vocabulary(list(phrases.values()))
        self._known = dict(zip(self._names, self._rows, strict=True))

    def rank_views(self, views: Views) -> list[str]:
        """First the views that look most like what the object seems to be."""
        if not self._names:
            return typical_first(views)
        guess = softmax(self._fit(self._rows, views)) @ self._rows
        return sorted(views, key=lambda view: -float(views[view] @ guess))

    def settle(self, views: Views, votes: Sequence[str], hint: str | None, colored: bool) -> Verdict | None:
        """The name that best fits all the views, weighed with how often the VLM gave it."""
        best_fits = np.argsort(-self._fit(self._rows, views))[:_PROPOSALS] if self._names else ()
        # A name that is given once and is in no list is mostly a slip, which the encoder can't tell.
        offered = [vote for vote in votes if vote in self._known or votes.count(vote) > 1] or votes
        names = list(dict.fromkeys([*offered, *(self._names[i] for i in best_fits), *filter(None, [hint])]))
        if not names:
            return None
        *listed, anything = self._embed([*names, "object"])
        rows = np.array(listed)
        support = np.array([[_support(name, vote) for vote in votes or [""]] for name in names])
        scores = (
            self._fit(rows, views)
            + self._settings.vote_weight * np.log(support.mean(1) + _UNSAID)
            - _VAGUE_PENALTY * np.array([is_vague(name) for name in names])
        )
        best, *rest = np.argsort(-scores, kind="stable")
        # Doubt between "sofa" and "couch" is no doubt about the object.
        alike = 1 - rows @ rows[best] < _NEAR * (1 - anything @ rows[best])
        alike |= [head(name) == head(names[best]) for name in names]
        voted = (support[alike].max(0) > 0).mean()
        # Each view is asked alone, because their mean hides it when they disagree.
        seen = np.mean([softmax(self._fit(rows, {view: row}))[alike].sum() for view, row in views.items()])
        certainty = (1 - _VOTES_IN_CERTAINTY) * seen + _VOTES_IN_CERTAINTY * voted
        name = names[best] if colored else bare(names[best])
        return Verdict(name, float(certainty), [names[index] for index in rest[:3]])

    def _fit(self, rows: np.ndarray, views: Views) -> np.ndarray:
        look = np.mean(list(views.values()), 0)
        return self._encoder.logit_scale * (rows @ (self._lens(look) if self._lens else look))

    def _embed(self, names: Sequence[str]) -> list[np.ndarray]:
        new = [name for name in names if name not in self._known]
        rows = dict(zip(new, self._encoder.embed_texts([phrase(name) for name in new]), strict=True))
        return [rows[name] if name in rows else self._known[name] for name in names]


def _support(name: str, vote: str) -> float:
    """A vote for "chair" is half a vote for "office chair", but "box" says nothing for "juice box"."""
    if name == vote:
        return 1
    if not vote or is_vague(vote) or vote == "box":
        return 0
    return 0.5 * (head(vote) == head(name) or set(vote.split()) <= set(name.split()))
