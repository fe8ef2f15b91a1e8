"""What a recipe will ask of the VLM, worked out from the settings alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trimarf_assets.agents import forms
from trimarf_assets.settings.method import Method, Turn
from trimarf_assets.shipped import prompt

IMAGE_TOKENS = 360
"""About what a hosted model charges for a 512-pixel view."""
_TEMPLATE_TOKENS = 10
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Plan:
    """For one object, if its name stays in doubt to the last view and every answer runs to its limit."""

    requests: int = 0
    images: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def plus(self, requests: int, images: int, input_tokens: int, output_tokens: int) -> "Plan":
        """With `requests` more, each of the given size."""
        return Plan(
            self.requests + requests,
            self.images + requests * images,
            self.input_tokens + requests * input_tokens,
            self.output_tokens + requests * output_tokens,
        )


def planned_chats(settings: Method, views: int) -> Plan:
    """On a server that gives several samples for one request.

    It leaves out the taught VLM's one-token checks, and the second request after an unusable reply.
    """
    naming, (turns, most) = settings.naming, settings.describing
    if settings.recipe == "structured":
        (fields, further), wanted = forms.beside_the_caption(settings), settings.structured
        turn = Turn(prompt=wanted.prompt + further, max_tokens=wanted.max_tokens + forms.tokens_for(fields))
        turns, described = (turn,), 1
        plan = _dialogues(Plan(), 1, min(views, most or views), turns, 1)
    else:
        images = min(views, 2) if settings.recipe == "taught" else 1
        prompts = math.ceil(views / images)
        described = min(prompts, most or prompts)
        plan = _dialogues(Plan(), described, images, turns, settings.dialogue.samples)
        if naming.enabled:
            plan = _dialogues(plan, min(prompts, naming.views), images, [naming.turn], naming.samples)
    if settings.fusion.method == "merge":
        merge = settings.fusion.merge
        plan = plan.plus(1, 0, _asked(merge) + described * turns[-1].max_tokens, merge.max_tokens)
    return plan


def planned_fields(settings: Method, views: int) -> Plan:
    """Where the user's fields are asked apart from the caption, and none has been answered."""
    if not settings.has_strong_vlm:
        asked = sum(field.kind == "boolean" for field in settings.fields.values())
        return Plan(asked, min(asked, 1), 0, asked)
    if not settings.fields:
        return Plan()
    request = prompt("fields") + forms.questions(settings.fields)
    turn = Turn(prompt=request, max_tokens=forms.tokens_for(settings.fields))
    return _dialogues(Plan(), 1, min(views, settings.dialogue.views or views), [turn], 1)


def _dialogues(plan: Plan, prompts: int, images: int, turns: Sequence[Turn], samples: int) -> Plan:
    history = images * IMAGE_TOKENS
    for index, turn in enumerate(turns):
        history += _asked(turn)
        requests = 1 if index == 0 else samples
        plan = plan.plus(prompts * requests, images, history, turn.max_tokens * samples // requests)
        history += turn.max_tokens
    return plan


def _asked(turn: Turn) -> int:
    return _TEMPLATE_TOKENS + len(turn.prompt + turn.opening) // _CHARACTERS_PER_TOKEN
