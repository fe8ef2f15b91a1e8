"""Finding the name of a thing in an answer, a file name or a word list."""

import re
from functools import cache
from itertools import pairwise

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.stated import MATERIAL_WORDS
from trimarf_assets.agents.words import singular, words
from trimarf_assets.shipped import RESOURCES

MAX_WORDS = 5

_BETWEEN_PHRASES = re.compile(
    r"[.;:!?(\n]| [\"“]|(?<![\w-])(?:(?:,|and|of) )?(?:an?|the|this|that|which|its?|i|we|you|is|are"
    r"|has|have|be|shows|depicts|features|appears|looks|made|with|without|in|on|at|for|from|by"
    r"|to|or|but|like|under|inside|sits|stands|featuring|wearing|holding|sitting|standing)(?![\w-])"
)
_THE_PICTURE = re.compile(
    r"(?:.* )?(?:image|picture|photo|view|render|rendering|scan|model|object|item|type|kind)"
    r"|sure|certainly|here.*"
)
_PADDING = re.compile(r"small|large|big|tall|simple|plain|single|light|dark|low-poly|3d|toy|\d+")
_VAGUE = re.compile(
    r"(?:object|item|thing|shape|model|structure|piece|design|form|image|picture|pattern|part|component|cube"
    r"|cuboid|cylinder|sphere|prism|rectangle|square|circle|triangle|polygon|hexagon|octagon|line|device"
    r"|furniture)s?"
)
_FILE_NOISE = {
    "lod",
    "low",
    "high",
    "poly",
    "lowpoly",
    "final",
    "copy",
    "mesh",
    "scene",
    "untitled",
    "model",
    "free",
}


def name_in(text: str) -> str | None:
    """The first phrase that is not about the picture: "It is a red sports car." → "sports car"."""
    phrases = [" ".join(found) for part in _BETWEEN_PHRASES.split(text.lower()) if (found := words(part))]
    phrase = next((each for each in phrases if not _THE_PICTURE.fullmatch(each)), next(iter(phrases), ""))
    name = bare(phrase)
    if len(name.split()) > MAX_WORDS:
        name = name.partition(" of ")[0]
    return " ".join(name.split()[-MAX_WORDS:]) or None


def bare(name: str) -> str:
    """Without colours, materials and sizes, which are no part of what a thing is."""

    def describes(word: str) -> bool:
        first = word.split("-")[0]
        return first in COLOR_WORDS or first in MATERIAL_WORDS or _PADDING.fullmatch(word) is not None

    said = name.split()
    kept = [word for word, following in pairwise(said) if following == "of" or not describes(word)]
    return re.sub(r"^(?:and )+", "", " ".join([*kept, *said[-1:]]))


def name_in_hint(hint: str) -> str | None:
    """From "SM_OfficeChair_02.glb" to "office chair". None where only numbers and hashes are left."""
    stem = re.sub(r"\.\w{2,5}$|[0-9a-f]{8,}", " ", hint)
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    kept = [part for part in parts if len(part) > 2 and part not in _FILE_NOISE]
    return bare(" ".join(kept[:MAX_WORDS])) or None


def head(name: str) -> str:
    """The noun that says what kind of thing a name is, in a form to compare by."""
    return singular(name.split()[-1])


def is_vague(name: str) -> bool:
    return _VAGUE.fullmatch(name.split()[-1].lower()) is not None


@cache
def shipped_vocabulary() -> str:
    return (RESOURCES / "words" / "vocabulary.txt").read_text(encoding="utf-8")


def vocabulary_names(text: str) -> list[str]:
    """One name a line. Blank lines and those that start with # are skipped."""
    lines = (words(line) for line in text.splitlines() if not line.lstrip().startswith("#"))
    return list(dict.fromkeys(" ".join(line[-MAX_WORDS:]) for line in lines if line))
