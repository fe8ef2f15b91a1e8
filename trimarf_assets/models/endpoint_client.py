"""One request to an endpoint: from the cache if it can be, else within the limits and the budget."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any

import openai
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from trimarf_assets.digest import digest
from trimarf_assets.errors import BudgetSpent, Postponed, TrimarfError
from trimarf_assets.lake.replies import SUBJECT, Replies
from trimarf_assets.models.endpoint_dialect import Dialect, Json
from trimarf_assets.models.endpoint_faults import Fault, fault_in
from trimarf_assets.models.endpoint_replies import images_in, price, read_usage
from trimarf_assets.notices import say_once
from trimarf_assets.retry_after import retry_after
from trimarf_assets.settings.vlm import Vlm

ATTEMPTS = 8
"""For one request that keeps failing while others succeed."""
LONGEST_WAIT = 600
"""Seconds to bear with a server that throttles or is loading its model."""
IMAGE_TOKENS = 1000
"""Set aside for each image until a reply says what they really cost."""

_BACKOFF = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.25)


def api_key(settings: Vlm) -> str | None:
    """Only the variable that the settings name is read, so that no other key goes to this endpoint."""
    if settings.api_key_env is None:
        return None
    key = os.environ.get(settings.api_key_env, "").strip()
    if not key:
        raise TrimarfError(f"The environment variable {settings.api_key_env} (vlm.api_key_env) is not set.")
    if not (key.isascii() and key.isprintable()):
        raise TrimarfError(f"The key in {settings.api_key_env} holds characters that no key has.")
    return key


def _official_client(settings: Vlm) -> openai.OpenAI:
    key = api_key(settings) or "none"
    # The client adds headers from the environment, which were meant for OpenAI or for someone's gateway.
    ambient = [
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    ]
    names = [name for name in ambient if name.lower() != "authorization"]
    headers: dict[str, Any] = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.omit)
    return openai.OpenAI(
        base_url=settings.base_url,
        api_key=key,
        timeout=openai.Timeout(settings.timeout, connect=min(10, settings.timeout)),
        max_retries=0,  # its own retries would sleep in a slot, and miss errors inside a 200
        http_client=openai.DefaultHttpxClient(follow_redirects=False),
        default_headers=headers | {"Authorization": f"Bearer {key}"},
    )


class Client:
    def __init__(self, settings: Vlm, replies: Replies, stop: threading.Event) -> None:
        self._settings, self._replies, self._stop = settings, replies, stop
        self._key = api_key(settings)
        self._openai = _official_client(settings)
        self._dialect = Dialect(settings.model)
        self._slots = threading.Semaphore(settings.concurrency)
        self._answered_at = self._waited_until = 0.0
        self._knows_the_price = False
        self._fatal: TrimarfError | None = None

    def cached(self, request: Json) -> Json | None:
        return self._replies.get(self._cache_key(request), SUBJECT.get())

    def complete(self, request: Json) -> Json:
        """The server's reply. It has no choices where the picture was refused, or the tokens ran out."""
        with self._replies.asking(self._cache_key(request)):
            try:
                return self.cached(request) or self._with_retries(request)
            except TrimarfError as error:
                if not isinstance(error, Postponed):
                    self._fatal = self._fatal or error
                    self._stop.set()
                raise

    def _cache_key(self, request: Json) -> str:
        return digest([self._settings.revision, request])

    def _with_retries(self, request: Json) -> Json:
        # Nested, so that a long throttle uses up none of the attempts.
        waiting = self._retrying(lambda fault: fault.asks_to_wait, self._has_waited_enough)
        trying = self._retrying(lambda fault: fault.is_a_hiccup, self._has_tried_enough)
        try:
            return trying(waiting, self._send, request)
        except Fault as fault:
            raise self._verdict(fault) from None

    def _retrying(self, on: Callable[[Fault], bool], stop: Callable[[RetryCallState], bool]) -> Retrying:
        return Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Fault) and on(error)),
            wait=lambda state: _fault(state).retry_after or _BACKOFF(state),
            stop=stop,
            sleep=self._sleep,
            reraise=True,
        )

    def _has_waited_enough(self, state: RetryCallState) -> bool:
        until = time.monotonic() + state.upcoming_sleep
        if until - max(self._answered_at, state.start_time) > LONGEST_WAIT:
            return True
        self._waited_until = max(self._waited_until, until)
        say_once(f"The endpoint {self._settings.base_url} asks requests to wait, so they do.")
        return False

    def _has_tried_enough(self, state: RetryCallState) -> bool:
        silent_for = time.monotonic() - max(self._answered_at, self._waited_until, state.start_time)
        others_succeed = self._answered_at > state.start_time
        return silent_for > self._settings.patience or (others_succeed and state.attempt_number >= ATTEMPTS)

    def _verdict(self, fault: Fault) -> TrimarfError:
        where, said = f"The endpoint {self._settings.base_url}", str(fault)[:400]
        if fault.is_out_of_credit:
            return TrimarfError(f"{where} says that the account's credit or quota is used up. {said}")
        if fault.is_about_the_key:
            source = self._settings.api_key_env or "unset"
            return TrimarfError(f"{where} refused the key (vlm.api_key_env is {source}). {said}")
        if fault.asks_to_wait:
            minutes = LONGEST_WAIT // 60
            return TrimarfError(f"{where} has us wait for over {minutes} minutes. Run again later. {said}")
        if not fault.is_a_hiccup:
            return TrimarfError(f"{where} refused a request for {self._settings.model}. {said}")
        if time.monotonic() - self._answered_at < self._settings.patience:
            return Postponed(f"{where} kept failing on some objects, which stay pending. {said}")
        return TrimarfError(f"{where} is not answering. Run again when it is back. {said}")

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise self._fatal or Postponed("The run was stopped.")

    def _send(self, request: Json) -> Json:
        with self._slots, self._money_for(request):
            body = self._dialect.send(request, self._post_in_turn)
            usage = read_usage(body, request, self._settings)
            self._replies.record(self._cache_key(request), SUBJECT.get(), body, astuple(usage))
            self._answered_at = time.monotonic()
            self._knows_the_price |= bool(body["choices"])  # a rejection is free, and tells nothing
            if self._settings.budget is not None and usage.cost is None:
                raise TrimarfError(
                    "vlm.budget can't be kept: the cost of a reply is unknown. Set vlm.input_price and "
                    "vlm.output_price, for an endpoint that reports its tokens."
                )
            return body

    def _post_in_turn(self, sent: Json) -> Json:
        rate = self._settings.requests_per_minute
        self._sleep(self._replies.book_start(60 / rate) if rate else 0)
        try:
            return self._post(sent)
        except Fault as fault:
            if fault.is_about_the_picture or fault.is_out_of_tokens:
                return {"choices": [], "rejection": fault.message, "out_of_tokens": fault.is_out_of_tokens}
            raise

    def _call(self, sent: Json) -> Any:
        """The raw response. A client of another route replaces this and `_as_completion`."""
        options = {name: value for name, value in sent.items() if name not in ("model", "messages")}
        return self._openai.chat.completions.with_raw_response.create(
            model=sent["model"], messages=sent["messages"], extra_body=options
        )

    def _as_completion(self, body: Any) -> Any:
        return body

    def _post(self, sent: Json) -> Json:
        try:
            body = self._as_completion(json.loads(self._without_key(self._call(sent).text)))
        except openai.APIStatusError as error:
            said = json.loads(self._without_key(json.dumps(error.body or error.response.reason_phrase)))
            raise Fault.of(error.status_code, said, retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise Fault(None, self._without_key(f"{error} {error.__cause__ or ''}".strip())) from None
        except json.JSONDecodeError:
            raise Fault(502, "The reply is not JSON. Does vlm.base_url end in /v1?") from None
        if fault := fault_in(body):
            raise fault
        return body

    def _without_key(self, text: str) -> str:
        """Servers quote the key back in errors. One as short as a word is a placeholder, not a secret."""
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 8 else text

    @contextmanager
    def _money_for(self, request: Json) -> Iterator[None]:
        """Hold the most that the request can cost, waiting while other requests hold the rest."""
        budget = self._settings.budget
        if budget is None:
            yield
            return
        while True:
            amount, spent = self._worst_cost(request), self._replies.spent()
            if spent >= budget or spent + amount > budget:
                raise BudgetSpent(
                    f"The budget is spent (${spent:.4f} of ${budget:g}). Raise vlm.budget to go on."
                )
            # Until a reply has told the price, one request at a time holds all that is left.
            amount = amount if self._knows_the_price else (budget - spent) * 0.999
            if (hold := self._replies.hold(amount, budget, 2 * self._settings.timeout)) is not None:
                break
            self._sleep(0.1)
        try:
            yield
        finally:
            self._replies.release(hold)

    def _worst_cost(self, request: Json) -> float:
        parts = [
            m["content"] if isinstance(m["content"], str) else m["content"][-1]["text"]
            for m in request["messages"]
        ]
        input_tokens = IMAGE_TOKENS * images_in(request) + sum(len(text) for text in parts) / 2
        by_price = price(self._settings, input_tokens, request["n"] * request["max_tokens"])
        return max(by_price or 0, self._replies.dearest())


def _fault(state: RetryCallState) -> Fault:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, Fault)
    return error
