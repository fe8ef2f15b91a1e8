"""Checking what a description claims, and cutting out what fails."""

import re
from collections.abc import Callable, Iterator

from trimarf_assets.agents.attributes import MATERIAL_WORDS
from trimarf_assets.agents.batch import Row, Subject
from trimarf_assets.agents.colors import COLOR_WORDS, color_shares
from trimarf_assets.agents.names import head
from trimarf_assets.agents.wording import (
    FUNCTION_WORDS,
    about_the_object,
    content_words,
    tidy,
    with_article,
    words,
)
from trimarf_assets.settings.method import Scoring

_LEAST_SHARE = 0.03

_WORD = "|".join(sorted(COLOR_WORDS | MATERIAL_WORDS, key=len, reverse=True))
_CLAIM = rf"(?:(?:light|dark|bright|pale|deep)(?:er)?[ -])?(?:{_WORD})(?:-(?:{_WORD}))?(?:[ -]colou?red)?"
_CLAIMS = re.compile(rf"(?<![\w-]){_CLAIM}(?:(?:,? and |,? or |, | ){_CLAIM})*(?![\w-])", re.IGNORECASE)


def has_own_colors(subject: Subject) -> bool:
    return all(row["has_color"] and not row["missing_textures"] for row in subject.rows("renders"))


def checked_descriptions(subject: Subject, settings: Scoring) -> Iterator[tuple[Row, str, list[str]]]:
    """Each description that has something true to say: its row, its text, and the claims dropped from it."""
    colored = has_own_colors(subject)
    shares = color_shares(subject.points().rgb)

    def holds(word: str) -> bool:
        if not colored:
            return False
        return not settings.verify or word not in COLOR_WORDS or shares[COLOR_WORDS[word]] >= _LEAST_SHARE

    for row in subject.rows("candidate_captions"):
        if row["kind"] != "description":
            continue
        dropped: list[str] = []
        name = row["name"]
        found = [_strike(s, holds, name, dropped) for s in about_the_object(row["text"], row["cut_off"])]
        kept = [sentence for sentence in found if sentence]
        if name and not (kept and head(name) in content_words(kept[0])):
            kept.insert(0, tidy(with_article(name)))
        if kept:
            yield row, " ".join(kept), dropped


def _strike(sentence: str, holds: Callable[[str], bool], name: str | None, dropped: list[str]) -> str | None:
    for match in reversed(list(_CLAIMS.finditer(sentence))):
        claims = re.findall(_CLAIM + r"(?![\w-])", match[0], re.IGNORECASE)
        true = [
            c for c in claims if c.lower() in (name or "") or all(map(holds, re.findall(_WORD, c.lower())))
        ]
        if true == claims:
            continue
        dropped += [claim.lower() for claim in claims if claim not in true]
        before, after = sentence[: match.start()], sentence[match.end() :]
        if not true and (after[:1] != " " or words(after)[0] in FUNCTION_WORDS | {"color"}):
            return None
        sentence = before + " ".join(true) + after
    return tidy(sentence)
