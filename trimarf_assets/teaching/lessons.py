"""What the VLM is shown and asked about one object in one step of training."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from trimarf_assets.agents.clauses import Clause, joined, split
from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.agents.dialogue import fill
from trimarf_assets.agents.facts import facts, shown
from trimarf_assets.agents.verifier import NO, QUESTION, YES
from trimarf_assets.teaching.pictures import recolored, varied

# A word is false in the place of one from another group of its kind, and may be true of one from its own.
_RIVALS = [
    [group.split() for group in kind.split("|")]
    for kind in (
        "black|white silver gray beige|red pink|brown orange gold yellow|green|blue teal|purple",
        "two|three|four|five six",
        "round oval circular cylindrical|square rectangular|triangular",
        "tall|low short",
        "thin narrow slim|thick wide broad",
        "curved arched|straight flat",
        "vertical|horizontal",
        "open|closed",
    )
]
_MADE_UP_AT_ONCE = 3
_JUDGED_AT_ONCE = 6


@dataclass(frozen=True)
class Judged:
    """A caption that the model wrote, read beside the renders."""

    caption: str
    verdicts: Sequence[bool | None]
    """For each clause, the head first. None where the views don't tell."""


@dataclass(frozen=True)
class Example:
    views: Mapping[str, bytes]
    render: Mapping[str, Any]
    """One of the object's rows in `renders`."""
    name: str
    caption: str
    judged: Sequence[Judged] = ()

    def question(self, prompt: str, images: Sequence[bytes]) -> str:
        return fill(prompt, {"facts": facts(images, self.render), "name": self.name})

    @cached_property
    def verdicts(self) -> dict[str, bool]:
        """By claim."""
        return {
            clause.claim: verdict
            for judged in self.judged
            for clause, verdict in zip(split(judged.caption), judged.verdicts, strict=True)
            if verdict is not None
        }


@dataclass(frozen=True)
class Exchange:
    question: str
    answer: str
    weight: float
    """Of the answer's mean log-probability. Below zero, the model learns not to give it."""
    opening: str = ""
    """The start of the answer, which is given and not learnt."""
    ends: bool = True
    """Whether the model also learns to stop there."""


@dataclass(frozen=True)
class Lesson:
    images: tuple[bytes, ...]
    exchanges: list[Exchange]


@dataclass(frozen=True)
class Course:
    """How the model is trained. The defaults made the shipped adapter."""

    name_prompt: str
    describe_prompt: str
    epochs: int = 1
    batch: int = 2
    rank: int = 8
    learning_rate: float = 4e-4
    blocks: int | None = 20
    """How many of the decoder's last blocks learn. With None all do, and the vision tower too."""
    against_false: float = 0.2
    """The weight of the model's own false clauses, against 1 for a true caption."""
    seed: int = 0


