"""The grammar of a description: a thing, and a list of the parts that it has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.wording import (
    FUNCTION_WORDS,
    any_of,
    singular,
    tidy,
    with_article,
    word_set,
    words,
)

MATERIAL_WORDS = {
    word: word
    for word in word_set(
        """wood metal plastic glass ceramic porcelain stone marble granite concrete brick clay terracotta
        leather fabric cloth velvet cotton wool nylon rubber paper cardboard steel iron brass bronze copper
        aluminum chrome wicker rattan bamboo plaster"""
    )
} | {"wooden": "wood", "metallic": "metal", "woolen": "wool", "aluminium": "aluminum", "stainless": "steel"}
"""Each material word, and the material that it stands for."""
LOOK_WORDS = COLOR_WORDS | MATERIAL_WORDS
"""What can't be said of an object whose file gives no colour."""

_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
COUNT_WORDS = {word: word for word in _NUMBERS} | {str(n): word for n, word in enumerate(_NUMBERS, 2)}
DETAILS = "details"
"""What has the colours that no named part accounts for."""
SHADE = r"(?:light|dark|bright|pale|deep)(?:er)?"

_HAS = re.compile(r",? (?:with|(?:also )?(?:has|have|features)|featuring|having) ")
_SEPARATOR = re.compile(r",? (?:and|with|as well as) |[,;] ")
_PLACE = any_of("on in at to for from by around near along inside under underneath over across of between")
_VERB = any_of(
    "that which is are was it has have appears sits stands can attached made placed located like where"
)
_NOUN_ENDS = re.compile(rf" (?:{_PLACE}|{_VERB}|\w+ing(?= (?:an?|the|its|out|up|down|{_PLACE})\b))\b")
_ADJECTIVES = word_set(
    """small large long short tall wide narrow thin thick round rounded flat smooth soft shiny glossy matte
    sleek simple modern curved rectangular cylindrical circular square light dark bright sturdy slender"""
)
_UNCOUNTED = word_set(
    """fur hair skin text writing lettering trim paint upholstery foliage grass moss soil bark water liquid
    frosting icing cheese mustard ketchup meat lettuce filling armor clothing hardware padding stitching
    rust mesh gear feet teeth people"""
)
_QUALITIES = frozenset(
    map(
        singular,
        word_set(
            """color colour coloring colouring coloration hue tone shade scheme design finish texture
            appearance look style material part piece object shape structure side one size accent element area
            outline pattern form feature"""
        ),
    )
)


@dataclass(frozen=True)
class Part:
    """In "a red seat on top", the phrase is "a red seat" and the rest is the tail."""

    phrase: str
    tail: str = ""

    def __str__(self) -> str:
        return self.phrase + self.tail

    @property
    def noun(self) -> str | None:
        """In a form to compare by. None where the phrase names a quality, as "a red color" does."""
        last = (words(self.phrase) or ["a"])[-1]
        is_noun = (
            not _is_adjective(last)
            and not last.isdigit()
            and last not in FUNCTION_WORDS
            and singular(last) not in _QUALITIES
        )
        return singular(last) if is_noun else None


def _is_adjective(word: str) -> bool:
    is_participle = re.search(r"...[^e]ed$", word) is not None
    return is_participle or word.split("-")[-1] in LOOK_WORDS or word in _ADJECTIVES or word in COUNT_WORDS


def split(sentence: str) -> tuple[str, list[Part]]:
    """From "A red chair with a seat and legs." to "A red chair" and two parts."""
    thing, *rest = _HAS.split(sentence.rstrip("."), maxsplit=1)
    if not rest:
        return thing, []
    listed, items, start = rest[0], [], 0
    for gap in _SEPARATOR.finditer(listed):
        # "a black and yellow body" is one part, but "a zipper that is red and a strap" is two.
        before = words(listed[: gap.start()])[-1:]
        if not all(map(_is_adjective, before)) or re.match(r"an? ", listed[gap.end() :]):
            items.append(listed[start : gap.start()])
            start = gap.end()
    parts = []
    for item in [*items, listed[start:]]:
        item = re.sub(r"^(?:featuring|including|wearing) ", "", item)
        if re.match(rf"(?:{_VERB}|the|all|each|both|making|giving|but|while)\b", item):
            break  # another clause has begun
        end = _NOUN_ENDS.search(re.sub(r"(?<=pair|.set|.row) of", "_of", item))
        parts.append(Part(item[: end.start()], item[end.start() :]) if end else Part(item))
    return re.sub(r",? (?:and|that|which)(?: it)?$", "", thing), parts


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def has_verb(thing: str) -> bool:
    return bool(re.search(r"\b(?:is|are|comes|stands|sits)\b", thing))


def join(thing: str, parts: Sequence[Part]) -> str:
    """The sentence that `split` takes apart."""
    if not parts:
        return tidy(thing)
    listed = listing([str(part) for part in parts])
    if has_verb(thing):
        return tidy(f"{thing}, with {listed}")
    is_subject = re.match(r"(?:it|they|the|its|this|each)\b", thing, re.IGNORECASE)
    is_plural = re.search(r"^they$|[^sui']s$", thing, re.IGNORECASE)
    return tidy(f"{thing} {('have' if is_plural else 'has') if is_subject else 'with'} {listed}")


def noun_phrase(said: str) -> str:
    """With an article where one is needed: "a lid", but "wheels" and "white fur"."""
    is_uncounted = said.split()[-1] in _UNCOUNTED or said.split()[0] in COUNT_WORDS
    return said if is_uncounted else with_article(said)


def is_place(tail: str) -> bool:
    """Whether a tail only says where its part is. Left and right depend on the view, and so don't."""
    return bool(re.fullmatch(rf" {_PLACE}(?: (?!(?:{_VERB}|left|right)\b)[a-z]+)+", tail))
