"""Checking what a description claims, and cutting out what fails.

A colour has to be in the point cloud. A part, material or count has to recur in the object's other
descriptions, because a VLM repeats what it sees more often than what it makes up.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from trimarf_assets.agents.colors import (
    COLOR_WORDS,
    color_shares,
    main_colors,
    other_colors,
    outer_colors,
    shaded,
)
from trimarf_assets.agents.names import head
from trimarf_assets.agents.phrases import (
    COUNT_WORDS,
    DETAILS,
    LOOK_WORDS,
    MATERIAL_WORDS,
    SHADE,
    Part,
    has_verb,
    is_place,
    join,
    listing,
    noun_phrase,
    split,
)
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.wording import (
    FUNCTION_WORDS,
    about_the_object,
    any_of,
    content_words,
    singular,
    tidy,
    with_article,
    word_set,
    words,
)
from trimarf_assets.settings.method import Scoring

_PART_SHARE, _WHOLE_SHARE = 0.004, 0.1
"""How much of the surface a colour must cover, to be said of a part and of the object."""
_CLAIM_WORDS = LOOK_WORDS | COUNT_WORDS
_WHOLE = frozenset(
    map(
        singular,
        word_set("body surface exterior skin coat fur casing cover top bottom front back edge corner point"),
    )
)
"""Parts that everything has, and so are worth naming only for their colour."""

_FILLER = word_set("visible matching several some multiple various one single")

_COLOR = any_of(" ".join(COLOR_WORDS))
_WORD = any_of(" ".join(LOOK_WORDS))
_LOOK = rf"(?:{SHADE}[ -])?{_WORD}(?:-{_WORD})?(?:[ -]colou?red|-like|-toned)?(?![\w-])"
_LOOKS = re.compile(rf"(?<![\w-]){_LOOK}(?:(?:,? and |,? or |, | ){_LOOK})*", re.IGNORECASE)
_CLAUSE = re.compile(r"(,? (?:and|with|that|which|but) |[,;] )")
_NO_NOUN = FUNCTION_WORDS | word_set("color colors colour colours coloring material materials hue finish")


def checked_descriptions(subject: Subject, settings: Scoring) -> Iterator[tuple[Row, str, list[str]]]:
    """Each description that has something true to say: its row, its text, and the claims dropped from it."""
    rows = [row for row in subject.rows("candidate_captions") if row["kind"] == "description"]
    descriptions = [about_the_object(row["text"], row["cut_off"]) for row in rows]
    checker = _Checker(subject, descriptions, rows[0]["name"], settings)
    for row, sentences in zip(rows, descriptions, strict=True):
        kept, dropped = checker.check(sentences)
        if kept:
            yield row, " ".join(kept), dropped


def _claims_in(text: str) -> set[str]:
    return {_CLAIM_WORDS[word] for word in words(text.replace("-", " ")) if word in _CLAIM_WORDS}


def _modifiers(part: Part) -> set[str]:
    """The words before a part's noun, with each colour, material and count in its usual spelling."""
    return {_CLAIM_WORDS.get(word, word) for word in words(part.phrase)[:-1]} | _claims_in(part.phrase)


