"""What an endpoint's error means: wait, change the request, give up on one picture, or stop the run."""

import json
import re
from dataclasses import dataclass
from typing import Any

_MODERATED = re.compile(
    r"flagged|moderation|data_?inspection_?failed|inappropriate|content[_ ](policy|filter|management)", re.I
)
_ABOUT_THE_KEY = re.compile(r"api[ _-]?key", re.I)
_ABOUT_MONEY = re.compile(r"credit|balance|billing|spend|current quota", re.I)
# Gemini says "retry in 11s" even of a quota that is zero, or a whole day's.
_NOT_RENEWED_SOON = re.compile(r"insufficient_quota|limit: 0\b|PerDay")
_RENEWED_SOON = re.compile(r"per.?(min|sec)", re.I)
_OUT_OF_TOKENS = re.compile(r"limit was reached|higher max_\w*tokens")
_STATED_WAIT = re.compile(r'(?:(?:retry|try again) in |"retryDelay": ")((?:\d+(?:\.\d+)?(?:ms|[hms]))+)')
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


@dataclass
class Fault(Exception):
    status: int | None
    """None where no HTTP reply came."""
    message: str
    retry_after: float | None = None
    details: str = ""
    """What the body holds for programs to read, such as the name of a quota."""

    @staticmethod
    def of(status: int, error: Any, retry_after: float | None = None) -> "Fault":
        """From an error body, whichever of the usual shapes it has."""
        while (inner := _wrapped(error)) is not None:
            error = inner
        details = json.dumps(error)
        if isinstance(error, dict) and "message" in error:
            notes = [str(error[key]) for key in ("code", "param", "metadata") if error.get(key)]
            error = f"{error['message']} ({', '.join(notes)})" if notes else error["message"]
        if retry_after is None and (stated := _STATED_WAIT.search(details)):
            parts = re.findall(r"([\d.]+)(ms|[hms])", stated[1])
            retry_after = sum(float(count) * _SECONDS[unit] for count, unit in parts)
        return Fault(status, " ".join(str(error).split()), retry_after, details)

    @property
    def is_about_the_picture(self) -> bool:
        return self.status in (400, 403) and _MODERATED.search(self.message) is not None

    @property
    def is_about_the_key(self) -> bool:
        """Gemini answers a wrong key with 400, and OpenAI a forbidden parameter with 403."""
        return self.status == 401 or (self.status in (400, 403) and bool(_ABOUT_THE_KEY.search(self.message)))

    @property
    def is_out_of_tokens(self) -> bool:
        """The request's own limit ran out before the answer began."""
        return self.status == 400 and _OUT_OF_TOKENS.search(self.message) is not None

    @property
    def is_out_of_credit(self) -> bool:
        """A throttle may speak of billing too, but it also says when to come back."""
        if self.status not in (400, 402, 403, 429):
            return False
        if self.status == 429 and _NOT_RENEWED_SOON.search(self.details):
            return True
        if self.retry_after is not None or _RENEWED_SOON.search(self.details):
            return False
        return self.status == 402 or _ABOUT_MONEY.search(self.message) is not None

    @property
    def asks_to_wait(self) -> bool:
        """The server is there, but throttling or still loading its model."""
        if self.status in (402, 429):  # OpenRouter's 402 passes if only requests in flight hold the credit
            return not self.is_out_of_credit
        return self.status == 503 and "loading" in self.message.lower()

    @property
    def is_a_hiccup(self) -> bool:
        """The same request may succeed in a moment."""
        is_broken = self.status is None or self.status in (408, 409, 425) or self.status >= 500
        return is_broken and not self.asks_to_wait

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
        return Fault.of(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, error)
    if not choices or any(choice.get("finish_reason") in ("error", "abort") for choice in choices):
        return Fault(502, "The reply holds no finished answer.")
    return None


def _wrapped(error: Any) -> Any:
    """What a list of one, or an `error` key, holds. None for anything else."""
    if isinstance(error, list) and len(error) == 1:
        return error[0]
    return error.get("error") if isinstance(error, dict) and "message" not in error else None
