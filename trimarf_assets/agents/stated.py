"""What an English caption states: for its tags, and for the flags on what no view could show."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.facts import MANY_FACES, has_own_colors
from trimarf_assets.agents.words import as_sentence, is_latin, mentions, with_article, words

MATERIAL_WORDS = {
    word: word
    for word in re.findall(
        r"\w+",
        """wood metal plastic glass ceramic porcelain stone marble granite concrete brick clay terracotta
        leather fabric cloth velvet cotton wool nylon rubber paper cardboard steel iron brass bronze copper
        aluminum chrome wicker rattan bamboo plaster""",
    )
} | {"wooden": "wood", "metallic": "metal", "woolen": "wool", "aluminium": "aluminum", "stainless": "steel"}
"""Each material word, and the material that it stands for."""

_SMOOTH = {"plastic", "ceramic", "porcelain", "rubber"}
"""Any plain shader looks like these."""
_DENIAL = re.compile(
    r"\b(?:without|no|not|nor|neither|lacks?|lacking|missing|instead of|rather than)\b"
    r".*?(?=[.;:]|,(?![^,.;]* n?or )| (?:with|but|and an?|on|in|that|which) |$)",
    re.IGNORECASE,
)
_LIKENESS = re.compile(rf"\b(?:{'|'.join(MATERIAL_WORDS)})-(?=like|colou?red|{'|'.join(COLOR_WORDS)})", re.I)
"""A brick-red bench is not made of brick."""
_COLOR = f"(?:{'|'.join(COLOR_WORDS)})"
_PERSON = r"(?:man|men|woman|women|person|people|boy|girl|lady|guy)s?\b(?!')"
_COLORED_PERSON = re.compile(
    rf"(?<![\w-])(?:[a-z]+-and-)?{_COLOR} (?:{_PERSON}"
    # These also go before other nouns: a white baby crib.
    r"|(?:child|children|kid|baby|male|female|human)s?(?= (?:with|in|wearing) |\s*[,.;]|$))"
    rf"|-skinned (?:\w+ )?{_PERSON}"
    rf"|^(?:[\w-]+ ){{0,4}}{_PERSON}.* {_COLOR} "
    r"(?:skin|face|head|body|arms|hands|legs|feet)(?=[,.;]| and |$)",
    re.IGNORECASE,
)


def affirmed(caption: str) -> str:
    """The caption less what it denies: "without wheels" states no wheels."""
    return _DENIAL.sub(";", caption)


def undenied(terms: Sequence[str], caption: str) -> list[str]:
    """The terms, less those that the caption names only to deny them."""
    stated = affirmed(caption)
    return [term for term in terms if mentions(stated, term) or not mentions(caption, term)]


def looks(caption: str, name: str) -> tuple[list[str], list[str]]:
    """The colours and the materials. The noun itself claims none: an orange, a wine glass."""
    stated = _LIKENESS.sub("", affirmed(caption))
    said = [word for word in words(stated.replace("-", " ")) if [word] != words(name)[-1:]]
    colors, materials = (
        list(dict.fromkeys(known[word] for word in said if word in known))
        for known in (COLOR_WORDS, MATERIAL_WORDS)
    )
    return colors, materials


def attributes(caption: str, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The columns that go with a caption: those that came with it, and the rest as it states them."""
    colors, materials = (
        found if given.get(column) is None else undenied(given[column], caption)
        for column, found in zip(("colors", "materials"), looks(caption, name), strict=True)
    )
    return {
        "short_caption": given.get("short_caption") or short_caption(caption, name),
        "colors": colors,
        "materials": materials,
        "tags": list(dict.fromkeys([name, *colors, *materials, *undenied(given.get("tags") or (), caption)])),
    }


def short_caption(caption: str, name: str) -> str:
    """The caption's own first words, where they lead straight to the name. Otherwise the name."""
    before = r"(?:an?|two|three|four) (?:(?!(?:an?|the|of|is|with) )[\w-]+,? ){0,7}?"
    lead = re.match(rf"{before}{re.escape(name)}(?![\w'-])", caption, re.IGNORECASE)
    if lead:
        return as_sentence(lead[0])
    # An English article would not suit another language's name.
    label = with_article(name) if re.match(r"(?:An?|The|This|It) [a-z]", caption) else name
    return as_sentence(label) if is_latin(label) else label


def flaws(caption: str, row: Mapping[str, Any], render: Mapping[str, Any]) -> list[str]:
    """The review reasons that lie in a caption's words. `row` holds its name and its details."""
    english = f"{caption} ; {row['gist'] or ''}"
    found = {
        "cut_off": row["cut_off"],
        "unchecked_language": not (row["gist"] or is_latin(caption)),
        "person_color": gives_a_person_a_color(english),
        "unseen_look": claims_unseen(english, row["name"] or "", render, row["caption_truth"] is not None),
    }
    return [reason for reason, holds in found.items() if holds]


def gives_a_person_a_color(text: str) -> bool:
    return _COLORED_PERSON.search(text) is not None


def claims_unseen(text: str, name: str, render: Mapping[str, Any], is_small: bool) -> bool:
    """Whether it states a look that the file gives no sign of. `render` is a row of `renders`.

    A strong VLM may read wood or metal from the way that a thing is built. The small one only guesses.
    """
    if is_small and render["faces"] >= MANY_FACES and mentions(text, "low-poly"):
        return True  # under one in a hundred of its lessons says that of so many faces
    colors, materials = looks(text, name)
    if not render["has_color"]:
        return bool({*colors, *materials} - {"gray", "white", "clay"})  # those are true of our grey
    if is_small and has_own_colors(render) and mentions(text, "untextured"):
        return True  # it was taught that word for a file with no colours
    guessed = set(materials) - {"glass"} if is_small else _SMOOTH.intersection(materials)
    return has_own_colors(render) and render["textured"] is False and bool(guessed)


def unseen_words(name: str, render: Mapping[str, Any]) -> tuple[str, ...]:
    """The colours and materials that the small VLM could only be inventing."""
    others = (word for word in (*COLOR_WORDS, *MATERIAL_WORDS) if word not in name)
    return tuple(word for word in others if claims_unseen(word, name, render, is_small=True))
