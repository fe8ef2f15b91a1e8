"""The clauses of the taught VLM's captions: finding them, and dropping whole ones.

It was taught one shape of sentence: a head, then phrases, each a linking word and a list.

    A low-poly woman | wearing a green jacket, | jeans | and white shoes, | standing on a rock.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.words import content_words, mentions, singular

_PREPOSITION = (
    "(?:with|without|in|on|at|by|of|from|to|into|over|under|above|below|beside|behind|inside|around|across"
    "|along|against|between|near|atop)"
)
_VERB = "(?:wearing|holding|carrying|containing|showing|standing|sitting|lying)"
_LINK = re.compile(
    rf"(?:(?:\w+(?:ing|ed)|set|made|held|hung) )?{_PREPOSITION}(?= )"
    rf"|{_VERB}\b|\w+ing(?= (?:an?|the|its|his|her)\b|$)"
)
_HEAD_END = re.compile(
    r", | (?=(?:with|without|in|on|wearing|holding|carrying|containing|showing) "
    rf"|(?:standing|sitting|lying|filled|covered|topped|mounted|made) {_PREPOSITION} )"
)
_COLOR = rf"(?:{'|'.join(COLOR_WORDS)})\b"
# The first branch passes over "red and white", whose "and" joins no clauses.
_JOINT = re.compile(rf"\b{_COLOR} and (?=(?:light |dark |pale )?{_COLOR})|(,? and |, )")
_STUTTER = re.compile(r"\b(\w{3,})\b.*\b\1\b")
_FULL_WORTH = 5
"""A caption with this many sure clauses, its head among them, could not be better."""


@dataclass(frozen=True)
class Clause:
    text: str
    """Without its linking word: "jeans"."""
    start: int
    """Where `text` starts in the caption."""
    link: str = ""
    """What ties it to the head: "wearing"."""
    phrase: int = 0
    """The clauses of one list share a number. The head's is 0."""

    @property
    def claim(self) -> str:
        return f"{self.link} {self.text}".strip()

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def tokens(self, ends: Sequence[int]) -> range:
        """Which of the caption's tokens spell it, given where each ends. A lone verb is its own text."""
        start = self.start if self.text else self.start - len(self.link)
        return range(bisect_right(ends, start), bisect_right(ends, self.end))

    @property
    def noun(self) -> str:
        """What it is about: "knob" in "a gold knob on the door"."""
        return re.split(rf" (?!of ){_PREPOSITION} ", self.text)[0].rpartition(" ")[2]


@dataclass(frozen=True)
class Kept:
    text: str
    dropped: list[str]
    truth: float
    """The chance that the head is true. It is never dropped."""
    worth: float
    """From 0 to 1: how much is left that is probably true."""


def split(caption: str) -> list[Clause]:
    """The head, then the other clauses in their order."""
    caption = caption.removesuffix(".")
    head_end = _HEAD_END.search(caption)
    if not head_end:
        return [Clause(caption, 0)]
    joints = [joint for joint in _JOINT.finditer(caption, head_end.end()) if joint[1]]
    starts = [head_end.end(), *(joint.end() for joint in joints)]
    ends = [*(joint.start() for joint in joints), len(caption)]
    clauses = [Clause(caption[: head_end.start()], 0)]
    for start, end in zip(starts, ends, strict=True):
        last = clauses[-1]
        if link := _LINK.match(caption, start, end):
            start = min(link.end() + 1, end)
            clauses.append(Clause(caption[start:end], start, link[0], last.phrase + 1))
        else:
            clauses.append(Clause(caption[start:end], start, last.link, max(last.phrase, 1)))
    return clauses


def joined(clauses: Sequence[Clause]) -> str:
    """The sentence that holds just these clauses, of which the first is the head."""
    phrases = []
    for _, listed in groupby(clauses[1:], lambda clause: clause.phrase):
        first, *rest = listed
        *others, last = first.claim, *(clause.text for clause in rest)
        phrases.append(f"{', '.join(others)} and {last}" if others else last)
    gap = "" if not phrases else " " if clauses[1].link else ", "
    return f"{clauses[0].text}{gap}{', '.join(phrases)}."


def soundness(caption: str, name: str, cut_off: bool) -> list[bool]:
    """For each clause. False for one that can't stand, whatever the views show.

    That is a head that lacks the name, a clause that was cut off, and one that repeats: a word of its own, an
    earlier clause's noun, or only what the head said of the whole ("a blue bin with a blue body").
    """
    head, *rest = clauses = split(caption)
    nouns, whole = [singular(clause.noun) for clause in clauses], content_words(head.text)
    sound = [not _STUTTER.search(clause.text) for clause in clauses]
    for place, clause in enumerate(rest, start=1):
        described = content_words(clause.text) - {nouns[place]}
        sound[place] &= nouns[place] not in nouns[:place] and not (described and described <= whole)
    sound[0] &= mentions(head.text, name.rpartition(" ")[2])
    sound[-1] &= not cut_off
    return sound


def kept(caption: str, truths: Sequence[float], least: float) -> Kept:
    """The caption without the clauses whose chance of being true is below `least`."""
    head, *rest = split(caption)
    sure = {clause: truth for clause, truth in zip(rest, truths[1:], strict=True) if truth >= least}
    dropped = [clause.claim for clause in rest if clause not in sure]
    # A false clause costs what a true one earns. A false head spoils the whole caption, so it weighs more.
    earned = 1 + sum(2 * truth - 1 for truth in sure.values())
    worth = truths[0] ** 5 * min(1, max(0, earned) / _FULL_WORTH)
    return Kept(joined([head, *sure]) if dropped else caption, dropped, truths[0], worth)
