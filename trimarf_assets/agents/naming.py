"""Settling what an object is, from the VLM's names and the image-text encoder's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from trimarf_assets.agents.batch import Models
from trimarf_assets.agents.names import head, is_vague, vocabulary_names
from trimarf_assets.agents.wording import with_article

_PROPOSALS = 3
_VOTE_WEIGHT = 3.0
_VAGUE_PENALTY = 4.0


@dataclass(frozen=True)
class Verdict:
    name: str
    certainty: float
    others: list[str]


def _phrase(name: str) -> str:
    return f"a 3d model of {with_article(name)}."


class Namer:
    def __init__(self, vocabulary: str, models: Models) -> None:
        self._models = models
        self._names = vocabulary_names(vocabulary)
        self._rows = models.image_text.embed_vocabulary([_phrase(name) for name in self._names])

    def rank_views(self, views: dict[str, np.ndarray]) -> list[str]:
        return rank_views(views)

    def settle(self, views: dict[str, np.ndarray], votes: Sequence[str], hint: str | None) -> Verdict | None:
        look = np.mean(list(views.values()), 0)
        proposed = (
            [self._names[i] for i in np.argsort(-self._rows @ look)[:_PROPOSALS]] if self._names else []
        )
        names = list(dict.fromkeys([*votes, *proposed, *([hint] if hint else [])]))
        if not names:
            return None
        encoder = self._models.image_text
        fit = encoder.logit_scale * encoder.embed_texts([_phrase(name) for name in names]) @ look
        support = np.array([sum(head(v) == head(n) for v in votes) / max(len(votes), 1) for n in names])
        scores = fit + _VOTE_WEIGHT * support - _VAGUE_PENALTY * np.array([is_vague(n) for n in names])
        order = np.argsort(-scores)
        same = [head(n) == head(names[order[0]]) for n in names]
        return Verdict(names[order[0]], float(softmax(scores)[same].sum()), [names[i] for i in order[1:4]])


def rank_views(views: dict[str, np.ndarray]) -> list[str]:
    """Most typical first."""
    look = np.mean(list(views.values()), 0)
    return sorted(views, key=lambda view: -float(views[view] @ look))
