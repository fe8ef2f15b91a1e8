"""Checking what a description claims, and cutting out what fails.

A colour has to be in the point cloud. A part, material or count has to recur in the object's other
descriptions, because a VLM repeats what it sees more often than what it makes up.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from trimarf_assets.agents.batch import Row, Subject
from trimarf_assets.agents.colors import COLOR_WORDS, color_shares, main_colors, outer_colors
from trimarf_assets.agents.names import head
from trimarf_assets.agents.phrases import COUNT_WORDS, LOOK_WORDS, SHADE, Part, is_place, join, split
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
_WHOLE = frozenset(map(singular, word_set("body surface exterior skin coat fur casing top front back")))
"""Parts that everything has, and so are worth naming only for their colour."""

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


class _Checker:
    def __init__(
        self, subject: Subject, descriptions: Sequence[list[str]], name: str | None, settings: Scoring
    ) -> None:
        self._name, self._verify, self._colored = name or "", settings.verify, subject.has_own_colors
        texts = [" ".join(sentences) for sentences in descriptions if sentences]
        self._quorum = math.ceil(settings.min_support * len(texts))
        self._mentions = Counter(word for text in texts for word in content_words(text) | _claims_in(text))
        self._pairs = Counter(
            pair
            for sentences in descriptions
            for pair in {
                (claim, part.noun)
                for sentence in sentences
                for part in split(sentence)[1]
                for claim in _claims_in(part.phrase)
            }
        )
        rgb = outer_colors(subject.points())
        self._shares = color_shares(rgb)
        leads = self._colored and settings.verify and settings.main_color and not _claims_in(self._name)
        self._main = main_colors(rgb, self._mentions) if leads else []
        self._dropped: list[str] = []

    def check(self, sentences: Sequence[str]) -> tuple[list[str], list[str]]:
        """The sentences that stand, the first of which names the object, and what was dropped."""
        self._dropped = []
        if not sentences:
            return [], []
        kept = [s for index, each in enumerate(sentences) if (s := self._sentence(each, first=not index))]
        if self._name and not (kept and head(self._name) in content_words(split(kept[0])[0])):
            kept.insert(0, tidy(self._colored_name()))
        return kept, list(dict.fromkeys(self._dropped))

    def _colored_name(self) -> str:
        return with_article(f"{' and '.join(self._main)} {self._name}".strip())

    def _sentence(self, sentence: str, first: bool) -> str | None:
        thing, parts = split(sentence)
        if not self._verify or (not parts and not first):
            is_lone = self._verify and any(self._mentions[w] < self._quorum for w in content_words(sentence))
            kept = None if is_lone else self._strike(sentence, self._holds_of_whole)
            if kept is None and first and (about := re.match(r"The (.+?) (?:is|are|has) ", sentence)):
                kept = self._strike(with_article(about[1]), self._holds_of_whole)
            return kept and tidy(kept)
        kept = self._strike(thing, self._holds_of_whole)
        if first and kept and re.fullmatch(rf"(?:an? |the )?{re.escape(self._name)}", kept, re.IGNORECASE):
            kept = self._colored_name()
        parts = [checked for part in parts if (checked := self._part(part))]
        return join(kept, parts) if kept and (parts or first) else None

    def _holds_of_whole(self, claim: str) -> bool:
        if not self._colored or not self._verify:
            return self._colored
        if claim in COLOR_WORDS:
            return self._shares[claim] >= _WHOLE_SHARE
        return self._mentions[claim] >= self._quorum

    def _part(self, part: Part) -> Part | None:
        noun = part.noun
        if noun is None or (self._name and noun == head(self._name)):
            return None
        if self._mentions[noun] < self._quorum:
            self._dropped.append(words(part.phrase)[-1])
            return None

        def recurs(claim: str) -> bool:
            return self._pairs[claim, noun] >= max(min(2, self._quorum), self._mentions[noun] / 2)

        def holds(claim: str) -> bool:
            return self._colored and recurs(claim) and self._shares.get(claim, 1) >= _PART_SHARE

        def count(match: re.Match[str]) -> str:
            # Small models count no further than two.
            word = COUNT_WORDS.get(match[1])
            return f"{word} " if word == "two" and recurs(word) else ""

        phrase = re.sub(rf"^(\d+|{any_of(' '.join(COUNT_WORDS))}) (?:matching )*", count, part.phrase)
        phrase = self._strike(phrase, holds) or ""
        if not phrase or (noun in _WHOLE and _claims_in(phrase) <= set(self._main)):
            return None
        tail_recurs = all(self._mentions[word] >= self._quorum for word in content_words(part.tail))
        return Part(
            phrase, part.tail if is_place(part.tail) and tail_recurs and not _claims_in(part.tail) else ""
        )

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
