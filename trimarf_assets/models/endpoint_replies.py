"""What a chat completion says, once reasoning, refusals and unusable numbers are set aside."""

import re
from collections.abc import Mapping
from typing import Any

from trimarf_assets.models.vlm import Reply, Sample, Usage
from trimarf_assets.settings.vlm import Vlm

Json = Mapping[str, Any]

_REFUSAL = re.compile(
    r"(i('m| am) sorry|sorry|i apologi[sz]e|unfortunately|as an ai\b)"
    r"|i( am|'m)? (can(no|')t|won't|unable to|not able to) "
    r"(help|assist|comply|provide|describe|identify|do|see)",
    re.IGNORECASE,
)
_UNSCORED = -9999.0
"""OpenAI's stand-in for a log-probability that it did not compute."""


def read_reply(body: Json, request: Json, settings: Vlm) -> Reply:
    usage = read_usage(body, request, settings)
    if not body["choices"]:
        return Reply((), usage, "rejected")
    samples, refused = [], False
    for choice in body["choices"]:
        text = _answer(choice)
        if _is_refusal(choice, text):
            refused = True
        elif text:
            logprobs = _logprobs(choice, text) if _are_raw(choice, request, settings) else None
            samples.append(Sample(text, logprobs, cut_off=choice.get("finish_reason") == "length"))
    return Reply(tuple(samples), usage, None if samples else "refused" if refused else "empty")


def read_usage(body: Json, request: Json, settings: Vlm) -> Usage:
    """The endpoint's own cost where it states one, else the tokens at the prices in the settings."""
    if not body["choices"]:
        return Usage()
    reported = body.get("usage") or {}
    tokens = reported.get("prompt_tokens") or 0, _output_tokens(reported)
    cost = reported.get("cost")
    if not isinstance(cost, int | float):
        cost = price(settings, *tokens) if any(tokens) else None
    return Usage(images_in(request), *tokens, cost)


def price(settings: Vlm, input_tokens: float, output_tokens: float) -> float | None:
    if settings.input_price is None or settings.output_price is None:
        return None
    return (input_tokens * settings.input_price + output_tokens * settings.output_price) / 1e6


def images_in(request: Json) -> int:
    first = request["messages"][0]["content"]
    return 0 if isinstance(first, str) else len(first) - 1


def was_lost_to_reasoning(body: Json) -> bool:
    """The token limit ran out before any answer began."""
    if not (choices := body["choices"]):
        return bool(body.get("out_of_tokens"))
    return all(c.get("finish_reason") == "length" and not _answer(c) for c in choices)


def was_crowded_by_reasoning(body: Json) -> bool:
    """Reasoning took tokens that were meant for the answer, which is cut short or missing."""
    reported = body.get("usage") or {}
    is_counted = (reported.get("completion_tokens_details") or {}).get("reasoning_tokens")
    is_hidden = is_counted or _output_tokens(reported) > (reported.get("completion_tokens") or 0)
    cut = [choice for choice in body["choices"] if choice.get("finish_reason") == "length"]
    return was_lost_to_reasoning(body) or any(is_hidden or _shows_reasoning(choice) for choice in cut)


def _output_tokens(reported: Json) -> int:
    """Gemini's thinking is paid for as output, but may be counted only in the total."""
    beyond_the_prompt = (reported.get("total_tokens") or 0) - (reported.get("prompt_tokens") or 0)
    return max(reported.get("completion_tokens") or 0, beyond_the_prompt)


def _shows_reasoning(choice: Json) -> bool:
    message = choice.get("message") or {}
    is_apart = message.get("reasoning") or message.get("reasoning_content")
    return bool(is_apart) or "</think" in str(message.get("content"))


def _answer(choice: Json) -> str:
    content = (choice.get("message") or {}).get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    content = content.encode(errors="replace").decode()  # JSON can spell half a character
    # Some chat templates open the tag in the prompt, so that only its end is in the reply.
    after_thinking = re.split(r"</think(?:ing)?>", content)[-1]
    return re.split(r"<think(?:ing)?>", after_thinking)[0].strip()


def _is_refusal(choice: Json, text: str) -> bool:
    if (choice.get("message") or {}).get("refusal") or choice.get("finish_reason") == "content_filter":
        return True
    return _REFUSAL.match(text.replace("’", "'")) is not None


def _are_raw(choice: Json, request: Json, settings: Vlm) -> bool:
    if settings.logprobs != "auto":
        return settings.logprobs == "raw"
    # Only SGLang's choices have this field. Its values are tempered, and can't be turned back.
    return "matched_stop" not in choice or request["temperature"] in (0, 1)


def _logprobs(choice: Json, text: str) -> tuple[float, ...] | None:
    """Of the answer's tokens: the last ones, as reasoning comes first."""
    tokens = (choice.get("logprobs") or {}).get("content") or []
    ends = [n for n, token in enumerate(tokens, 1) if re.search(r"</think(ing)?>", token.get("token") or "")]
    if ends:
        tokens = tokens[ends[-1] :]
    elif _shows_reasoning(choice):
        spelled = [token.get("token") or "" for token in tokens]
        start = "".join(spelled).rfind(text)
        if start < 0:
            return None
        while spelled and len(spelled[0]) <= start:
            start -= len(spelled.pop(0))
        tokens = tokens[len(tokens) - len(spelled) :]
    values = tuple(token.get("logprob") for token in tokens)
    usable = values and all(isinstance(value, int | float) and value > _UNSCORED for value in values)
    return values if usable else None
