"""What things are and what they are for, which neither a picture nor a caption says."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cache, cached_property
from weakref import WeakKeyDictionary

import numpy as np

from trimarf_assets.agents.words import comparable, words
from trimarf_assets.models.encoders import VocabularyEncoder
from trimarf_assets.shipped import RESOURCES

_FADING = 0.8


class Glossary:
    """Things, and the terms that are true of each: its name, its kinds, its uses, places and parts."""

    def __init__(self, text: str) -> None:
        kinds: dict[str, list[str]] = defaultdict(list)
        facts: dict[str, list[str]] = defaultdict(list)
        for line in text.splitlines():
            if line.strip() and not line.startswith("#"):
                things, _, said = line.partition("=")
                are, _, have = said.partition(";")
                for thing in listed(things):
                    kinds[thing] += listed(are)
                    facts[thing] += listed(have)
        self.things = list(dict.fromkeys([*kinds, *(kind for own in kinds.values() for kind in own)]))
        self.terms = list(dict.fromkeys([*self.things, *(fact for own in facts.values() for fact in own)]))
        """The things come first, in their order."""
        self._places = places = {term: place for place, term in enumerate(self.terms)}
        steps = [_steps_from(thing, kinds, facts) for thing in self.things]
        self._starts = np.cumsum([0, *map(len, steps)])[:-1]
        self._terms = np.array([places[term] for own in steps for term in own])
        self._steps = np.array([step for own in steps for step in own.values()], np.float32)
        self._term_rows = WeakKeyDictionary[VocabularyEncoder, np.ndarray]()
        self._embeddings = WeakKeyDictionary[VocabularyEncoder, np.ndarray]()

    def find(self, name: str) -> int | None:
        """The place of the thing that a name ends in: an "oak dining chair" is a dining chair."""
        whole, head = words(name), words(name.partition(" of ")[0])
        endings = (said[start:] for said in (head, whole) for start in range(len(said)))
        places = (self._named(" ".join(ending)) for ending in (whole, *endings))
        return next((place for place in places if place is not None), None)

    def likeness(self, texts: Sequence[str], encoder: VocabularyEncoder) -> np.ndarray:
        """(texts, terms). 1 is the same meaning, and 0 that of any two things, whatever the encoder."""
        rows = self._rows(encoder)
        usual = np.square(rows.mean(0)).sum()
        likeness = (encoder.embed_texts(texts) @ rows.T - usual) / (1 - usual)
        for row, text in zip(likeness, texts, strict=True):
            if (place := self._named(" ".join(words(text)))) is not None:
                row[place] = 1  # the encoder puts a plural far from its singular
        return likeness

    def best_of_each(self, by_term: np.ndarray, loss: float) -> np.ndarray:
        """(n, terms) to (n, things): a thing's best term, less `loss` for each step from its name."""
        return np.maximum.reduceat(by_term[:, self._terms] - loss * self._steps, self._starts, axis=1)

    def embeddings(self, encoder: VocabularyEncoder) -> np.ndarray:
        """(things, width) unit rows, of all that is said of each thing. Nearer terms count for more."""
        if encoder not in self._embeddings:
            rows = self._rows(encoder)[self._terms] * _FADING ** self._steps[:, None]
            sums = np.add.reduceat(rows, self._starts)
            self._embeddings[encoder] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return self._embeddings[encoder]

    def members(self, thing: int) -> np.ndarray:
        """The places of a thing, and of the things of that kind."""
        return np.searchsorted(self._starts, np.flatnonzero(self._terms == thing), "right") - 1

    def places_of(self, names: Sequence[str]) -> list[int]:
        return [self._places[name] for name in names]

    def _rows(self, encoder: VocabularyEncoder) -> np.ndarray:
        """(terms, width). A closed list asks for them once for each of its values."""
        if encoder not in self._term_rows:
            self._term_rows[encoder] = encoder.embed_vocabulary(self.terms)
        return self._term_rows[encoder]

    def _named(self, name: str) -> int | None:
        """Only a plural is looked up by its stem, which "brown" shares with "brownie"."""
        for spelling in (name, name.removesuffix("s"), f"{name}s"):
            if (place := self._places.get(spelling, len(self.things))) < len(self.things):
                return place
        return self._by_stem.get(comparable(name)) if name.endswith("s") else None

    @cached_property
    def _by_stem(self) -> dict[str, int]:
        return {comparable(thing): place for place, thing in enumerate(self.things)}


@cache
def shipped_glossary() -> Glossary:
    return Glossary((RESOURCES / "words" / "glossary.txt").read_text(encoding="utf-8"))


def listed(text: str) -> list[str]:
    return [term.strip() for term in text.split(",") if term.strip()]


def _steps_from(thing: str, kinds: dict[str, list[str]], facts: dict[str, list[str]]) -> dict[str, int]:
    steps, queue = {thing: 0}, deque([thing])
    while queue:
        nearer = queue.popleft()
        queue += [kind for kind in kinds.get(nearer, ()) if kind not in steps]
        for term in (*kinds.get(nearer, ()), *facts.get(nearer, ())):
            steps.setdefault(term, steps[nearer] + 1)
    return steps
