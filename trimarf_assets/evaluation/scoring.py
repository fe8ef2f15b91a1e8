"""Scores a lake, and variants of it, on the objects that they have all finished."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from trimarf_assets.agents.calibration import shuffled_pairs
from trimarf_assets.agents.words import words
from trimarf_assets.errors import TrimarfError
from trimarf_assets.evaluation import metrics
from trimarf_assets.evaluation.content import POOL, Lineup, true_clauses
from trimarf_assets.evaluation.labels import Label
from trimarf_assets.evaluation.metrics import Estimate
from trimarf_assets.evaluation.pairs import mean_embeddings
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.models.loading import Encoders

METRICS = {
    "type_accuracy": "The first sentence holds the label's head noun or a synonym. A failed object is wrong.",
    "type_accuracy_no_synonyms": "The same, by the head noun alone.",
    "type_accuracy_by_meaning": "Of all the labels, the sentence encoder puts its own nearest to `name`.",
    "accepted": "The share of the objects that were accepted.",
    "accuracy_of_accepted": "Type accuracy among those.",
    "singled_out": f"The caption fits its own object best of up to {POOL}, by an outside encoder.",
    "true_clauses": "Of the accepted captions' labelled clauses, the share that are true.",
    "labelled_clauses": "The share of those captions' clauses that have a label.",
    "clip_score": "250 times the caption's mean cosine with the lake's views.",
    "recall_at_5_image_to_text": "The views find their own caption among the five nearest.",
    "recall_at_5_text_to_image": "The caption finds its own views among the five nearest.",
    "bleu_4": "Against the reference captions, from 0 to 100.",
    "cider": "CIDEr-D against the reference captions, from 0 to 10.",
    "gate_auc_shuffled": "How well the gate tells an object's caption from other objects' captions.",
    "gate_auc_own_mistakes": "How well it tells the pipeline's rightly named captions from its wrong ones.",
    "words": "Caption length.",
    "images": "Images sent to the VLM for an object.",
    "tokens": "Tokens in and out for an object.",
    "cost": "US dollars an object.",
    "seconds": "Time in the stages for an object, loading the models included.",
}
SELF_JUDGED = ("clip_score", "recall_at_5_image_to_text", "recall_at_5_text_to_image", "gate_auc_shuffled")
"""The image-text encoder computes these, and by default it also helps to choose the caption."""

_FINISHED = """
    SELECT
        object_id, objects.source_id, captions.name, captions.caption, captions.status, gated.similarity,
        costs.images, costs.input_tokens + costs.output_tokens AS tokens, costs.cost, costs.seconds
    FROM objects
    ANTI JOIN pending USING (object_id)
    LEFT JOIN captions USING (object_id)
    LEFT JOIN gated_captions AS gated USING (object_id)
    LEFT JOIN object_costs AS costs USING (object_id)
    ORDER BY object_id
