"""How a caption and its name follow each other when a person changes one of them."""

import re
from functools import cache

from trimarf_assets.agents import clauses
from trimarf_assets.agents.names import name_in, shipped_vocabulary, vocabulary_names
from trimarf_assets.agents.words import FUNCTION_WORDS, mentions, with_article, words


def name_for(caption: str, old_caption: str = "", old_name: str = "") -> str:
    """The name that goes with a caption. The old one stays while the caption is about the same thing."""
    known = _known_subject(caption, old_name)
    name = known or name_in(caption) or "object"
    if not old_name:
        return name
    is_same_subject = name == (_known_subject(old_caption, old_name) or name_in(old_caption))
    return old_name if is_same_subject or (not known and mentions(opening_of(caption), old_name)) else name


def renamed(caption: str, old: str, new: str) -> str | None:
    """The caption about a thing of another name. None unless it is about the old one.

    "A table lamp" and "a block of food" hold the names "table" and "food", but are about neither.
    """

    def replacement(found: re.Match[str]) -> str:
        said = with_article(new) if found["article"] else new
        return said[:1].upper() + said[1:] if found.start() == 0 else said

    opening = opening_of(caption)
    pattern = rf"(?<![\w-])(?P<article>an? )?{re.escape(old)}$"
    changed, count = re.subn(pattern, replacement, opening, flags=re.I)
    return changed + caption[len(opening) :] if count and _is_plain(opening[: -len(old)]) else None


def opening_of(caption: str) -> str:
    """The words that say what the thing is, before those about its parts."""
    return re.split(r"[.;:!?](?: |$)| (?:that|which|is|has) ", clauses.split(caption)[0].text)[0]


def _known_subject(caption: str, also: str) -> str | None:
    """The longest name that the opening ends with."""
    said = words(opening_of(caption))
    for start in range(len(said)):
        if (ending := " ".join(said[start:])) in _vocabulary() or ending == also.lower():
            return ending if _is_plain(" ".join(said[:start])) else None
    return None


def _is_plain(start: str) -> bool:
    """Whether these first words can only describe the noun that follows them."""
    said = re.sub(r"^(?:this|it) is ", "", start.lower())
    return not any(FUNCTION_WORDS.fullmatch(word) and word != "and" for word in words(said)[1:])


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(vocabulary_names(shipped_vocabulary()))