class Lessons:
    """Every epoch's lessons in order. Each depends on the seed and its number alone."""

    def __init__(self, examples: Sequence[Example], course: Course) -> None:
        self._examples, self._course = examples, course
        dice, count = random.Random(course.seed), len(examples)
        self._order = [index for _ in range(course.epochs) for index in dice.sample(range(count), count)]
        self._kinds = defaultdict(list)
        for example in examples:
            self._kinds[_kind(example)].append(example)

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, number: int) -> Lesson:
        dice, example = random.Random(f"{self._course.seed} {number}"), self._examples[self._order[number]]
        is_repeat = number >= len(self._examples)
        # The captions were written from the first pair of views. Either of the two may be the front.
        views = shown(example.views, is_repeat and dice.random() < 0.3) or shown(example.views)
        images = [example.views[view] for view in dice.sample(views, len(views))]
        if is_repeat:
            if dice.random() < 0.3 and (changed := recolored(images, example.caption, dice)):
                images, caption = changed
                example = replace(example, caption=caption, judged=())
            images = varied(images, dice)
        describe = example.question(self._course.describe_prompt, images)
        caption = _shuffled(example.caption, dice) if dice.random() < 0.4 else example.caption
        made_up = list(self._made_up(example, dice))
        exchanges = [
            Exchange(self._course.name_prompt, f"{example.name}.", 0.2),
            Exchange(describe, caption, 1),
            *dice.sample(made_up, min(len(made_up), 1 if example.judged else _MADE_UP_AT_ONCE)),
            *self._corrections(example, describe, dice),
        ]
        return Lesson(tuple(images), exchanges)

    def _made_up(self, example: Example, dice: random.Random) -> Iterator[Exchange]:
        """The caption's own claims, and about as many that are false."""
        head, *_ = clauses = split(example.caption)
        changed = (_falsified(clause.claim, example.caption, dice) for clause in clauses)
        false = [claim for claim in changed if claim and dice.random() < 0.6]
        # What other such things have is what the model invents. Some of it is true, and just not said.
        for other in (dice.choice(self._kinds[_kind(example)]), self._lookalike(example, dice)):
            unsaid = [c.claim for c in split(other.caption)[1:] if c.noun.rstrip("s") not in example.caption]
            false += dice.sample(unsaid, min(1, len(unsaid)))
            if _kind(other) != _kind(example) and other.name not in head.text:
                false.append(_with_articles(head.text.replace(example.name, other.name)))
        true = [clause.claim for clause in clauses]
        yield from (_question(claim, True) for claim in true)
        yield from (_question(claim, False) for claim in false if claim not in true)

    def _lookalike(self, example: Example, dice: random.Random) -> Example:
        words = set(example.caption.split())
        others = [other for other in dice.choices(self._examples, k=40) if other.name != example.name]
        return max(others, key=lambda other: len(words & set(other.caption.split())), default=example)

    def _corrections(self, example: Example, describe: str, dice: random.Random) -> Iterator[Exchange]:
        """From the model's own captions: which claims hold, and not to write those that don't."""
        if not example.judged:
            return
        verdicts = example.verdicts
        for claim in dice.sample(list(verdicts), min(_JUDGED_AT_ONCE, len(verdicts))):
            yield _question(claim, verdicts[claim])
        judged = dice.choice(example.judged)
        clauses = dict(zip(split(judged.caption), judged.verdicts, strict=True))
        if false := [clause for clause, verdict in clauses.items() if verdict is False]:
            clause = dice.choice(false)
            opening = judged.caption[: clause.start].rstrip()
            yield Exchange(describe, clause.text or clause.link, -self._course.against_false, opening, False)
        if judged.verdicts[0]:
            true = joined([clause for clause, verdict in clauses.items() if verdict])
            yield Exchange(describe, true.removesuffix("."), 0.3, ends=False)


def _kind(example: Example) -> str:
    return example.name.split()[-1]


def _question(claim: str, is_true: bool) -> Exchange:
    return Exchange(QUESTION.format(claim=claim), YES if is_true else NO, 0.15, ends=False)


def _shuffled(caption: str, dice: random.Random) -> str:
    """With each list in another order, so that the model learns the facts and not the sentence."""
    clauses: list[Clause] = []
    for _, group in groupby(split(caption), lambda clause: clause.phrase):
        listed = list(group)
        clauses += dice.sample(listed, len(listed))
    return joined(clauses)


def _falsified(claim: str, caption: str, dice: random.Random) -> str | None:
    """With one colour, count or shape changed: where it can be, to one that another part has."""
    choices = [
        (word, kind)
        for word in re.finditer(r"\w+", claim)
        for kind in _RIVALS
        if any(COLOR_WORDS.get(word[0], word[0]) in group for group in kind)
    ]
    if not choices:
        return None
    word, kind = dice.choice(choices)
    said = {COLOR_WORDS.get(own, own) for own in re.findall(r"\w+", claim)}
    rivals = [rival for group in kind if said.isdisjoint(group) for rival in group]
    # An object may fairly be called by the colour of any large part.
    elsewhere = [rival for rival in rivals if re.search(rf"\b{rival}\b", caption)]
    if claim[0].isupper():
        rivals = [rival for rival in rivals if rival not in elsewhere]
    elif elsewhere and dice.random() < 0.6:
        rivals = elsewhere
    if not rivals:
        return None
    return _with_articles(f"{claim[: word.start()]}{dice.choice(rivals)}{claim[word.end() :]}")


def _with_articles(text: str) -> str:
    """Or the wrong article would give a changed word away."""
    return re.sub(r"\b([Aa])n? (?=([aeio]|un)?)", lambda found: found[1] + ("n " if found[2] else " "), text)
