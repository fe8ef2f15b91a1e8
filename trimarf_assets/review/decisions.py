"""Adding people's decisions to the lake."""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, Self

import pyarrow as pa
from deltalake.exceptions import CommitFailedError
from pydantic import BaseModel, ValidationError, model_validator

from trimarf_assets.agents.names import MAX_WORDS, name_in
from trimarf_assets.agents.words import with_article
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import REVIEW_DECISIONS
from trimarf_assets.lake.store import Lake, among, row_groups
from trimarf_assets.lake.table import Table
from trimarf_assets.review.listing import Text

_FILES = 50
"""Each key press makes a file, and every query opens them all. So they are merged at this many."""
_LEADING = """
    SELECT object_id, objects.content_hash, fused.caption, fused.view
    FROM objects
    LEFT JOIN (FROM raw.bandit_selections WHERE "leading") AS fused USING (object_id, content_hash)
"""


class Decision(BaseModel):
    """It names the content and the caption that were looked at, as a run may have changed either since."""

    object_id: Text
    batch: Text
    content_hash: Text
    decision: Literal["accept", "pick", "edit", "reject", "undo"]
    shown: Text | None = None
    caption: Text | None = None
    name: Text | None = None
    """Without one, it is read from the caption."""
    picked_view: Text | None = None
    undoes: Text | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.decision == "undo") != (self.undoes is not None):
            raise ValueError("An undo, and nothing else, names the decision that it takes back.")
        if self.decision in ("reject", "undo"):
            self.caption = self.name = self.picked_view = None
            return self
        self.caption = " ".join((self.caption or "").split())
        if not self.caption:
            raise ValueError("The caption is empty. To drop it, reject it.")
        self.name = " ".join((self.name or "").split()) or name_in(self.caption) or "object"
        if len(self.name.split()) > MAX_WORDS:
            raise ValueError(f"A name has at most {MAX_WORDS} words.")
        # `accept` tells calibration that the pipeline was right, which agreeing with a person does not.
        if self.decision == "accept" and self.caption != " ".join((self.shown or "").split()):
            self.decision = "edit"
        return self


def renamed(caption: str, old: str, new: str) -> str | None:
    """The caption about a thing of another name. None if it does not hold the old one."""

    def replacement(found: re.Match[str]) -> str:
        said = with_article(new) if found["article"] else new
        return said[:1].upper() + said[1:] if found.start() == 0 else said

    changed, count = re.subn(rf"\b(?P<article>an? )?{re.escape(old)}\b", replacement, caption, flags=re.I)
    return changed if count else None


def record(lake: Lake, reviewer: str, decisions: Sequence[Decision]) -> list[dict]:
    """All in one commit, or none. Returns the new rows."""
    if not decisions:
        return []
    db = query.connect(lake, {decision.batch for decision in decisions})
    chosen = among("object_id", {decision.object_id for decision in decisions})
    known = {row["object_id"]: row for row in query.rows(db, f"{_LEADING} WHERE {chosen}")}
    rows = []
    for decision in decisions:
        now = known.get(decision.object_id)
        if now is None or now["content_hash"] != decision.content_hash:
            raise TrimarfError("The object has changed or been removed since it was shown. Load it again.")
        rows.append(
            decision.model_dump(exclude={"batch"})
            | {
                "decision_id": uuid.uuid4().hex,
                "shown_view": now["view"] if now["caption"] == decision.shown else None,
                "reviewer": reviewer,
                "decided_at": datetime.now(UTC),
            }
        )
    append(lake, REVIEW_DECISIONS, rows)
    return rows


def append(lake: Lake, table: Table, rows: list[dict]) -> None:
    lake.append(table, pa.Table.from_pylist(rows, table.schema))
    if len(lake.files(table.name)) >= _FILES:
        with suppress(CommitFailedError):  # another reviewer's page merged them first
            lake.delta(table.name).optimize.compact(writer_properties=row_groups(table))


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
