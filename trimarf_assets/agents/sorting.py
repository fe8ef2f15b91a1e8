"""Answering a closed list, or yes or no, with the encoders alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from trimarf_assets.agents.naming import Views, phrase
from trimarf_assets.models import Models
from trimarf_assets.settings.fields import UserField


@dataclass(frozen=True)
class Evidence:
    views: Views
    name: str
    caption: str


def chances(
    name: str, field: UserField, objects: Sequence[Evidence], models: Models
) -> list[dict[str, float]]:
    """For each object, the chance of each answer."""
    texts = {value: meaning or value for value, meaning in field.meanings.items()} or {
        "false": "object",
        "true": field.asking(name),
    }
    looks = np.array([np.mean(list(each.views.values()), 0) for each in objects])
    seen = looks @ models.image_text.embed_texts([phrase(text) for text in texts.values()]).T
    said = models.sentence.embed_texts([each.caption for each in objects])
    read = said @ models.sentence.embed_texts(list(texts.values())).T
    rows = softmax(models.image_text.logit_scale * seen + 20 * read + [v == "other" for v in texts], axis=1)
    return [dict(zip(texts, row.tolist(), strict=True)) for row in rows]
