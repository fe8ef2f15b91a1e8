"""Rough prompts to train the mapping on, made from captions, and the VLM's hidden states after a prompt."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from trimarf_assets.agents.subject import Row
from trimarf_assets.agents.words import with_article
from trimarf_assets.models.vlm import VLM, Chat

TOKENS = 2
"""The generation tokens are the last so many: "is a", after which the VLM would name the thing."""

_USES, _USE_TOKENS = 3, 10
_AT_ONCE = 32


class ReadableVlm(VLM, Protocol):
    def states(self, chats: Sequence[Chat], count: int) -> np.ndarray: ...


def hidden_states(prompts: Sequence[str], vlm: ReadableVlm) -> np.ndarray:
    """(prompts, TOKENS, width)."""
    said = [prompt.rstrip(".") for prompt in prompts]
    chats = [
        Chat((), (f"What is {each}?",), 0, opening=f"{each[:1].upper()}{each[1:]} is a") for each in said
    ]
    return np.concatenate(
        [vlm.states(chats[n : n + _AT_ONCE], TOKENS) for n in range(0, len(chats), _AT_ONCE)]
    )


def rough_prompts(captions: Sequence[Row], vlm: VLM) -> list[tuple[str, list[int]]]:
    """Captions without their names, and the VLM's ideas of each name's use. Each lists what it fits."""
    named: dict[str, list[int]] = {}
    for number, row in enumerate(captions):
        named.setdefault(row["name"], []).append(number)
    prompts = [(_unnamed(row["caption"], row["name"]), [number]) for number, row in enumerate(captions)]
    chats = [
        Chat((), (f"What is {with_article(name)} for?",), 0, _USES, 0.7, _USE_TOKENS, "It is something to")
        for name in named
    ]
    for (name, numbers), reply in zip(named.items(), vlm.reply(chats), strict=True):
        uses = (re.split(r"[.,;\n]", sample.text.removeprefix("It is "))[0] for sample in reply.samples)
        prompts += [(_unnamed(use, name), numbers) for use in dict.fromkeys(uses)]
    return prompts


def _unnamed(text: str, name: str) -> str:
    text = re.sub(rf"\b{re.escape(name)}\b", "thing", text, flags=re.IGNORECASE)
    return f"{text[:1].lower()}{text[1:]}".rstrip(".")
