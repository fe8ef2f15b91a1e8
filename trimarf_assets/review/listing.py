"""Pages of captions, as the queue and the gallery list them."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, among, literal

Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]

_COLUMNS = """
    object_id, batch, content_hash, source, source_id, uri, license, name, caption, pipeline_caption, status,
    reasons, score, similarity, threshold, name_certainty, duplicate_of, decision, decision_id, reviewer
"""
_STATUSES = {
    "": "true",
    "review": "status = 'review'",
    "accepted": "status = 'accepted'",
    "rejected": "decision = 'reject'",
    "filtered": "status = 'filtered' AND decision IS NULL",
    "decided": "decision IS NOT NULL",
}
_RANKS = {"doubt": "-doubt", "source_id": "source_id"}


class Filter(BaseModel):
    """An empty field lets everything through."""

    status: Literal["review", "accepted", "rejected", "filtered", "decided", ""] = "review"
    reason: Text = ""
    source: Text = ""
    text: Text = ""
    """Words that must all be in the name, the caption or the id."""
    order: Literal["doubt", "source_id"] = "doubt"
    after_rank: Text = ""
    after_id: Text = ""
    """With `after_rank`, the last row of the page before. An offset would skip rows as the queue shrinks."""

    def where(self) -> str:
        tests = [
            f"contains(lower(concat_ws(' ', name, caption, source_id, object_id)), lower({literal(word)}))"
            for word in self.text.split()
        ]
        tests.append(_STATUSES[self.status])
        if self.reason:
            tests.append(f"list_contains(reasons, {literal(self.reason)})")
        if self.source:
            tests.append(f"source = {literal(self.source)}")
        if self.after_id:
            rank, last = _RANKS[self.order], literal(self.after_rank)
            tests.append(f"({rank} > {last} OR {rank} = {last} AND object_id > {literal(self.after_id)})")
        return " AND ".join(tests)


def page(lake: Lake, wanted: Filter, limit: int, without: Collection[str] = ()) -> list[dict]:
    rank = _RANKS[wanted.order]
    where = f"{wanted.where()} AND NOT {among('object_id', without)}"
    return query.rows(
        query.connect(lake),
        f"""SELECT {_COLUMNS}, ({rank})::VARCHAR AS rank FROM stg_captions WHERE {where}
        ORDER BY {rank}, object_id LIMIT {limit}""",
    )


def total(lake: Lake, wanted: Filter) -> int:
    return query.count(query.connect(lake), f"stg_captions WHERE {wanted.where()}")


def rows_of(lake: Lake, batches: Mapping[str, str]) -> list[dict]:
    """Of a few objects, given with their partitions."""
    sql = f"SELECT {_COLUMNS} FROM stg_captions WHERE {among('object_id', batches)}"
    rows = query.rows(query.connect(lake, set(batches.values())), sql)
    # An undecided duplicate's status goes by its original's, which may lie in another partition.
    is_unsure = any(row["duplicate_of"] and not row["decision"] for row in rows)
    return query.rows(query.connect(lake), sql) if is_unsure else rows


def among_hits(lake: Lake, hits: Mapping[str, float]) -> list[dict]:
    """A search's objects, best first."""
    sql = f"SELECT {_COLUMNS} FROM stg_captions WHERE {among('object_id', hits)}"
    return sorted(query.rows(query.connect(lake), sql), key=lambda row: -hits[row["object_id"]])


def facets(lake: Lake) -> list[dict[str, Any]]:
    """What there is to filter by."""
    return query.rows(query.connect(lake), "SELECT DISTINCT source, status, reasons FROM stg_captions")
