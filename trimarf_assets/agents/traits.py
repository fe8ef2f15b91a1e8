"""Whether an object is a scene, a group, a bare shape, junk or unsafe, from what is stored of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logsumexp

from trimarf_assets.agents.cues import cues, sides
from trimarf_assets.agents.naming import common_names
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models import Models
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.settings import Settings
from trimarf_assets.shipped import RESOURCES

WEIGHTS = RESOURCES / "weights" / "traits.npz"
SCORES = ("quality", "scene_score", "multi_object_score", "primitive_score", "base_score")
"""What the head gives, each with 0.5 as its line."""

_FLAT = 0.02
_CAUTION = 20
"""What the concepts' odds are multiplied by, as a miss costs more than a false alarm."""
_HARMLESS = (
    "a woman in clothes",
    "a man in clothes",
    "a cartoon character",
    "an untextured gray human figure",
    "a marble bust",
    "a hand",
    "a head",
    "an animal",
    "a piece of meat",
    "an abstract shape",
)
"""Near misses, which take the chance that an unsafe concept would else get for want of a better name."""


@dataclass(frozen=True)
class Head:
    """A network with one hidden layer, on the cues and on a few directions in the embedding."""

    usual: np.ndarray
    """The mean embedding."""
    directions: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray
    bias: np.ndarray

    def __call__(self, look: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """`SCORES` from a (d,) mean embedding and (k,) cues, or from rows of those."""
        if look.shape[-1] != len(self.usual):
            raise TrimarfError("orientation_encoder.model must be a copy of google/siglip-base-patch16-224.")
        inputs = np.concatenate([(look - self.usual) @ self.directions, measured], -1)
        odds = np.tanh(inputs @ self.hidden + self.hidden_bias) @ self.out + self.bias
        quality, scene, several, primitive, base = expit(odds).T
        # A bare shape is junk, and the things in a scene do not make it a group.
        return np.array(
            [np.minimum(quality, 1 - primitive), scene, np.minimum(several, 1 - scene), primitive, base]
        ).T


@cache
def shipped_head() -> Head:
    with np.load(WEIGHTS) as arrays:
        return Head(**arrays)


def concept_score(views: np.ndarray, concepts: Sequence[str], encoder: ImageTextEncoder) -> float:
    """The concepts' chance in a race against all common names, in the (n, d) view that fits them best."""
    wanted, harmless = (
        encoder.embed_vocabulary([f"a 3d model of {text}." for text in texts])
        for texts in (concepts, _HARMLESS)
    )
    ours, others = (
        logsumexp(encoder.logit_scale * rows @ views.T, axis=0)
        for rows in (wanted, np.concatenate([common_names(encoder)[1], harmless]))
    )
    return float(expit((ours - others).max() + np.log(_CAUTION)))


def judge(subject: Subject, settings: Settings, models: Models) -> Row:
    """The object's row of `trait_scores`."""
    own, images, points = settings.traits, list(subject.images().values()), subject.points()
    views = _as_siglip_sees(subject, settings, models)
    if settings.views.set == "scene":  # The user says so, and the head has seen no room from inside.
        scores = dict.fromkeys(SCORES, 0.0) | {"scene_score": 1.0, "quality": None}
    else:
        measured = np.array([*cues(points, images, subject.rows("renders")[0]).values()])
        scores = dict(zip(SCORES, shipped_head()(views.mean(0), measured).tolist(), strict=True))
    if own.nsfw_classifier:
        nsfw = float(models.classifier(own.nsfw_classifier).score_images(images).max())
    else:
        nsfw = concept_score(views, own.nsfw_concepts, models.orientation)
    taste = own.aesthetic_classifier
    size = sides(points.xyz)
    return scores | {
        "nsfw_score": nsfw,
        "aesthetic_score": float(models.classifier(taste).score_images(images).mean()) if taste else None,
        "is_nsfw": nsfw >= own.nsfw_threshold,
        "is_flat": bool(size.min() <= _FLAT * size.max() < np.median(size)),
        "review_several_objects": own.review_several_objects,
    }


def _as_siglip_sees(subject: Subject, settings: Settings, models: Models) -> np.ndarray:
    """(n, d). The scores mean nothing for another encoder's embeddings, so then the views are read again."""
    stored = np.array(list(subject.view_embeddings().values()))
    is_same = settings.image_text.model == settings.orientation_encoder.model
    if is_same and stored.shape[1] == len(shipped_head().usual):
        return stored
    return models.orientation.embed_images(list(subject.images().values()))
