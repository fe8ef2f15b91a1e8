"""Finding the name of a thing in a sentence, a file name or a word list."""

import re
from itertools import pairwise

from trimarf_assets.agents.phrases import COUNT_WORDS, LOOK_WORDS, SHADE
from trimarf_assets.agents.wording import about_the_object, any_of, singular, word_set, words

_MAX_WORDS = 5
_AFTER_A_NAME = any_of(
    """with without that which is are was has have appears looks made in on at for from by to or but used
    called named shaped_like like under inside near next sits stands specifically likely possibly covered
    filled designed featuring having consisting containing resembling depicting showing wearing holding
    sitting standing lying facing"""
)
_NAME_ENDS = re.compile(rf"[.;:(]| {_AFTER_A_NAME}\b")
_LEAD = re.compile(r"^(?:(?:an?|the|this|some|it is|(?:type|kind|sort) of)\s+)+")
_PADDING = word_set("small large big tall simple plain single basic very colored coloured colorful toy")
_VAGUE_HEADS = frozenset(
    map(
        singular,
        word_set(
            """object item thing shape model structure piece design form image picture pattern part component
            cube cuboid cylinder sphere prism rectangle square circle triangle polygon hexagon octagon line
            device furniture"""
        ),
    )
)
_ALSO_THINGS = word_set("orange glass brick stone iron marble paper cloth wood bamboo")
_FILE_NOISE = word_set("lod low high poly lowpoly final copy mesh scene untitled model free")


def name_in(text: str, cut_off: bool = False) -> str | None:
    """The first noun phrase of an answer, bare: "It is a red sports car." → "sports car"."""
    found = about_the_object(text, cut_off)
    if not found:
        return None
    phrase, *rest = _NAME_ENDS.split(_LEAD.sub("", found[0].lower()).rstrip("."))
    if cut_off and not rest and not re.search(r"[.,]| and ", text):
        return None  # the answer ran out inside the name
    # "a small, round table" goes on past its comma; "a table, a piece of furniture" does not.
    kept = words(re.split(r"(?:,| and) (?:an?|the|its|it) ", phrase)[0])
    while kept and kept[-1] in {"of", "and", "a", "an", "the"}:
        kept.pop()
    kept = bare(" ".join(kept)).split()
    if len(kept) > _MAX_WORDS and "of" in kept[1:]:
        kept = kept[: kept.index("of", 1)]
    if not kept or (kept[-1].split("-")[0] in LOOK_WORDS and kept[-1] not in _ALSO_THINGS):
        return None
    return _LEAD.sub("", " ".join(kept[-_MAX_WORDS:])) or None


def bare(name: str) -> str:
    """Without colours, materials, counts and sizes, which are checked apart from the name."""
    said = name.split()

    def is_padding(word: str, following: str) -> bool:
        is_shade = bool(re.fullmatch(SHADE, word)) and following in LOOK_WORDS
        is_claim = (word[0].isdigit() and word != "3d") or word.split("-")[0] in LOOK_WORDS | COUNT_WORDS
        return (following != "of" or word not in _ALSO_THINGS) and (is_shade or is_claim or word in _PADDING)

    kept = [word for word, following in pairwise(said) if not is_padding(word, following)]
    return re.sub(r"^(?:and )+", "", " ".join([*kept, *said[-1:]]))


def name_in_hint(hint: str) -> str | None:
    """From "SM_OfficeChair_02.glb" to "office chair". None where only numbers and hashes are left."""
    stem = re.sub(r"\.\w{2,5}$|[0-9a-f]{8,}", " ", hint)
    parts = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    kept = [part for part in parts if len(part) > 2 and part not in _FILE_NOISE]
    return bare(" ".join(kept[:_MAX_WORDS])) or None


def head(name: str) -> str:
    """The noun that says what kind of thing a name is, in a form to compare by."""
    return singular(name.split()[-1])


def is_vague(name: str) -> bool:
    return head(name) in _VAGUE_HEADS


def vocabulary_names(text: str) -> list[str]:
    """One name a line. Blank lines and those that start with # are skipped."""
    lines = (words(line) for line in text.splitlines() if not line.lstrip().startswith("#"))
    return list(dict.fromkeys(" ".join(line[-_MAX_WORDS:]) for line in lines if line))