"""


@dataclass
class Scores:
    objects: pl.DataFrame
    """One row an object, with `label` and whether the caption is `right`."""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    gate: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """Similarities of good and of bad pairs, by the kind of bad pair."""

    def note(self, **estimates: Estimate | None) -> None:
        self.estimates |= {name: estimate for name, estimate in estimates.items() if estimate}


def score(
    lakes: Mapping[str, Lake], labels: Mapping[str, Label] | None, outsider: ImageTextEncoder | None = None
) -> dict[str, Scores]:
    """The first lake's views and encoders judge them all. Without labels, every object is scored.

    `outsider` is an encoder that none of them uses, for `singled_out`.
    """
    frames = {name: query.connect(lake).sql(_FINISHED).pl() for name, lake in lakes.items()}
    shared = set.intersection(*(set(frame["object_id"]) for frame in frames.values()))
    shared = shared if labels is None else shared & labels.keys()
    if not shared:
        raise TrimarfError("No object is finished" + (" in all of them." if len(lakes) > 1 else " yet."))
    judge = next(iter(lakes.values()))
    encoders = Encoders(judge.settings())
    views = mean_embeddings(query.connect(judge), "view_embeddings", list(shared))
    lineup = Lineup(query.connect(judge), sorted(shared), outsider) if outsider else None
    results = {}
    for name, frame in frames.items():
        scores = results[name] = Scores(
            _labelled(frame.filter(pl.col("object_id").is_in(shared)), labels or {})
        )
        _naming(scores, labels or {}, encoders)
        _content(scores, labels or {}, lineup)
        _against_views(scores, views, encoders)
        _against_references(scores, labels or {})
        _gate(scores, lakes[name])
        _size_and_cost(scores)
    return results


def _labelled(frame: pl.DataFrame, labels: Mapping[str, Label]) -> pl.DataFrame:
    own = [labels.get(object_id, Label(None)) for object_id in frame["object_id"]]
    right = [
        metrics.names_it(caption or "", label.name, label.synonyms) if label.name else None
        for caption, label in zip(frame["caption"], own, strict=True)
    ]
    return frame.with_columns(
        label=pl.Series([label.name for label in own], dtype=pl.String),
        right=pl.Series(right, dtype=pl.Boolean),
    )


def _naming(scores: Scores, labels: Mapping[str, Label], encoders: Encoders) -> None:
    scores.note(accepted=metrics.share(scores.objects["status"].eq_missing("accepted")))
    rows = scores.objects.drop_nulls("label").with_columns(pl.col("name", "caption").fill_null(""))
    if rows.is_empty():
        return
    classes = sorted({label.name for label in labels.values() if label.name})
    names, meanings = (encoders.sentence.embed_texts(texts) for texts in (rows["name"].to_list(), classes))
    nearest = pl.Series([classes[(meanings @ name).argmax()] for name in names])
    scores.note(
        type_accuracy=metrics.share(rows["right"]),
        type_accuracy_by_meaning=metrics.share((nearest == rows["label"]) & (rows["name"] != ""))
        if classes[1:]
        else None,
        accuracy_of_accepted=metrics.share(rows.filter(status="accepted")["right"]),
    )
    if any(label.synonyms for label in labels.values()):
        strict = [metrics.names_it(*row) for row in rows.select("caption", "label").iter_rows()]
        scores.note(type_accuracy_no_synonyms=metrics.share(strict))


def _content(scores: Scores, labels: Mapping[str, Label], lineup: Lineup | None) -> None:
    if lineup:
        scores.note(singled_out=lineup.singled_out(dict(scores.objects["object_id", "caption"].iter_rows())))
    accepted = scores.objects.filter(status="accepted")
    own = [labels.get(object_id, Label(None)) for object_id in accepted["object_id"]]
    scores.note(**true_clauses(accepted["caption"].to_list(), own))


def _against_views(scores: Scores, views: Mapping[str, np.ndarray], encoders: Encoders) -> None:
    rows = scores.objects.drop_nulls("caption").filter(pl.col("object_id").is_in(list(views)))
    if rows.is_empty():
        return
    images = np.stack([views[object_id] for object_id in rows["object_id"]])
    texts = encoders.image_text.embed_texts(rows["caption"].to_list())
    scores.note(clip_score=metrics.mean(250 * np.maximum((images * texts).sum(1), 0)))
    images /= np.linalg.norm(images, axis=1, keepdims=True)
    if len(rows) > 5:
        scores.note(
            recall_at_5_image_to_text=metrics.share(metrics.ranks(images, texts) < 5),
            recall_at_5_text_to_image=metrics.share(metrics.ranks(texts, images) < 5),
        )


def _against_references(scores: Scores, labels: Mapping[str, Label]) -> None:
    pairs = [
        (caption or "", labels[object_id].references)
        for object_id, caption in scores.objects.select("object_id", "caption").iter_rows()
        if object_id in labels and labels[object_id].references
    ]
    if pairs:
        captions, references = zip(*pairs, strict=True)
        scores.note(
            bleu_4=metrics.bleu4(captions, references),
            cider=metrics.mean(metrics.cider(captions, references)),
        )


def _gate(scores: Scores, lake: Lake) -> None:
    rows = scores.objects.drop_nulls(["similarity", "caption"])
    if len(rows) < 2:
        return
    clouds = mean_embeddings(query.connect(lake), "cloud_embeddings", rows["object_id"].to_list())
    texts = Encoders(lake.settings()).cloud.embed_texts(rows["caption"].to_list())
    matched, shuffled = shuffled_pairs(
        np.stack([clouds[object_id] for object_id in rows["object_id"]]), texts
    )
    shuffled = shuffled.reshape(-1, len(rows))
    scores.gate["shuffled pairs"] = matched, shuffled.ravel()
    scores.note(
        gate_auc_shuffled=metrics.resampled(lambda i: metrics.auc(matched[i], shuffled[:, i]), len(rows))
    )
    judged = rows.drop_nulls("right")
    similarity, right = judged["similarity"].to_numpy(), judged["right"].to_numpy()
    if right.any() and not right.all():
        scores.gate["own mistakes"] = similarity[right], similarity[~right]
        estimate = metrics.resampled(
            lambda i: metrics.auc(similarity[i][right[i]], similarity[i][~right[i]]), len(judged)
        )
        scores.note(gate_auc_own_mistakes=estimate)


def _size_and_cost(scores: Scores) -> None:
    rows = scores.objects.drop_nulls("caption")
    scores.note(words=metrics.mean([len(words(caption)) for caption in rows["caption"]]))
    scores.note(
        **{name: metrics.mean(rows[name].drop_nulls()) for name in ("images", "tokens", "cost", "seconds")}
    )


def as_rows(results: Mapping[str, Scores]) -> list[dict]:
    """One for each lake and metric."""
    return [
        {
            "variant": name,
            "metric": metric,
            **vars(scores.estimates[metric]),
            "self_judged": metric in SELF_JUDGED,
        }
        for metric in METRICS
        for name, scores in results.items()
        if metric in scores.estimates
    ]


def side_by_side(results: Mapping[str, Scores]) -> list[list[str]]:
    """A row for each metric and a column for each lake, as text. A star marks the self-judged."""

    def cell(estimate: Estimate | None) -> str:
        if estimate is None:
            return ""
        digits = ".0f" if estimate.value >= 100 else ".3g"
        interval = "" if estimate.low is None else f" ({estimate.low:{digits}}–{estimate.high:{digits}})"
        return f"{estimate.value:{digits}}{interval}"

    cells = {metric: [cell(s.estimates.get(metric)) for s in results.values()] for metric in METRICS}
    return [[metric + "*" * (metric in SELF_JUDGED), *row] for metric, row in cells.items() if any(row)]
