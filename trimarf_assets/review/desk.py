"""What the review page can ask for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.pictures import data_url
from trimarf_assets.lake.store import Lake
from trimarf_assets.review import dealing, evidence, listing
from trimarf_assets.review.dealing import Deal, Hand
from trimarf_assets.review.decisions import Decision, record
from trimarf_assets.review.details import Correction, correct, details, with_fields
from trimarf_assets.review.evidence import OneObject
from trimarf_assets.review.listing import Filter, Text
from trimarf_assets.review.rating import Comparison, Rating
from trimarf_assets.review.wording import name_for

if TYPE_CHECKING:
    from trimarf_assets.ask.asking import Asker

_PAGE, _THUMBNAIL, _MOST_DECISIONS = 60, 256, 500
_PATIENCE = 30
"""Seconds to wait for an earlier request of the same kind. Each that waits holds a thread."""


class Nothing(BaseModel):
    pass


class Search(Filter):
    like: Text = ""
    """A text or an `object_id` to rank by, with any conditions such as `kind=seat`."""


class SomeObjects(BaseModel):
    object_ids: list[Text] = Field(max_length=_PAGE)
    batches: list[Text] = Field(max_length=_PAGE)


class Step(BaseModel):
    """Decisions or corrections that are made, and undone, together."""

    decisions: list[Decision] = Field(default=[], max_length=_MOST_DECISIONS)
    corrections: list[Correction] = Field(default=[], max_length=_MOST_DECISIONS)


class Rewording(BaseModel):
    caption: Text
    old_caption: str
    old_name: Text


class Question(BaseModel):
    object_id: Text
    question: Text


class Desk:
    """Each public method answers one request. It keeps no row, so runs and other reviewers show at once."""

    def __init__(self, lake: Lake, reviewer: str, against: str | None) -> None:
        self._lake, self._reviewer = lake, reviewer
        self._comparison = Comparison(lake, against, reviewer) if against else None
        self._least_truth = lake.settings().review.min_truth
        self._turns = {work: threading.Lock() for work in ("search", "question", "drawing")}
        self._pages: set[str] = set()

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *error: object) -> None:
        for page in self._pages:
            dealing.hold(self._lake, Hand(page=page))

    @property
    def is_asking(self) -> bool:
        return self._turns["question"].locked()

    def about(self, _: Nothing) -> dict:
        against = self._comparison and self._comparison.name
        facets = listing.facets(self._lake)
        return {"lake": str(self._lake), "reviewer": self._reviewer, "against": against, "facets": facets}

    def deal(self, asked: Deal) -> dict:
        self._pages.add(asked.page)
        return dealing.deal(self._lake, asked)

    def hold(self, hand: Hand) -> list[str]:
        self._pages.add(hand.page)
        return dealing.hold(self._lake, hand)

    def objects(self, wanted: Search) -> dict:
        if not wanted.like.strip():
            rows = listing.page(self._lake, wanted, _PAGE)
            return {"rows": with_fields(self._lake, rows), "more": len(rows) == _PAGE}
        from trimarf_assets.search.conditions import split_conditions
        from trimarf_assets.search.finding import by_text

        text, conditions = split_conditions(wanted.like)
        where = " AND ".join(each for each in (*conditions, wanted.where()) if each != "true")
        with self._turn("search"):
            hits = by_text(self._lake, text, _PAGE, where)
        return {"rows": with_fields(self._lake, listing.among_hits(self._lake, hits)), "more": False}

    def total(self, wanted: Filter) -> int:
        return listing.total(self._lake, wanted)

    def evidence(self, wanted: OneObject) -> dict:
        return evidence.evidence(self._lake, wanted, self._least_truth)

    def details(self, wanted: OneObject) -> list[dict]:
        return details(self._lake, wanted)

    def sides(self, wanted: OneObject) -> dict:
        from trimarf_assets.review.sides import sides

        with self._turn("drawing"):
            return sides(self._lake, wanted)

    def thumbnails(self, wanted: SomeObjects) -> dict:
        return evidence.thumbnails(self._lake, set(wanted.batches), wanted.object_ids, _THUMBNAIL)

    def name(self, changed: Rewording) -> str:
        return name_for(changed.caption, changed.old_caption, changed.old_name)

    def save(self, step: Step) -> dict:
        """With the objects' rows as they are afterwards, whether or not they were in conflict."""
        if bool(step.decisions) == bool(step.corrections):
            raise TrimarfError("Send decisions or corrections.")
        stored, conflicts = (
            record(self._lake, self._reviewer, step.decisions)
            if step.decisions
            else correct(self._lake, self._reviewer, step.corrections)
        )
        batches = {part.object_id: part.batch for part in step.decisions or step.corrections}
        rows = with_fields(self._lake, listing.rows_of(self._lake, batches))
        return {"stored": len(stored), "conflicts": conflicts, "rows": rows}

    def ask(self, asked: Question) -> dict:
        with self._turn("question"):
            answer = self._asker.ask(asked.object_id, asked.question)
        return {"text": answer.text, "picture": answer.picture and data_url(answer.picture)}

    def pairs(self, _: Nothing) -> dict:
        return self._compared.deal()

    def rate(self, rating: Rating) -> None:
        self._compared.rate(rating)

    def tally(self, _: Nothing) -> dict:
        return self._compared.tally()

    @contextmanager
    def _turn(self, work: str) -> Iterator[None]:
        if not self._turns[work].acquire(timeout=_PATIENCE):
            raise TrimarfError(f"An earlier {work} is still under way. Try again later.")
        try:
            yield
        finally:
            self._turns[work].release()

    @property
    def _compared(self) -> Comparison:
        if self._comparison is None:
            raise TrimarfError("There is no other lake. Start with: trimarf review --against LAKE")
        return self._comparison

    @cached_property
    def _asker(self) -> "Asker":
        from trimarf_assets.ask.asking import Asker

        return Asker(self._lake)
