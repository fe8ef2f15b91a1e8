"""Adding people's decisions about captions to the lake."""

import uuid
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from trimarf_assets.agents.names import MAX_WORDS
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import REVIEW_DECISIONS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.review.commits import GONE, Recorded, commit, now_after
from trimarf_assets.review.listing import Text
from trimarf_assets.review.wording import name_for

_DONE = {"accept": "accepted", "pick": "replaced", "edit": "edited", "reject": "rejected"}
_NOW = """
    SELECT
        object_id, objects.content_hash, gated.caption, fused.caption AS fused, fused.view,
        held.decision_id, held.decision, held.reviewer, held.decided_at
    FROM objects
    LEFT JOIN (FROM raw.gated_captions WHERE error IS NULL) AS gated USING (object_id, content_hash)
    LEFT JOIN (FROM raw.bandit_selections WHERE "leading") AS fused USING (object_id, content_hash)
    LEFT JOIN stg_standing AS held USING (object_id, content_hash)
"""


class Decision(BaseModel):
    """`content_hash`, `shown` and `replaces` name the state that the reviewer saw."""

    decision_id: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$", default_factory=lambda: uuid.uuid4().hex)]
    """The page makes its own, so that it can undo a decision whose reply was lost."""
    object_id: Text
    batch: Text
    content_hash: Text
    decision: Literal["accept", "pick", "edit", "reject", "undo"]
    shown: str | None = None
    replaces: Text | None = None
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
        self.name = " ".join((self.name or "").split()) or name_for(self.caption)
        if len(self.name.split()) > MAX_WORDS:
            raise ValueError(f"A name has at most {MAX_WORDS} words.")
        # `accept` tells calibration that the pipeline was right, which agreeing with a person does not.
        if self.decision == "accept" and self.caption != " ".join((self.shown or "").split()):
            self.decision = "edit"
        return self


def record(lake: Lake, reviewer: str, decisions: Sequence[Decision]) -> Recorded:
    """In one commit, those whose object is still as the reviewer saw it. Each is about another object."""
    conflicts: dict[str, str] = {}
    chosen = among("object_id", {decision.object_id for decision in decisions})

    def checked() -> list[dict]:
        db = query.connect(lake, {decision.batch for decision in decisions})
        known = {row["object_id"]: row for row in query.rows(db, f"{_NOW} WHERE {chosen}")}
        past = query.rows(db, f"SELECT decision_id, undoes FROM review_decisions WHERE {chosen}")
        stored = {row["decision_id"] for row in past}
        in_force = stored - {row["undoes"] for row in past}
        conflicts.clear()
        rows = []
        for decision in decisions:
            if decision.decision_id in stored or (decision.undoes and decision.undoes not in in_force):
                continue  # sent twice, or there is nothing to take back
            now = known.get(decision.object_id, {})
            if conflict := _conflict(decision, now):
                conflicts[decision.object_id] = conflict
                continue
            rows.append(
                decision.model_dump(exclude={"batch"})
                | {
                    "shown_view": now["view"] if now["fused"] == decision.shown else None,
                    "reviewer": reviewer,
                    "decided_at": now_after(now["decided_at"]),
                }
            )
        return rows

    return Recorded(commit(lake, REVIEW_DECISIONS, checked) if decisions else [], conflicts)


def _conflict(decision: Decision, now: dict) -> str | None:
    if now.get("content_hash") != decision.content_hash:
        return GONE
    if now["decision_id"] != (decision.undoes or decision.replaces):
        if now["decision_id"] is None:
            return "The decision that it had has since been taken back."
        return f"{now['reviewer']} has since {_DONE[now['decision']]} the caption."
    if not decision.undoes and now["caption"] != decision.shown:
        return "A run has since replaced the caption."
    return None


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    field = [part for part in first["loc"][-1:] if isinstance(part, str)]
    return ": ".join([*field, first["msg"].removeprefix("Value error, ")])
