"""The paper's blind A/B test: two lakes' captions of one object, each rated from 1 to 5."""

import secrets
import uuid
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, Field

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.followed import FollowedLake
from trimarf_assets.lake.review_tables import RATINGS
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.review.commits import commit

_AT_ONCE = 500
TALLY_STEP = 10
# What the pipelines wrote. Edits would measure the reviewers.
_THEIRS = (
    "SELECT content_hash, min(pipeline_caption) AS other_caption FROM stg_captions GROUP BY content_hash"
)
_PAIRS = """
    WITH shared AS (
        SELECT object_id, batch, content_hash, pipeline_caption AS caption, other_caption
        FROM stg_captions JOIN theirs USING (content_hash)
        QUALIFY row_number() OVER (PARTITION BY content_hash ORDER BY object_id) = 1
    )
    SELECT
        shared.*, other_lake, rating, other_rating, rated_at,
        rating IS NOT NULL AS is_rated, caption = other_caption AS is_same
    FROM shared
    LEFT JOIN (FROM stg_ratings WHERE other_lake = {other} AND reviewer = {reviewer}) AS rated
        USING (object_id, caption, other_caption)
"""
_Stars = Annotated[int, Field(ge=1, le=5)]


class Rating(BaseModel):
    pair: str
    ratings: tuple[_Stars, _Stars] | None
    """In the order shown. None takes them back."""


def tallied(rated: int, every: int) -> int:
    """How many ratings the tally counts. One that moved with each pair would give that pair's sides away."""
    return rated if rated == every else max(0, min(rated, every - TALLY_STEP)) // TALLY_STEP * TALLY_STEP


class Comparison:
    """Which side is which lake's never leaves the server."""

    def __init__(self, lake: Lake, other: str, reviewer: str) -> None:
        self._lake, self._reviewer = lake, reviewer
        variant = lake.variants().get(other)
        self._other = FollowedLake(str(variant or other), lake.layout)
        if self._other.place == lake.place:
            raise TrimarfError("--against names the lake itself. Give another lake, or a variant.")
        self.name = other if variant else str(self._other)
        self._dealt: dict[str, dict] = {}

    def deal(self) -> dict:
        """Pairs that this reviewer has not rated, in random order and on random sides."""
        db, counts = self._pairs()
        left = query.rows(
            db, f"FROM pairs WHERE NOT is_same AND NOT is_rated ORDER BY random() LIMIT {_AT_ONCE}"
        )
        return counts | {"pairs": [self._blind(pair) for pair in left]}

    def rate(self, given: Rating) -> None:
        if (pair := self._dealt.get(given.pair)) is None:
            raise TrimarfError("The server has restarted since this pair was shown. Reload the page.")
        ours, theirs = (given.ratings or (None, None))[:: pair["order"]]
        row = {key: pair[key] for key in ("object_id", "caption", "other_caption")} | {
            "rating_id": uuid.uuid4().hex,
            "other_lake": self.name,
            "rating": ours,
            "other_rating": theirs,
            "reviewer": self._reviewer,
            "rated_at": datetime.now(UTC),
        }
        commit(self._lake, RATINGS, lambda: [row])

    def tally(self) -> dict:
        """Of this reviewer's ratings of the captions that the two lakes hold now."""
        db, counts = self._pairs()
        told = tallied(counts["rated"], counts["shared"] - counts["same"])
        own = f"FROM pairs WHERE is_rated ORDER BY rated_at LIMIT {told}"
        results = query.rows(db, f"WITH stg_ratings AS ({own})\n{db.definition('rating_results')}")
        return {"result": next(iter(results), None), "step": TALLY_STEP}

    def _pairs(self) -> tuple[query.Connection, dict]:
        """A connection with the table `pairs`, and their counts."""
        db = query.connect(self._lake)
        db.register("theirs", query.connect(self._other).sql(_THEIRS).to_arrow_table())
        pairs = _PAIRS.format(other=literal(self.name), reviewer=literal(self._reviewer))
        db.execute(f"CREATE TABLE pairs AS {pairs}")
        [counts] = query.rows(
            db,
            """SELECT count(*) AS shared, count(*) FILTER (is_same) AS same,
            count(*) FILTER (is_rated) AS rated FROM pairs""",
        )
        return db, counts

    def _blind(self, pair: dict) -> dict:
        key, order = uuid.uuid4().hex, secrets.choice((1, -1))
        self._dealt[key] = pair | {"order": order}
        shown = {name: pair[name] for name in ("object_id", "batch", "content_hash")}
        return shown | {"pair": key, "captions": [pair["caption"], pair["other_caption"]][::order]}
