"""One function for each of the method's tables, all with the same signature. Imports no torch."""

from trimarf_assets.agents.aggregation import bandit_selections, caption_scores
from trimarf_assets.agents.annotation import candidate_captions, view_embeddings
from trimarf_assets.agents.batch import Batch, Models
from trimarf_assets.agents.gating import cloud_embeddings, gated_captions, review_flags

__all__ = [
    "Batch",
    "Models",
    "bandit_selections",
    "candidate_captions",
    "caption_scores",
    "cloud_embeddings",
    "gated_captions",
    "review_flags",
    "view_embeddings",
]
