"""From accepted captions to the rows of `instructions`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trimarf_assets.agents.stated import affirmed, looks, short_caption
from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import as_sentence, mentions, with_article
from trimarf_assets.digest import digest
from trimarf_assets.models.encoders import Points
from trimarf_assets.perception import scenes
from trimarf_assets.perception.clouds import box_of, shape_of
from trimarf_assets.settings.perception import Examples

VERSION = 2
"""Raised when the same captions would give other examples."""

_QUESTIONS = {
    "classification": ("What is this?", "What is this object?", "Name the object."),
    "caption": ("Describe it in one sentence.", "Write a caption for it.", "Describe it briefly."),
    "description": ("Describe it in detail.", "Write a paragraph about it."),
    "color": ("What is its main color?", "What color is it?", "Which colour is most of it?"),
    "shape": ("Is it tall, long, flat or compact?", "What are its proportions?"),
    "material": ("What is it made of?", "What is its material?"),
    "parts": ("What parts does it have?", "Name some of its parts."),
}
_TOPICS = ("color", "shape", "material", "parts")


@dataclass(frozen=True)
class Accepted:
    object_id: str
    family: str
    """The same for its copies and near-duplicates."""
    name: str
    caption: str
    long_caption: str | None
    tags: Sequence[str] | None
    """None where a person wrote the caption."""
    points: Points


def split_of(family: str, test_share: float) -> str:
    """An object keeps its split as the lake grows."""
    return "test" if int(digest(family)[:8], 16) < test_share * 16**8 else "train"


def named(name: str) -> str:
    return as_sentence(with_article(name))


def examples(objects: Sequence[Accepted], settings: Examples) -> Iterator[Row]:
    for split in ("train", "test"):
        own = [each for each in objects if split_of(each.family, settings.test_share) == split]
        for each in own:
            yield from (row | {"split": split} for row in _about(each))
        count = round(settings.scenes_per_object * len(own))
        yield from (row | {"split": split} for row in _grounding(own, split, count))


def _about(accepted: Accepted) -> Iterator[Row]:
    # Words before the name are about the whole. Later ones may be about a part.
    colors, materials = looks(short_caption(accepted.caption, accepted.name), accepted.name)
    stated = affirmed(accepted.caption).lower().partition(" with ")[2]
    parts = [tag for tag in accepted.tags or () if mentions(stated, tag) and not any(looks(tag, ""))]
    answers = {
        "classification": named(accepted.name),
        "caption": accepted.caption,
        "description": accepted.long_caption,
        "color": colors and as_sentence(colors[0]),
        "shape": as_sentence(shape_of(accepted.points)),
        "material": materials and as_sentence(", ".join(materials)),
        "parts": parts and as_sentence(", ".join(parts)),
    }
    for kind, answer in answers.items():
        if answer:
            questions = _QUESTIONS[kind]
            yield {
                "example_id": f"{accepted.object_id}-{kind}",
                "object_id": accepted.object_id,
                "task": "qa" if kind in _TOPICS else kind,
                "topic": kind if kind in _TOPICS else None,
                "question": questions[int(digest([accepted.family, kind])[:8], 16) % len(questions)],
                "answer": answer,
            }


def _grounding(objects: Sequence[Accepted], split: str, count: int) -> Iterator[Row]:
    by_name: dict[str, list[Accepted]] = {}
    for each in objects:
        by_name.setdefault(each.name, []).append(each)
    kinds = list(by_name.values())
    random = np.random.default_rng(0)
    # No name comes twice in a scene, so that each question has one answer.
    for number in range(count if len(kinds) >= scenes.OBJECTS else 0):
        chosen = random.choice(len(kinds), scenes.OBJECTS, replace=False)
        for index, placement in zip(chosen, scenes.placements(random), strict=True):
            member = kinds[index][random.integers(len(kinds[index]))]
            phrase = short_caption(member.caption, member.name).lower().rstrip(".")
            yield {
                "example_id": f"{member.object_id}-{split}-{number}",
                "object_id": member.object_id,
                "task": "grounding",
                "question": where_is(re.sub(r"^an? ", "", phrase)),
                "scene": f"{split}-{number}",
                "placement": placement,
                "box": box_of(scenes.placed(member.points, placement).xyz).tolist(),
            }


def where_is(thing: str) -> str:
    return f"Where is the {thing}?"


def told(what: str, question: str) -> str:
    """The question, after what the object is known to be: "A chair." as `named` gives it."""
    return f"This is {what[:1].lower()}{what[1:]} {question}"
