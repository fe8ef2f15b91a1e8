"""The colours, materials and parts that a caption states."""

import re

from trimarf_assets.agents.batch import Row
from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.wording import FUNCTION_WORDS, sentences, tidy, with_article, words

_MATERIALS = """wood metal plastic glass ceramic porcelain stone marble granite concrete brick clay terracotta
leather fabric cloth velvet cotton wool rubber paper cardboard steel iron brass bronze copper aluminum chrome
wicker rattan bamboo plaster"""
MATERIAL_WORDS = {word: word for word in _MATERIALS.split()} | {
    "wooden": "wood",
    "metallic": "metal",
    "woolen": "wool",
    "aluminium": "aluminum",
    "stainless": "steel",
}
"""Each material word, and the material that it stands for."""

_PART_LIST = re.compile(
    r"\b(?:with|has|have|having|features|featuring|includes|including|consists of) ([^.;]+)"
)
_PART_ENDS = re.compile(
    r" (?:on|in|at|to|for|from|by|that|which|is|are|made|around|near|along|attached|with)\b.*"
)


def parts(text: str) -> list[str]:
    """The noun that ends each thing the object is said to have: "with a red seat and legs" → seat, legs."""
    found = []
    for listed in _PART_LIST.findall(text.lower()):
        for item in re.split(r",| and | with ", listed):
            last = words(_PART_ENDS.sub("", item))[-1:]
            found += [
                w for w in last if w not in COLOR_WORDS and w not in MATERIAL_WORDS and w not in _NOT_PARTS
            ]
    return list(dict.fromkeys(found))


_NOT_PARTS = FUNCTION_WORDS | {
    *[
        "color",
        "colors",
        "colour",
        "colours",
        "shape",
        "design",
        "finish",
        "texture",
        "appearance",
        "look",
        "surface",
        "style",
        "material",
    ]
}


def attributes(caption: str, name: str) -> Row:
    """The columns that go with a caption. Each says only what the caption does."""
    said = words(re.sub(rf"\b{re.escape(name.split()[-1])}\b", "", caption, flags=re.IGNORECASE))
    colors = list(dict.fromkeys(COLOR_WORDS[word] for word in said if word in COLOR_WORDS))
    materials = list(dict.fromkeys(MATERIAL_WORDS[word] for word in said if word in MATERIAL_WORDS))
    lead = re.match(rf"(?:[\w-]+,? ){{0,6}}?{re.escape(name)}\b", sentences(caption)[0], re.IGNORECASE)
    return {
        "short_caption": tidy(re.sub(r"^Th(?:e|is) ", "A ", lead[0]) if lead else with_article(name)),
        "colors": colors,
        "materials": materials,
        "tags": list(dict.fromkeys([name, *colors, *materials, *parts(caption)])),
    }
