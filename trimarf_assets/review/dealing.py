"""Sharing out the queue, so that no two open pages hold the same object.

Each page's hand is a small file in the lake, where other reviewers' servers see it. A hand only spares double
work: what keeps a decision safe is the check in `decisions.record`.
"""

import json
import random
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field

from trimarf_assets.lake.store import Lake
from trimarf_assets.review import listing
from trimarf_assets.review.listing import Filter, Text

SECONDS = 150
"""A hand lapses unless it is renewed. A browser lets a hidden tab do that only once a minute."""
_MOST, _SHARE, _ATTEMPTS = 20, 4, 5
"""A hand is at most twenty objects, and a quarter of those that are free."""


class Hand(BaseModel):
    page: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    held: list[Text] = Field(default=[], max_length=1000)


class Deal(Hand):
    filter: Filter = Filter()
    passed: list[Text] = []
    """Objects that the page has listed and does not want again."""


def deal(lake: Lake, asked: Deal) -> dict:
    """Fills the hand with the most doubtful objects that nobody holds."""
    rows: list[dict] = []
    for _ in range(_ATTEMPTS):
        # Hands are read first: an object leaves one only once its decision is in the lake.
        taken = _others(lake, asked.page)
        free = listing.page(lake, asked.filter, _MOST * _SHARE, {*taken, *asked.held, *asked.passed})
        size = max(1, len(free) // _SHARE)
        new = free[: max(1, size - len(asked.held))]
        lost = hold(lake, Hand(page=asked.page, held=[*asked.held, *(row["object_id"] for row in new)]))
        if (rows := [row for row in new if row["object_id"] not in lost]) or not new:
            break
        time.sleep(random.uniform(0, 0.2))  # another page reached for the same ones
    return {"rows": rows, "size": size, "elsewhere": len(taken), "lost": [i for i in asked.held if i in lost]}


def hold(lake: Lake, hand: Hand) -> list[str]:
    """Makes it the page's hand, less the objects that another holds. Returns those.

    Each page writes before it reads, so of two that reach for an object at once, at least one sees the other.
    """
    _write(lake, hand.page, hand.held)
    if lost := _others(lake, hand.page).intersection(hand.held):
        _write(lake, hand.page, set(hand.held) - lost)
    return sorted(lost)


def _write(lake: Lake, page: str, object_ids: Collection[str]) -> None:
    place = lake.place / "hands" / f"{page}.json"
    with suppress(OSError):  # whoever may only read the lake can still look through the queue
        if object_ids:
            place.write(json.dumps({"until": time.time() + SECONDS, "held": list(object_ids)}).encode())
        else:
            place.delete()


def _others(lake: Lake, page: str) -> set[str]:
    held, folder = set(), lake.place / "hands"
    for name in folder.names():
        other = name.removesuffix(".json")
        if other not in (name, page) and (text := (folder / name).read()):
            hand = json.loads(text)
            if hand["until"] > time.time():
                held.update(hand["held"])
            else:
                _write(lake, other, ())
    return held
