"""How well each object fits a text: by its look, by what it is, and by its caption's words.

The three are added up as log-odds. Their weights were fitted to model-labelled queries.
"""

import re

import numpy as np

from trimarf_assets.agents.glossary import shipped_glossary
from trimarf_assets.models.encoders import TextEncoder, VocabularyEncoder
from trimarf_assets.search.index import Index
from trimarf_assets.search.keywords import keywords

_LOOK = 110
_BEST_TERM, _CLOSE_TERM, _ALL_TERMS = 10, 9, 11
_CLOSE, _STEP = 0.55, 0.01
_FOR_A_NAME = 0.3
"""The glossary counts for less where the text names a thing, which the views can show and a name may miss."""
_ANY_USE, _ANY_USE_SHARE = "something to use", 0.45
"""Some objects, such as rooms, look a little like every use. This much of that is taken off."""
_MOST_WORDS = 32
_FILLER = re.compile(r"\b(?:(?:some|any)(?:thing|where)|a place|a thing|things?|objects?)\b", re.IGNORECASE)
_USE = re.compile(r"(?:to|for|used|where|\w+s (?:a|an|the|you|your))\b", re.IGNORECASE)


def matches(
    text: str, index: Index, image_text: TextEncoder, sentence: VocabularyEncoder
) -> tuple[np.ndarray, np.ndarray]:
    """Each object's cosine with the text, and its match, which is on about the same scale."""
    wanted = _FILLER.sub("", text).strip() or text
    # The nouns of "to open a door" are not what is looked for, so a use has no keywords.
    is_a_use = _USE.match(wanted) is not None
    cosines, *usual = index.cosines(image_text.embed_texts([text, _ANY_USE] if is_a_use else [text]))
    odds = _meanings(wanted, is_a_use, sentence)[index.things()]
    odds += -_ANY_USE_SHARE * _LOOK * usual[0] if is_a_use else _rarities(wanted, index)
    return cosines, cosines + odds / _LOOK


def _meanings(text: str, is_a_use: bool, encoder: VocabularyEncoder) -> np.ndarray:
    """For each of the glossary's things, and last for `NO_THING`, which counts as an ordinary one."""
    glossary = shipped_glossary()
    likeness = glossary.likeness([text], encoder)
    [best] = glossary.best_of_each(likeness, _STEP)
    odds = _BEST_TERM * best + _CLOSE_TERM * np.maximum(best - _CLOSE, 0)
    odds += _ALL_TERMS * glossary.embeddings(encoder) @ encoder.embed_texts([text])[0]
    if not is_a_use and likeness.argmax() < len(glossary.things):
        odds *= _FOR_A_NAME
    return np.append(odds - np.median(odds), 0).astype(np.float32)


def _rarities(text: str, index: Index) -> np.ndarray:
    """A word counts for more the fewer objects have it, and for less if the object lacks the others."""
    found, wanted = np.zeros(len(index), np.float32), 1e-9
    for word in keywords(" ".join(text.split()[:_MOST_WORDS])):
        says = index.saying(word)
        rarity = np.log((len(index) + 1) / max(says.sum(), 1))
        found[says] += rarity
        wanted += rarity
    return found * found / wanted
