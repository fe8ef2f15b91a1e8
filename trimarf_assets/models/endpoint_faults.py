"""What an endpoint's error means: wait, change the request, give up on one picture, or stop the run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_MODERATED = re.compile(
    r"flagged|moderation|data_?inspection_?failed|inappropriate|content[_ ](policy|filter|management)", re.I
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota")
_ABOUT_N = re.compile(r"(?<![\w\\'’-])n(?![\w-])|'n'|n_cmpl|candidate_?count", re.I)
_ABOUT_SCHEMA = re.compile(r"response.?format|schema|json|structured|grammar|guided", re.I)
_OPTIONAL = ("top_k", "logprobs", "presence_penalty", "top_p", "seed", "temperature")


@dataclass
class Fault(Exception):
    status: int | None
    """None where no HTTP reply came."""
    message: str
    retry_after: float | None = None

    @property
    def is_about_the_picture(self) -> bool:
        return self.status in (400, 403) and _MODERATED.search(self.message) is not None

    @property
    def may_pass(self) -> bool:
        if self.status == 402:  # OpenRouter says when to come back if only requests in flight hold the credit
            return self.retry_after is not None
        if self.status == 429:
            return not _OUT_OF_CREDIT.search(self.message)
        return self.status is None or self.status in (408, 409, 425) or self.status >= 500

    @property
    def asks_to_wait(self) -> bool:
        """The server is there, but throttling or still loading its model."""
        return self.status in (402, 429) or (self.status == 503 and "loading" in self.message.lower())

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message


def fault_in(body: Any) -> Fault | None:
    """An error that came with status 200."""
    if not isinstance(body, dict):
        return Fault(502, "The reply is not a chat completion.")
    choices = body.get("choices") or []
    error = body.get("error") or next((c["error"] for c in choices if c.get("error")), None)
    if error:
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return Fault(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, describe(error))
    if not choices or any(choice.get("finish_reason") in ("error", "abort") for choice in choices):
        return Fault(502, "The reply holds no finished answer.")
    return None


def describe(error: Any) -> str:
    """An error body on one line, whichever of the usual shapes it has."""
    if isinstance(error, dict) and "message" in error:
        notes = [str(error[key]) for key in ("code", "param", "metadata") if error.get(key)]
        error = f"{error['message']} ({', '.join(notes)})" if notes else error["message"]
    return " ".join(str(error).split())


class Dialect:
    """The parts of a request that this server has refused, learnt from its error messages."""

    def __init__(self) -> None:
        self._most_samples: int | None = None
        self._refused: set[str] = set()

    def adapt(self, request: Mapping[str, Any]) -> dict[str, Any]:
        sent = {name: value for name, value in request.items() if name not in self._refused}
        if "max_tokens" in self._refused:
            sent["max_completion_tokens"] = request["max_tokens"]
        sent["n"] = min(request["n"], self._most_samples or request["n"])
        if sent["n"] == 1:
            del sent["n"]
        return sent

    def learn(self, sent: Mapping[str, Any], fault: Fault) -> bool:
        """Whether the request is worth sending again, now that `adapt` will change it."""
        if fault.status not in (400, 422, 500, 501):  # llama.cpp has reported bad fields as 500
            return False
        # Validation errors may quote the whole request after the complaint.
        complaint = re.split(r"""['"]input['"]:""", fault.message)[0]
        if "n" in sent and _ABOUT_N.search(complaint):
            stated = [
                int(number) for number in re.findall(r"\b\d+\b", complaint) if 0 < int(number) < sent["n"]
            ]
            self._most_samples = min(max(stated, default=sent["n"] // 2), self._most_samples or sent["n"])
            return True
        if "max_tokens" in sent and "max_completion_tokens" in complaint and "nsupported" in complaint:
            self._refused.add("max_tokens")
            return True
        named = {name for name in _OPTIONAL if name in sent and name in complaint.lower()}
        # Servers word their refusal of a schema in many ways. Any other cause will be met again without it.
        may_be_the_schema = fault.status != 500 or _ABOUT_SCHEMA.search(complaint)
        if not named and "response_format" in sent and may_be_the_schema:
            named = {"response_format"}
        self._refused |= named
        return bool(named)
