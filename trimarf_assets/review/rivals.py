"""The other captions that a reviewer can pick with one key."""

from collections.abc import Iterator

from trimarf_assets.agents import clauses
from trimarf_assets.agents.names import head, is_vague
from trimarf_assets.agents.stated import flaws
from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import as_sentence, content_words, mentions, with_article
from trimarf_assets.review.wording import name_for, opening_of, renamed

MOST = 9
"""One for each digit key."""


def rivals(gated: Row, scores: list[Row], render: Row, least_truth: float) -> list[dict]:
    """A caption under each runner-up name, as most wrong captions are wrong names. Then the candidates.

    `scores` are the object's rows of `caption_scores`, best first.
    """
    failed = {claim for row in scores for claim in row["dropped"] or ()}

    def has_sound_start(caption: str, row: Row) -> bool:
        truth = row["caption_truth"]
        return (truth is None or truth >= least_truth) and not flaws(caption, row, render)

    def described() -> Iterator[dict]:
        for row in scores:
            if has_sound_start(row["text"], row) and _has_sound_parts(row["text"], failed):
                name = name_for(row["text"], gated["caption"], gated["name"])
                yield {"caption": row["text"], "name": name, "view": row["view"], "score": row["score"]}

    def named() -> Iterator[dict]:
        for name in gated["other_names"] or ():
            for caption in _under_another_name(gated["caption"], gated["name"], name):
                is_bare = caption == as_sentence(with_article(name))
                if is_bare or (has_sound_start(caption, gated) and _has_sound_parts(caption, failed)):
                    yield {"caption": caption, "name": name, "view": None, "score": None}
                    break

    distinct: dict[frozenset[str], dict] = {frozenset(content_words(gated["caption"])): {}}
    for rival in (*named(), *described()):
        distinct.setdefault(frozenset(content_words(rival["caption"])), rival)
    return list(distinct.values())[1 : 1 + MOST]


def _has_sound_parts(caption: str, failed: set[str]) -> bool:
    """None is the thing itself, and none failed its check in any candidate."""
    whole, *parts = clauses.split(caption)
    return not any(part.claim in failed or mentions(whole.noun, part.noun) for part in parts)


def _under_another_name(caption: str, old: str, new: str) -> Iterator[str]:
    """The fullest first. The parts were said of the old thing, so only another of its kind keeps them."""
    if is_vague(new):
        return
    opening = opening_of(caption)
    repeats = content_words(new) & (content_words(opening) - content_words(old))
    if not repeats and _is_plural(new) == _is_plural(old) and (changed := renamed(caption, old, new)):
        if head(new) == head(old):
            yield changed
        yield as_sentence(opening_of(changed))
    if caption.lower().startswith(("a ", "an ")):  # the names are English
        yield as_sentence(with_article(new))


def _is_plural(name: str) -> bool:
    return with_article(name) == name
