"""The parts of a request that a server refuses, learnt from its errors.

Only what is sent changes. The request that keys the cache, and every fingerprint, stay the same.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from trimarf_assets.models.endpoint_faults import Fault
from trimarf_assets.notices import say_once

Json = dict[str, Any]

_ABOUT_N = re.compile(r"(?<![\w\\'’-])n(?![\w-])|'n'|n_cmpl|candidate", re.I)
_ABOUT_SCHEMA = re.compile(r"response.?format|schema|grammar|guided|structured", re.I)
_LEAST_TOKENS = re.compile(r"max_\w*tokens.*?(?:>=|at least|or equal to) ?(\d+)")
_TUNING = ("top_k", "presence_penalty", "logprobs", "top_p", "seed", "temperature")
"""The least missed come first: where an error names two, as in "not both", only the earlier goes."""
_OPTIONAL = ("n", "response_format", *_TUNING)


class Dialect:
    """Safe between threads: what it has learnt only grows, and learning a thing twice does no harm."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._most_samples: int | None = None
        self._least_tokens = 1
        self._tokens_name = "max_tokens"
        self._refused: set[str] = set()

    def send(self, request: Json, post: Callable[[Json], Json]) -> Json:
        """Change the request until the server takes it, or nothing is left to change.

        Where an error names no part, more and more are left out. Only the last of them is known to be at
        fault, so the next request has the others again.
        """
        suspects: list[str] = []
        while True:
            sent = self._adapt(request, suspects)
            try:
                reply = post(sent)
            except Fault as fault:
                if fault.is_about_the_key or fault.is_out_of_credit:
                    raise
                if not self._learn(sent, fault):
                    left = [name for name in _OPTIONAL if name in sent]
                    if fault.status not in (400, 422) or not left:
                        raise
                    suspects.append(left[0])
            else:
                self._refused.update(suspects[-1:])
                self._tell(request, sent, reply["choices"])
                return reply

    def _adapt(self, request: Json, suspects: Collection[str]) -> Json:
        sent = request | {"n": min(request["n"], self._most_samples or request["n"])}
        sent[self._tokens_name] = max(sent.pop("max_tokens"), self._least_tokens)
        if sent["n"] == 1:
            del sent["n"]
        return {
            name: value for name, value in sent.items() if not (name in self._refused or name in suspects)
        }

    def _learn(self, sent: Json, fault: Fault) -> bool:
        """Whether the error names a part that `_adapt` will now change."""
        if fault.status not in (400, 403, 422, 500, 501):  # llama.cpp has reported bad fields as 500
            return False
        # Validation errors may quote the whole request after the complaint.
        complaint = re.split(r"""['"]input['"]:""", fault.message)[0]
        least = _LEAST_TOKENS.search(complaint)
        named = [name for name in _TUNING if name in sent and name in complaint.lower()]
        if "n" in sent and _ABOUT_N.search(complaint):
            stated = [
                int(number) for number in re.findall(r"\b\d+\b", complaint) if 0 < int(number) < sent["n"]
            ]
            self._most_samples = min(max(stated, default=sent["n"] // 2), self._most_samples or sent["n"])
        elif least and int(least[1]) > (sent.get("max_tokens") or sent["max_completion_tokens"]):
            self._least_tokens = max(int(least[1]), self._least_tokens)
        elif "max_tokens" in sent and "max_completion_tokens" in complaint and "nsupported" in complaint:
            self._tokens_name = "max_completion_tokens"
        elif named:
            self._refused.add(named[0])
        elif "response_format" in sent and _ABOUT_SCHEMA.search(complaint):
            self._refused.add("response_format")
        else:
            return False
        return True

    def _tell(self, request: Json, sent: Json, choices: list[Json]) -> None:
        """Some servers ignore `n` and `logprobs` in silence, so the reply is read for those too."""
        model, refused = self._model, self._refused.copy()
        for name in sorted(refused - {"n", "logprobs"}):
            say_once(f"{model} refuses `{name}`, so it is left out.")
        if "n" in refused or self._most_samples or 0 < len(choices) < sent.get("n", 1):
            say_once(f"{model} limits `n`, so samples take several requests, each paying for the pictures.")
        finished = [choice for choice in choices if choice.get("finish_reason") == "stop"]
        if "logprobs" in refused or ("logprobs" in sent and finished and not finished[0].get("logprobs")):
            say_once(f"{model} gives no log-probabilities, so `confidence` is null.")
        if (least := sent.get("max_tokens") or sent["max_completion_tokens"]) > request["max_tokens"]:
            say_once(f"{model} wants a limit of {least} tokens or more, so lower ones are raised.")
