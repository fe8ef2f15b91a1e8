"""The gating agent: checks each caption against the point cloud, and says why a person should look."""

import polars as pl

from trimarf_assets.agents.attributes import attributes
from trimarf_assets.agents.batch import Batch, Models, Row, Subject, name_columns, subjects, tabulate
from trimarf_assets.agents.names import is_vague
from trimarf_assets.agents.wording import comparable
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.method_tables import CLOUD_EMBEDDINGS, GATED_CAPTIONS, REVIEW_FLAGS
from trimarf_assets.settings.method import Method


def cloud_embeddings(batch: Batch, settings: Method, models: Models) -> pl.DataFrame:
    """Each point cloud, as the gate's encoder sees it."""
    objects = subjects(batch)
    embeddings = dict(zip(objects, models.cloud.embed_clouds([s.points() for s in objects]), strict=True))
    return tabulate(CLOUD_EMBEDDINGS, objects, lambda subject: [{"embedding": embeddings[subject]}])


def gated_captions(batch: Batch, settings: Method, models: Models) -> pl.DataFrame:
    """Each object's caption, and whether its geometry agrees."""
    gate = settings.gate
    if gate.enabled and gate.threshold is None:
        raise TrimarfError(
            f"The gate has no threshold for {settings.cloud_encoder.model} as it is set up: "
            "run `trimarf calibrate`, or set gate.threshold."
        )

    objects = subjects(batch)
    captions = [subject.rows("bandit_selections")[0]["caption"] for subject in objects]
    meanings = dict(zip(objects, models.cloud.embed_texts(captions), strict=True)) if gate.enabled else {}

    def rows(subject: Subject) -> list[Row]:
        fused = subject.rows("bandit_selections")[0]
        row = {"caption": fused["caption"], "score": fused["score"], "passed": True, **name_columns(fused)}
        if gate.enabled and gate.threshold is not None:
            (cloud,) = subject.rows("cloud_embeddings")
            similarity = float(meanings[subject] @ cloud["embedding"])
            row |= {
                "similarity": similarity,
                "threshold": gate.threshold,
                "passed": similarity >= gate.threshold,
            }
        return [row | attributes(fused["caption"], fused["name"])]

    return tabulate(GATED_CAPTIONS, objects, rows)


def review_flags(batch: Batch, settings: Method, models: Models) -> pl.DataFrame:
    """Why a person should look at each caption."""
    review = settings.review

    def rows(subject: Subject) -> list[Row]:
        (gated,) = subject.rows("gated_captions")
        said, certainty = comparable(f"{gated['name']}. {gated['caption']}"), gated["name_certainty"]
        reasons = {
            "below_threshold": not gated["passed"],
            "critical_category": any(comparable(category) in said for category in review.critical_categories),
            "missing_texture": any(render["missing_textures"] for render in subject.rows("renders")),
            "uncertain_name": certainty is not None and certainty < review.min_name_certainty,
            "vague_name": is_vague(gated["name"]),
        }
        return [{"reasons": [reason for reason, holds in reasons.items() if holds]}]

    return tabulate(REVIEW_FLAGS, subjects(batch), rows)
