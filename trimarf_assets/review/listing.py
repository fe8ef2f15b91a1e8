"""Pages of captions, as the queue and the gallery list them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, StringConstraints

from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, among, literal

Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]

_COLUMNS = """
    object_id, batch, content_hash, source, source_id, uri, license, name, caption, pipeline_caption, status,
    reasons, score, similarity, threshold, name_certainty, duplicate_of, decision, decision_id, reviewer
"""
_RANKS = {"doubt": "-doubt", "source_id": "source_id"}


class Filter(BaseModel):
    """An empty field lets everything through."""

    status: Literal["review", "accepted", "filtered", "decided", ""] = "review"
    reason: Text = ""
    source: Text = ""
    text: Text = ""
    """Words that must all be in the name, the caption or the id."""
    object_id: Text = ""
    order: Literal["doubt", "source_id"] = "doubt"
    after_rank: Text = ""
    after_id: Text = ""
    """With `after_rank`, the last row of the page before. An offset would skip rows as the queue shrinks."""

    def where(self) -> str:
        tests = [
            f"contains(lower(concat_ws(' ', name, caption, source_id, object_id)), lower({literal(word)}))"
            for word in self.text.split()
        ]
        if self.status:
            tests.append("decision IS NOT NULL" if self.status == "decided" else f"status = '{self.status}'")
        if self.reason:
            tests.append(f"list_contains(reasons, {literal(self.reason)})")
        tests += [
            f"{name} = {literal(value)}" for name in ("source", "object_id") if (value := getattr(self, name))
        ]
        if self.after_id:
            rank, last = _RANKS[self.order], literal(self.after_rank)
            tests.append(f"({rank} > {last} OR {rank} = {last} AND object_id > {literal(self.after_id)})")
        return " AND ".join(tests) or "true"


def page(lake: Lake, wanted: Filter, limit: int) -> list[dict]:
    rank = _RANKS[wanted.order]
    return query.rows(
        query.connect(lake),
        f"""SELECT {_COLUMNS}, ({rank})::VARCHAR AS rank FROM stg_captions WHERE {wanted.where()}
        ORDER BY {rank}, object_id LIMIT {limit}""",
    )


def total(lake: Lake, wanted: Filter) -> int:
    return query.count(query.connect(lake), f"stg_captions WHERE {wanted.where()}")


def among_hits(lake: Lake, wanted: Filter, hits: Mapping[str, float]) -> list[dict]:
    """Those of a search's objects that pass the filter, best first."""
    sql = f"SELECT {_COLUMNS} FROM stg_captions WHERE {wanted.where()} AND {among('object_id', hits)}"
    return sorted(query.rows(query.connect(lake), sql), key=lambda row: -hits[row["object_id"]])


def facets(lake: Lake) -> list[dict[str, Any]]:
    """What there is to filter by."""
    return query.rows(query.connect(lake), "SELECT DISTINCT source, status, reasons FROM stg_captions")
