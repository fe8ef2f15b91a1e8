"""The colours, materials and parts that a caption states."""

import re

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.phrases import DETAILS, MATERIAL_WORDS, split
from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.wording import sentences, tidy, with_article, words


def attributes(caption: str, name: str) -> Row:
    """The columns that go with a caption. Each says only what the caption does."""
    # The noun itself claims nothing: an orange, a wine glass.
    said = words(re.sub(rf"\b{re.escape(name.split()[-1])}\b", "", caption.lower()).replace("-", " "))
    colors = list(dict.fromkeys(COLOR_WORDS[word] for word in said if word in COLOR_WORDS))
    materials = list(dict.fromkeys(MATERIAL_WORDS[word] for word in said if word in MATERIAL_WORDS))
    parts = [words(part.phrase)[-1] for each in sentences(caption) for part in split(each)[1] if part.noun]
    lead = re.match(rf"(?:[\w-]+,? ){{0,6}}?{re.escape(name)}\b", caption, re.IGNORECASE)
    return {
        "short_caption": tidy(re.sub(r"^Th(?:e|is) ", "A ", lead[0]) if lead else with_article(name)),
        "colors": colors,
        "materials": materials,
        "tags": list(
            dict.fromkeys([name, *colors, *materials, *(part for part in parts if part != DETAILS)])
        ),
    }
