"""Holding many dialogues with the VLM at once, a turn at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trimarf_assets.agents.facts import facts, measured_colors
from trimarf_assets.agents.stated import gives_a_person_a_color
from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.agents.words import with_article
from trimarf_assets.models.vlm import VLM, Chat, Sample, Usage
from trimarf_assets.settings.method import Turn

# A local model keeps each open dialogue's attention cache, so only so many are open at a time.
_DIALOGUES_PER_OBJECT = 4
_MAIN_SHARE = 0.3


@dataclass(eq=False)
class Interview:
    """One dialogue for each sampled first answer about some pictures. Later turns continue each one."""

    subject: Subject
    view: str
    """That of the first picture."""
    images: tuple[bytes, ...]
    kind: str
    name: str = "object"
    unsaid: tuple[str, ...] = ()
    dialogues: list[tuple[Sample, ...]] = field(default_factory=list)
    """The answers of each dialogue that the VLM has not declined."""
    usage: Usage = field(default_factory=Usage)
    declined: str | None = None

    @cached_property
    def _fields(self) -> dict[str, str]:
        render = self.subject.rows("renders")[0]
        shares = measured_colors(self.images, render)
        colors = " and ".join(color for color, share in shares.items() if share >= _MAIN_SHARE)
        colored = with_article(self.name, colors)
        return {
            "view": self.view.replace("_", " "),
            "name": self.name,
            "a_name": with_article(self.name),
            "a_colored_name": with_article(self.name) if gives_a_person_a_color(colored) else colored,
            "facts": facts(self.images, render),
        }

    def chat(self, turns: Sequence[Turn], index: int, samples: int, temperature: float) -> Chat:
        """The next question of one dialogue."""
        answers = self.dialogues[index]
        prompts = [fill(turn.prompt, self._fields) for turn in turns]
        history = [text for p, answer in zip(prompts, answers, strict=False) for text in (p, answer.text)]
        turn = turns[len(answers)]
        opening = fill(turn.opening, self._fields)
        return Chat(
            images=self.images,
            turns=(*history, prompts[len(answers)]),
            seed=self.subject.seed(self.view, self.kind, len(answers), index),
            samples=1 if answers else samples,
            temperature=temperature,
            max_tokens=turn.max_tokens,
            opening=opening[:1].upper() + opening[1:],
            unsaid=self.unsaid,
        )


def fill(template: str, fields: Mapping[str, str]) -> str:
    """Unlike `str.format`, this leaves alone the other braces that a user's prompt may hold."""
    for key, value in fields.items():
        template = template.replace(f"{{{key}}}", value)
    return template.strip()


def confidence_columns(answer: Sample) -> Row:
    if not answer.logprobs:
        return {}
    return {"confidence": float(np.abs(answer.logprobs).mean()), "logprob": sum(answer.logprobs)}


def hold(
    interviews: Sequence[Interview], turns: Sequence[Turn], samples: int, temperature: float, vlm: VLM
) -> None:
    """Fill in each interview's dialogues."""
    at_once = len(interviews) if len(turns) == 1 else vlm.objects_at_once * _DIALOGUES_PER_OBJECT // samples
    at_once = max(at_once, 1)
    for start in range(0, len(interviews), at_once):
        wave = interviews[start : start + at_once]
        for interview in wave:
            interview.dialogues = [()]
        for _ in turns:
            asked = [(i, index, so_far) for i in wave for index, so_far in enumerate(i.dialogues)]
            replies = vlm.reply([i.chat(turns, index, samples, temperature) for i, index, _ in asked])
            for interview in wave:
                interview.dialogues = []
            for (interview, _, so_far), reply in zip(asked, replies, strict=True):
                interview.dialogues += [(*so_far, sample) for sample in reply.samples if sample.text.strip()]
                interview.usage += reply.usage
                interview.declined = reply.declined or interview.declined
