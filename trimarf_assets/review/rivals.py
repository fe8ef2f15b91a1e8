"""The other captions that a reviewer can pick with one key."""

from collections.abc import Iterator

from trimarf_assets.agents import clauses
from trimarf_assets.agents.names import is_vague
from trimarf_assets.agents.stated import flaws
from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import content_words, mentions, with_article
from trimarf_assets.review.wording import name_for, renamed

MOST = 9
"""One for each digit key."""


def rivals(gated: Row, scores: list[Row], render: Row, least_truth: float) -> list[dict]:
    """The caption under each runner-up name, as most wrong captions are wrong names. Then the candidates.

    `scores` are the object's rows of `caption_scores`, best first.
    """
    failed = [claim for row in scores for claim in row["dropped"] or ()]
    described = (
        {
            "caption": row["text"],
            "name": name_for(row["text"], gated["caption"], gated["name"]),
            "view": row["view"],
            "score": row["score"],
        }
        for row in scores
        if (row["caption_truth"] is None or row["caption_truth"] >= least_truth)
        and not flaws(row["text"], row, render)
    )
    distinct: dict[frozenset[str], dict] = {frozenset(content_words(gated["caption"])): {}}
    for rival in (*_renamed(gated), *described):
        if _makes_sense(rival["caption"], failed):
            distinct.setdefault(frozenset(content_words(rival["caption"])), rival)
    return list(distinct.values())[1 : 1 + MOST]


def _makes_sense(caption: str, failed: list[str]) -> bool:
    """It has no part that is the thing itself, and none that failed its check in any candidate."""
    head, *parts = clauses.split(caption)
    return not any(part.claim in failed or mentions(head.noun, part.noun) for part in parts)


def _renamed(gated: Row) -> Iterator[dict]:
    old = gated["name"]
    rest = content_words(gated["caption"].lower().replace(old.lower(), " ", 1))
    for name in gated["other_names"] or ():
        # A runner-up that the caption already says is a part or a material of the thing.
        fits = not content_words(name) & rest and _is_plural(name) == _is_plural(old) and not is_vague(name)
        if fits and (caption := renamed(gated["caption"], old, name)):
            yield {"caption": caption, "name": name, "view": None, "score": None}


def _is_plural(name: str) -> bool:
    return with_article(name) == name
