"""Small lakes inside a lake, each holding a sample of its objects under other settings."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from trimarf_assets.engine.configure import Change
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.review_tables import RATINGS
from trimarf_assets.lake.schemas import OBJECTS, SETTINGS, SOURCES
from trimarf_assets.lake.state import state_of
from trimarf_assets.lake.store import Lake, literal, on_conflict
from trimarf_assets.settings import Settings

SAMPLE = 20


def variant_place(lake: Lake, name: str) -> Lake:
    if name == "lake" or not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,59}", name):
        raise TrimarfError(
            "A variant's name is lower-case letters, digits, dots and dashes, and is not `lake`."
        )
    return Lake((lake.place / "variants" / name).uri, lake.layout)


def open_variant(lake: Lake, name: str) -> Lake:
    variants = lake.variants()
    if name not in variants:
        raise TrimarfError(f"The lake has no variant named {name}. It has: {', '.join(variants) or 'none'}.")
    return variants[name]


@on_conflict
def set_ratings_aside(variant: Lake, settings: Settings) -> None:
    """Before it takes `settings`. Ratings of what bore its name until now go under a name of their own."""
    before, name = variant.settings_if_any(), variant.place.name
    is_same = before and len({variant.layout.lineage(s, "gated_captions") for s in (before, settings)}) == 1
    if not is_same and (ratings := variant.main.delta_if_any(RATINGS.name)):
        earlier = f"{name} (until {datetime.now(UTC):%Y-%m-%d %H:%M:%S})"
        ratings.update({"other_lake": literal(earlier)}, predicate=f"other_lake = {literal(name)}")


def draw_sample(variant: Lake, size: int | None) -> None:
    """Copy part of the lake's catalog. Ids are digests, so every variant gets the same, unbiased sample."""
    db, size = query.connect(variant.main), size or query.count(query.connect(variant), "objects") or SAMPLE
    sample = (
        f"FROM objects ANTI JOIN failures USING (object_id) WHERE NOT missing ORDER BY object_id LIMIT {size}"
    )
    for table, sql in ((SOURCES, "FROM sources"), (OBJECTS, sample)):
        variant.overwrite(table, db.sql(sql).to_arrow_table(), None, variant.delta(table.name))


def adoption(variant: Lake) -> Change:
    """Of the variant's settings by its lake. The budget is the whole lake's, so that stays as it is now."""
    budget = variant.main.settings().vlm.budget
    return Change(
        variant.main, pairs=[] if budget is None else [f"vlm.budget={budget}"], base=proposal(variant)
    )


def proposal(variant: Lake) -> Settings:
    """Its settings, with the lake's later changes to those that shape no caption and that it left alone.

    Else adopting it would drop a field that was added since, or cast the splits anew.
    """
    tried, now, then = variant.settings(), variant.main.settings(), _drawn_from(variant)

    def merged(names: Iterable[str], read: Callable[[Settings, str], Any]) -> dict[str, Any]:
        chosen = {n: read(now if read(tried, n) == read(then, n) else tried, n) for n in names}
        return {name: value for name, value in chosen.items() if value is not None}

    fields = merged(now.fields | tried.fields, lambda settings, name: settings.fields.get(name))
    return tried.model_copy(update=merged(("traits", "duplicates", "splits"), getattr) | {"fields": fields})


def _drawn_from(variant: Lake) -> Settings:
    """The lake's settings when the variant was first tried."""
    begun = min(row["changed_at"] for row in variant.small_rows(SETTINGS.name))
    first, *later = sorted(variant.main.small_rows(SETTINGS.name), key=itemgetter("number"))
    return state_of(
        [first, *(row for row in later if row["changed_at"] <= begun)][-1], variant.layout
    ).settings


def drop_variant(variant: Lake) -> None:
    """Replies that it paid for stay in the lake's cache."""
    variant.place.delete()
