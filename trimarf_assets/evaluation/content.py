"""What captions say beyond the name: whether it singles the object out, and whether it is true."""

from collections.abc import Sequence

import numpy as np

from trimarf_assets.agents.clauses import split
from trimarf_assets.evaluation import metrics
from trimarf_assets.evaluation.labels import Label, claim_key
from trimarf_assets.evaluation.metrics import Estimate
from trimarf_assets.lake.pictures import views_of
from trimarf_assets.lake.query import Connection
from trimarf_assets.models.encoders import ImageTextEncoder

POOL = 250
"""How many objects a caption must tell its own from. More would be harder, so the number is fixed."""
_POOLS = 4
_VIEWS = 4


class Lineup:
    """Pools of objects, as an encoder that took no part in the captions sees them."""

    def __init__(self, db: Connection, object_ids: Sequence[str], encoder: ImageTextEncoder) -> None:
        self._encoder = encoder
        self._pools: list[dict[str, np.ndarray]] = []
        for start in range(0, POOL * min(_POOLS, max(1, len(object_ids) // POOL)), POOL):
            views = views_of(db, object_ids[start : start + POOL], _VIEWS)
            self._pools.append({key: encoder.embed_images(own).mean(0) for key, own in views.items() if own})

    def singled_out(self, captions: dict[str, str | None]) -> Estimate | None:
        """The share of objects that their caption fits best. One without a caption is a miss."""
        hits: list[bool] = []
        for pool in self._pools:
            if len(pool) > 1:
                looks = np.array([look / np.linalg.norm(look) for look in pool.values()])
                ranks = metrics.ranks(self._encoder.embed_texts([captions[key] or "" for key in pool]), looks)
                hits += [rank == 0 and bool(captions[key]) for key, rank in zip(pool, ranks, strict=True)]
        return metrics.share(hits)


def true_clauses(captions: Sequence[str], labels: Sequence[Label]) -> dict[str, Estimate | None]:
    """Over the objects with labelled clauses. An interval counts objects, whose clauses go together."""
    verdicts = [
        [label.clauses.get(claim_key(clause.claim)) for clause in split(caption)]
        for caption, label in zip(captions, labels, strict=True)
        if label.clauses
    ]
    if not verdicts:
        return {}
    true, false, unknown = np.array([[own.count(v) for own in verdicts] for v in (True, False, None)])

    def ratio(part: np.ndarray, whole: np.ndarray) -> Estimate | None:
        return metrics.resampled(lambda i: part[i].sum() / (whole[i].sum() or np.nan), len(verdicts))

    return {
        "true_clauses": ratio(true, true + false),
        "labelled_clauses": ratio(true + false, true + false + unknown),
    }
