"""The aggregation agent: clusters and scores each view's descriptions, picks one a view, and fuses them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

import numpy as np
from scipy.special import softmax

from trimarf_assets.agents.bandit import Choice, choose, sureness
from trimarf_assets.agents.claims import checked_descriptions
from trimarf_assets.agents.fusion import fuse
from trimarf_assets.agents.names import name_in
from trimarf_assets.agents.naming import Views
from trimarf_assets.agents.subject import Row, Subject, name_columns
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.vlm import Reply, Usage
from trimarf_assets.settings.method import Fusion, Method, Selection


def descriptions(subject: Subject, settings: Method) -> list[Row]:
    return [
        {
            "view": candidate["view"],
            "sample": candidate["sample"],
            "text": text,
            "dropped": dropped,
            "confidence_score": None if candidate["confidence"] is None else np.exp(-candidate["confidence"]),
            "logprob": candidate["logprob"],
            **name_columns(candidate),
        }
        for candidate, text, dropped in checked_descriptions(subject, settings.scoring)
    ]


def scored(
    rows: list[Row], meanings: np.ndarray, looks: np.ndarray, views: Views, scale: float, settings: Method
) -> list[Row]:
    """`meanings` are the descriptions as the sentence encoder reads them, `looks` as the image-text one."""
    cosines = looks @ np.array(list(views.values())).T
    for row, agreement in zip(rows, _agreement(meanings), strict=True):
        row["agreement"] = agreement

    alpha = settings.scoring.alpha
    for column, view in enumerate(views):
        members = [index for index, row in enumerate(rows) if row["view"] == view]
        if not members:
            continue
        relevance = softmax(scale * cosines[members], axis=0)
        rewards = (1 - alpha) * np.array([[sureness(rows[index])] for index in members]) + alpha * relevance
        clusters = cluster(meanings[members], settings.sentence.eps)
        for place, index in enumerate(members):
            best = np.where(clusters == clusters[place], rewards[:, column], -np.inf).argmax()
            rows[index] |= {
                "cluster": int(clusters[place]),
                "canonical": bool(best == place),
                "views": list(views),
                "cosines": cosines[index].tolist(),
                "rewards": rewards[place].tolist(),
                "relevance": float(relevance[place, column]),
                "score": float(rewards[place, column]),
            }
    return rows


def _agreement(meanings: np.ndarray) -> Sequence[float]:
    """Each row's mean cosine with the others. A lone description has nobody to agree with."""
    others = (meanings @ meanings.sum(0) - 1) / max(len(meanings) - 1, 1)
    return others.clip(0, 1).tolist()


def cluster(meanings: np.ndarray, eps: float | None) -> np.ndarray:
    """DBSCAN labels. With `min_samples=1` no description is dropped as noise."""
    from sklearn.cluster import DBSCAN  # takes a second to import

    if eps is None:
        raise TrimarfError("The sentence encoder has no cluster radius: set sentence.eps.")
    return DBSCAN(eps=eps, min_samples=1, metric="cosine").fit_predict(meanings)


def choices_of(subject: Subject, settings: Selection) -> list[Choice]:
    """Each view's winning description."""
    return [
        choose(list(scores), settings, subject.seed(view, "bandit"))
        for view, scores in groupby(subject.rows("caption_scores"), lambda row: row["view"])
    ]


def selections(
    subject: Subject, choices: Sequence[Choice], fusion: Fusion, merged: Reply | None
) -> list[Row]:
    """The object's rows of `bandit_selections`: the winners, and the caption that they fuse into."""
    scores = subject.rows("caption_scores")
    fused = fuse(choices, scores, fusion, merged)
    names = name_columns(scores[0]) | {"name": scores[0]["name"] or name_in(fused.caption) or "object"}
    return [
        {
            "view": choice.view,
            "arms": choice.arms,
            "pulls": choice.pulls,
            "values": choice.values,
            "prior": choice.prior,
            "text": choice.text,
            "view_score": choice.score,
            "leading": choice.view == fused.leading_view,
            "caption": fused.caption,
            "score": fused.score,
            **names,
            **asdict(merged.usage if merged and index == 0 else Usage()),
        }
        for index, choice in enumerate(choices)
    ]
