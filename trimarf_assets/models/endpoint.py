"""A VLM behind an OpenAI-compatible endpoint: chats become requests, and replies become samples."""

import base64
import io
import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.replies import SUBJECT, Replies
from trimarf_assets.models.endpoint_client import Client
from trimarf_assets.models.endpoint_replies import read_reply, was_crowded_by_reasoning, was_lost_to_reasoning
from trimarf_assets.models.vlm import Chat, Reply, Sample, Usage
from trimarf_assets.notices import say_once
from trimarf_assets.settings.vlm import Vlm

REASONING_TOKENS = 4096
"""Added to the limit of a model that thinks before it answers."""
_LONG = 12
"""Honest samples of this many words are hardly ever all the same."""


class Endpoint:
    objects_at_once = 1

    def __init__(self, settings: Vlm, replies: Replies, stop: threading.Event) -> None:
        self._settings = settings
        self._client = Client(settings, replies, stop)
        self._reasons = self._has_answered = self._has_run_on = False

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        threads = max(1, min(len(chats), self._settings.concurrency))
        with ThreadPoolExecutor(threads, initializer=SUBJECT.set, initargs=(SUBJECT.get(),)) as pool:
            return list(pool.map(self._draw, chats))

    def _draw(self, chat: Chat) -> Reply:
        """Ask for the samples that are still owed until there are enough: many servers give one at a time."""
        request = request_for(self._settings.model, chat)
        wanted = chat.samples if chat.temperature > 0 else 1
        samples: list[Sample] = []
        usage, drawn, copied = Usage(), 0, None
        while drawn < wanted:
            reply, choices = self._ask(request | {"n": wanted - drawn, "seed": chat.seed + drawn})
            usage += reply.usage
            if not reply.samples:
                return Reply(tuple(samples), usage, None if samples else reply.declined)
            texts = {sample.text for sample in reply.samples}
            if texts == {copied}:
                break  # another seed changed nothing, so the server does not sample
            if len(texts) == 1 and len(reply.samples[0].text.split()) >= _LONG:
                # Copies would pass for agreement. Keep one, and draw the rest with other seeds.
                samples.append(reply.samples[0])
                copied, drawn = reply.samples[0].text, drawn + 1
            else:
                samples += reply.samples
                drawn += choices
        return Reply(tuple(samples[:wanted]), usage)

    def _ask(self, request: dict[str, Any]) -> tuple[Reply, int]:
        """The reply, and how many choices it held, declined ones included."""
        roomy = request | {"max_tokens": request["max_tokens"] + REASONING_TOKENS}
        body = self._client.cached(request) if self._reasons else None
        needs_room = False
        if body is None:
            needs_room = self._reasons or self._client.cached(roomy) is not None
            body = self._client.complete(roomy if needs_room else request)
        wasted = Usage()
        if was_crowded_by_reasoning(body) and not needs_room:
            self._reasons = True
            say_once(
                f"{self._settings.model} reasons first, so its limit is raised by {REASONING_TOKENS} tokens."
            )
            wasted = read_reply(body, request, self._settings).usage
            body = self._client.complete(roomy)
        reply = read_reply(body, request, self._settings)
        self._has_answered |= bool(reply.samples)
        if was_lost_to_reasoning(body):
            # Once, or among good answers, that is the object's doing, and it goes without.
            if self._has_run_on and not self._has_answered:
                raise TrimarfError(
                    f"{self._settings.model} reasoned for {REASONING_TOKENS} tokens without answering. "
                    "Choose a model that reasons less."
                )
            self._has_run_on, reply = True, Reply((), reply.usage, "empty")
        return Reply(reply.samples, reply.usage + wasted, reply.declined), len(body["choices"])


def request_for(model: str, chat: Chat) -> dict[str, Any]:
    turns = list(chat.turns)
    if chat.opening:
        turns[-1] += f'\nBegin your answer with "{chat.opening.strip()}".'
    messages: list[dict[str, Any]] = [
        {"role": "assistant" if number % 2 else "user", "content": text} for number, text in enumerate(turns)
    ]
    if chat.images:
        pictures = [{"type": "image_url", "image_url": {"url": _data_url(image)}} for image in chat.images]
        messages[0]["content"] = [*pictures, {"type": "text", "text": turns[0]}]
    request = {
        "model": model,
        "messages": messages,
        "max_tokens": chat.max_tokens + 2 * len(chat.opening.split()),
        "temperature": chat.temperature,
        "logprobs": True,
        # Left out, these come from the server or the model: Qwen2.5-VL's top_k of 1 makes all samples
        # alike, and DashScope adds a presence penalty. Servers spell "no top_k" in ways that the others
        # refuse, so it is a wide one.
        "top_k": 100,
        "top_p": 1.0,
        "presence_penalty": 0.0,
    }
    if chat.schema:
        schema = {"name": "answer", "strict": True, "schema": json.loads(chat.schema)}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _data_url(image: bytes) -> str:
    with Image.open(io.BytesIO(image)) as picture:
        kind = picture.format
        if kind not in ("PNG", "JPEG"):  # the two that every server decodes
            picture.save(buffer := io.BytesIO(), kind := "PNG")
            image = buffer.getvalue()
    return f"data:{Image.MIME[kind]};base64,{base64.b64encode(image).decode()}"
