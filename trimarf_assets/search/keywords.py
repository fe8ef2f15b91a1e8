"""The words that a caption and a query are compared by, each as a number."""

import re
import unicodedata
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.glossary import shipped_glossary
from trimarf_assets.agents.stated import MATERIAL_WORDS, affirmed
from trimarf_assets.agents.words import FUNCTION_WORDS, singular

NO_THING = -1
_UNSPACED = re.compile(r"([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+)")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_SAME = MATERIAL_WORDS | COLOR_WORDS


class Entry(NamedTuple):
    """What is said of an object."""

    thing: int
    """Its place in the glossary, or `NO_THING`."""
    words: list[int]


def entry(row: Mapping[str, Any]) -> Entry:
    """Of `name`, `caption` and `hint`, and of `gist`, `long_caption` and `tags` where the row has them."""
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", row["hint"] or "")
    stated = affirmed(". ".join(row.get(column) or "" for column in ("caption", "gist", "long_caption")))
    said = " ".join([row["name"] or "", stated, title, *(row.get("tags") or ())])
    # A name in another language is not in the glossary, but the English gist begins with one.
    thing = _thing(row["name"] or "")
    if thing == NO_THING and row.get("gist"):
        thing = _thing(row["gist"].partition(" with ")[0])
    return Entry(thing, keywords(said))


def keywords(text: str) -> list[int]:
    """Capitals, accents, plurals and shades of a colour make no difference."""
    return list({number for word in text.split() for number in _numbers(word)})


@lru_cache(maxsize=100_000)
def _numbers(word: str) -> tuple[int, ...]:
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", word.casefold()))
    spaced, runs = (_UNSPACED.split(plain)[start::2] for start in (0, 1))
    parts = re.findall(r"[^\W\d_]+|\d+", " ".join(spaced))
    terms = [singular(_SAME.get(part, part)) for part in parts if not FUNCTION_WORDS.fullmatch(part)]
    # Where a script has no spaces, each character and each pair stands for a word.
    terms += [run[start : start + size] for run in runs for size in (1, 2) for start in range(len(run))]
    return tuple(zlib.crc32(term.encode(errors="replace")) for term in terms)


@lru_cache(maxsize=100_000)
def _thing(name: str) -> int:
    place = shipped_glossary().find(name)
    return NO_THING if place is None else place
