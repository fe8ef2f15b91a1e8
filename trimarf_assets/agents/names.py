"""Finding the name of a thing in a sentence, a file name or a word list."""

import re

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.wording import about_the_object, singular, words

_MAX_WORDS = 5
_NAME_ENDS = re.compile(
    r"[.;:(]| (?:with|without|that|which|is|are|was|has|have|appears|looks|made|in|on|at|for|from|by|to|or|but|used"
    r"|called|named|shaped like|like|under|inside|near|next|sits|stands|specifically|likely|possibly|covered|filled|designed"
    r"|featuring|having|consisting|containing|resembling|depicting|showing|wearing|holding|sitting|standing|lying)\b"
)
_LEAD = re.compile(r"^(?:(?:an?|the|this|some|(?:type|kind|sort) of)\s+)+")
_PADDING = {
    "small",
    "large",
    "big",
    "simple",
    "plain",
    "single",
    "basic",
    "very",
    "colored",
    "coloured",
    "colorful",
}
_VAGUE = (
    "object item thing shape model structure piece figure design form image picture pattern part component"
)
_SHAPES = "cube cuboid cylinder sphere prism rectangle square circle triangle polygon hexagon octagon line"
_VAGUE_HEADS = frozenset(singular(word) for word in f"{_VAGUE} {_SHAPES}".split())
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


def name_in(text: str, cut_off: bool = False) -> str | None:
    """The first noun phrase of an answer, without article or colours: "It is a red sports car." → "sports car"."""
    found = about_the_object(text, cut_off)
    if not found:
        return None
    phrase = _NAME_ENDS.split(_LEAD.sub("", found[0].lower()))[0]
    # "a small, round table" goes on past its comma; "a table, a piece of furniture" does not.
    kept = words(re.split(r"(?:,| and) (?:an?|the|its|it) ", phrase)[0])
    while len(kept) > 1 and _is_padding(kept[0], kept[1]):
        kept.pop(0)
    while kept and kept[-1] in {"of", "and", "a", "an", "the"}:
        kept.pop()
    if len(kept) > _MAX_WORDS and "of" in kept[1:]:
        kept = kept[: kept.index("of", 1)]
    return _LEAD.sub("", " ".join(kept[-_MAX_WORDS:])) or None


def _is_padding(word: str, following: str) -> bool:
    is_shade = word in {"light", "dark", "bright", "pale"} and following in COLOR_WORDS
    return is_shade or word in COLOR_WORDS or word in _PADDING or word == "and" or word.endswith("-colored")


def name_in_hint(hint: str) -> str | None:
    """ "SM_OfficeChair_02.glb" → "office chair". None where only numbers and hashes are left."""
    stem = re.sub(r"\.\w{2,5}$|[0-9a-f]{8,}", " ", hint)
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    return (
        " ".join([part for part in parts if len(part) > 2 and part not in _FILE_NOISE][:_MAX_WORDS]) or None
    )


def head(name: str) -> str:
    """The noun that says what kind of thing a name is, in a form to compare by."""
    return singular(name.split()[-1])


def is_vague(name: str) -> bool:
    return head(name) in _VAGUE_HEADS


def vocabulary_names(text: str) -> list[str]:
    """One name a line. Blank lines and those that start with # are skipped."""
    lines = (words(line) for line in text.splitlines() if not line.lstrip().startswith("#"))
    return list(dict.fromkeys(" ".join(line[-_MAX_WORDS:]) for line in lines if line))
