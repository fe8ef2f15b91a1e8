"""What the VLM is shown and asked about one object in one step of training."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from trimarf_assets.agents.clauses import Clause, joined, split
from trimarf_assets.agents.dialogue import fill
from trimarf_assets.agents.facts import facts, shown

_CAPTIONS_AT_ONCE = 2
_JUDGED_AT_ONCE = 3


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
    others: Sequence[str] = ()
    """Further captions that are true of it."""

    @property
    def captions(self) -> list[str]:
        return [self.caption, *self.others]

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
class Answer:
    text: str
    weight: float = 0
    """Of the whole answer's mean log-probability, its end included."""
    verdicts: Sequence[bool | None] = ()
    """For each clause. The model learns to write the true ones, and not to write the false."""


@dataclass(frozen=True)
class Lesson:
    images: tuple[bytes, ...]
    answers: dict[str, list[Answer]]
    """By question."""


@dataclass(frozen=True)
class Course:
    """How the model is trained."""

    name_prompt: str
    describe_prompt: str
    epochs: int = 1
    batch: int = 3
    rank: int = 8
    learning_rate: float = 4e-4
    start: Path | None = None
    """An adapter to go on from."""
    seed: int = 0


class Lessons(Sequence[Lesson]):
    """Every epoch's lessons in order. Each depends on the seed and its number alone."""

    def __init__(self, examples: Sequence[Example], course: Course) -> None:
        self._examples, self._course = examples, course
        dice, count = random.Random(course.seed), len(examples)
        self._order = [index for _ in range(course.epochs) for index in dice.sample(range(count), count)]

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, number: Any) -> Any:
        return self.about(self._examples[self._order[number]], random.Random(f"{self._course.seed} {number}"))

    def about(self, example: Example, dice: random.Random) -> Lesson:
        # Either of the two views may be the front.
        views = shown(example.views)
        images = tuple(example.views[view] for view in dice.sample(views, len(views)))
        chosen = dice.sample(example.captions, min(len(example.captions), _CAPTIONS_AT_ONCE))
        true = [_shuffled(caption, dice) if dice.random() < 0.4 else caption for caption in chosen]
        judged = dice.sample(example.judged, min(len(example.judged), _JUDGED_AT_ONCE))
        captions = [
            *(Answer(own, len(true) ** -0.5) for own in true),
            *(Answer(own.caption, verdicts=own.verdicts) for own in judged),
        ]
        describe = example.question(self._course.describe_prompt, images)
        name = Answer(f"{example.name}.", 0.25)
        return Lesson(images, {self._course.name_prompt: [name], describe: captions})


def _shuffled(caption: str, dice: random.Random) -> str:
    """With each list in another order, so that the model learns the facts and not the sentence."""
    clauses: list[Clause] = []
    for _, group in groupby(split(caption), lambda clause: clause.phrase):
        listed = list(group)
        clauses += dice.sample(listed, len(listed))
    return joined(clauses)
