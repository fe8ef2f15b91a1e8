"""The aggregation agent: clusters and scores each view's descriptions, picks one a view, and fuses them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from trimarf_assets.agents import clauses
from trimarf_assets.agents.bandit import Choice, choose, sureness
from trimarf_assets.agents.fusion import fuse
from trimarf_assets.agents.names import name_in
from trimarf_assets.agents.naming import Views
from trimarf_assets.agents.stated import claims_unseen, flaws, gives_a_person_a_color
from trimarf_assets.agents.subject import Row, Subject, detail_columns, name_columns
from trimarf_assets.agents.words import is_finished, whole_sentences, words
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.vlm import Reply, Usage
from trimarf_assets.settings.method import Fusion, Method, Scoring, Selection


def descriptions(subject: Subject, settings: Scoring) -> list[Row]:
    """The candidates that stand. One with a flaw does only if all have one, and is flagged later."""
    render = subject.rows("renders")[0]
    rows = [
        _checked(candidate, render, settings)
        for candidate in subject.rows("candidate_captions")
        if candidate["kind"] == "description"
    ]
    rows = [row for row in rows if words(row["text"])]
    return [row for row in rows if not (settings.verify and flaws(row["text"], row, render))] or rows


def _checked(candidate: Row, render: Row, settings: Scoring) -> Row:
    text, confidence = candidate["text"], candidate["confidence"]
    row = {
        **{column: candidate[column] for column in ("view", "sample", "logprob")},
        **name_columns(candidate),
        **detail_columns(candidate),
        "text": whole_sentences(text, candidate["cut_off"]),
        "dropped": [],
        "confidence_score": None if confidence is None else np.exp(-confidence),
    }
    if settings.verify and candidate["clause_truths"]:
        head, *_ = found = clauses.split(text)
        name = candidate["name"] or "object"
        sound = clauses.soundness(text, name, candidate["cut_off"])
        truths = [
            truth
            * is_sound
            * (not claims_unseen(clause.text, name, render, is_small=True))
            * (not gives_a_person_a_color(f"{head.text} with {clause.text}"))
            for clause, truth, is_sound in zip(found, candidate["clause_truths"], sound, strict=True)
        ]
        kept = clauses.kept(text, truths, settings.min_truth)
        row |= {"text": kept.text, "dropped": kept.dropped, "confidence_score": kept.worth}
        row["caption_truth"] = kept.truth
    if candidate["clause_truths"]:
        row["tags"] = [clause.noun for clause in clauses.split(row["text"])[1:] if clause.link != "without"]
    return row | {"cut_off": bool(candidate["cut_off"]) and not is_finished(row["text"])}


def scored(
    rows: list[Row], meanings: np.ndarray, looks: np.ndarray, views: Views, scale: float, settings: Method
) -> list[Row]:
    """`meanings` are the descriptions as the sentence encoder reads them, `looks` as the image-text one."""
    cosines = looks @ np.array(list(views.values())).T
    for row, agreement in zip(rows, _agreement(meanings), strict=True):
        # A lone description has only the encoder to agree with.
        row["agreement"] = agreement if len(rows) > 1 else row["name_certainty"] or 0.0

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
    """Each row's mean cosine with the others."""
    others = (meanings @ meanings.sum(0) - 1) / max(len(meanings) - 1, 1)
    return others.clip(0, 1).tolist()


def cluster(meanings: np.ndarray, eps: float | None) -> np.ndarray:
    """DBSCAN labels. With `min_samples=1` no description is dropped as noise."""
    if eps is None:
        raise TrimarfError("The sentence encoder has no cluster radius: set sentence.eps.")
    # Its clusters are then the connected components, and scikit-learn takes a second to import.
    return connected_components(1 - meanings @ meanings.T <= eps, directed=False)[1]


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
    # What came with a candidate is true of no other caption.
    details = next((detail_columns(row) for row in scores if row["text"] == fused.caption), {})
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
            **details,
            **asdict(merged.usage if merged and index == 0 else Usage()),
        }
        for index, choice in enumerate(choices)
    ]