class _Checker:
    def __init__(
        self, subject: Subject, descriptions: Sequence[list[str]], name: str | None, settings: Scoring
    ) -> None:
        self._name, self._verify, self._colored = name or "", settings.verify, subject.has_own_colors
        texts = [" ".join(sentences) for sentences in descriptions if sentences]
        self._quorum = math.ceil(round(settings.min_support * len(texts), 6))
        self._mentions = Counter(word for text in texts for word in content_words(text) | _claims_in(text))
        self._pairs: Counter[tuple[str, str | None]] = Counter()
        for sentences in descriptions:
            parts = [part for sentence in sentences for part in split(sentence)[1]]
            self._pairs.update({(word, part.noun) for part in parts for word in _modifiers(part)})
        rgb = outer_colors(subject.points())
        self._shares = color_shares(rgb)
        leads = self._colored and settings.verify and settings.main_color
        self._main = main_colors(rgb, self._mentions) if leads else []
        of_parts = {word for word, noun in self._pairs if noun and self._recurs(word, noun)}
        # A second colour is better told by the part that has it.
        self._main[1:] = [color for color in self._main[1:] if color not in of_parts]
        others = other_colors(rgb, {*self._main, *of_parts}, self._mentions) if leads else []
        self._details = [Part(f"{listing(others)} {DETAILS}")] if others else []
        self._lead = " and ".join(self._main) if len(self._main) != 1 else shaded(self._main[0], rgb)
        self._dropped: list[str] = []

    def check(self, sentences: Sequence[str]) -> tuple[list[str], list[str]]:
        """The sentences that stand, the first of which names the object, and what was dropped."""
        self._dropped = []
        if not sentences:
            return [], []
        kept = [s for index, each in enumerate(sentences) if (s := self._sentence(each, first=not index))]
        if self._name and not (kept and head(self._name) in content_words(split(kept[0])[0])):
            kept.insert(0, tidy(with_article(self._name, self._lead)))
        return kept, list(dict.fromkeys(self._dropped))

    def _sentence(self, sentence: str, first: bool) -> str | None:
        thing, parts = split(sentence)
        is_about_the_whole = first or thing in {"It", f"The {self._name}"}
        if not self._verify or not is_about_the_whole:
            is_lone = self._verify and any(self._mentions[w] < self._quorum for w in content_words(sentence))
            kept = None if is_lone else self._strike(sentence, self._holds_of_whole)
            if kept is None and first and (about := re.match(r"The (.+?) (?:is|are|has) ", sentence)):
                kept = self._strike(with_article(about[1]), self._holds_of_whole)
            return tidy(kept) if kept and content_words(kept) else None
        kept = self._thing(thing) if first else "It"
        parts = [checked for part in parts if (checked := self._part(part))]
        parts += self._details if first else []
        return join(kept, parts) if kept and (parts or first) else None

    def _thing(self, thing: str) -> str | None:
        """The words before the list of parts. Unless they add to the name, the cloud's colours lead it."""
        said = content_words(_LOOKS.sub("", thing))
        adds = self._name and head(self._name) in said and said - content_words(self._name)
        if not self._name or adds or has_verb(thing):
            return self._strike(thing, self._holds_of_whole)
        materials = [w for w in words(thing) if w in MATERIAL_WORDS and w not in words(self._name)]
        looks = [self._lead, *(word for word in materials if self._holds_of_whole(MATERIAL_WORDS[word]))]
        return with_article(self._name, " ".join(looks).strip())

    def _holds_of_whole(self, claim: str) -> bool:
        if not self._colored or not self._verify:
            return self._colored
        if claim in COLOR_WORDS:
            return self._shares[claim] >= _WHOLE_SHARE
        return self._mentions[claim] >= self._quorum

    def _recurs(self, word: str, noun: str | None) -> bool:
        """Whether the part is mentioned often enough, and most of those mentions say this of it."""
        mentions = self._mentions[noun or ""]
        return mentions >= self._quorum and self._pairs[word, noun] >= max(min(2, self._quorum), mentions / 2)

    def _part(self, part: Part) -> Part | None:
        noun = part.noun
        if noun is None or noun in content_words(f"{self._name} {DETAILS}"):
            return None
        *modifiers, last = words(part.phrase.split(" of ")[-1])
        modifiers = [word for word in modifiers if word not in FUNCTION_WORDS]
        if self._mentions[noun] < self._quorum:
            self._dropped.append(last)
            return None
        kept = [COUNT_WORDS.get(word, word) for word in modifiers if self._holds_of_part(word, noun)]
        self._dropped += [
            word for word in modifiers if _claims_in(word) and not self._holds_of_part(word, noun)
        ]
        said = re.sub(rf"\b{SHADE} (?!{_WORD}\b)(?=.)", "", " ".join([*kept, last]))
        said = re.sub(rf"\b({_COLOR}) (?=(?:{SHADE} )?{_COLOR} )", r"\1 and ", said)
        if noun in _WHOLE and not _claims_in(said) - set(self._main[:1]):
            return None
        tail_recurs = all(self._mentions[word] >= self._quorum for word in content_words(part.tail))
        keeps_tail = is_place(part.tail) and tail_recurs and not _claims_in(part.tail)
        return Part(noun_phrase(said), part.tail if keeps_tail else "")

    def _holds_of_part(self, word: str, noun: str) -> bool:
        if word in _FILLER or not self._recurs(_CLAIM_WORDS.get(word, word), noun):
            return False
        if word in COUNT_WORDS or word.isdigit():
            return COUNT_WORDS.get(word) == "two"  # small models count no further
        return all(self._colored and self._shares.get(c, 1) >= _PART_SHARE for c in _claims_in(word))

    def _strike(self, text: str, holds: Callable[[str], bool]) -> str | None:
        """Without the colours and materials that fail, or the clauses that they were the point of."""
        text = text.rstrip(".")
        for match in reversed(list(_LOOKS.finditer(text))):
            looks = re.findall(_LOOK, match[0], re.IGNORECASE)
            true = [x for x in looks if x.lower() in words(self._name) or all(map(holds, _claims_in(x)))]
            if true == looks or match.end() > len(text):
                continue
            self._dropped += [look.lower() for look in looks if look not in true]
            before, after = text[: match.start()], text[match.end() :]
            if true or (after[:1] == " " and "".join(words(after)[:1]) not in _NO_NOUN):
                text = before + (" and " if " and " in match[0] else " ").join(true) + after
                continue
            earlier, later = _CLAUSE.split(before)[:-2], _CLAUSE.split(after)[1:]
            if not earlier:
                # "The chair is gray and has legs" still says something.
                subject = re.match(r"(.+?) (?:is|are) ", before)
                if not (subject and re.match(r"(?:has|have|is|are) ", "".join(later[1:]))):
                    return None
                earlier, later = [subject[1], " "], later[1:]
            text = "".join([*earlier, *later])
        return " ".join(text.split())
