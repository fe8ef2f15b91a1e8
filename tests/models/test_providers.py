import re
from dataclasses import replace

import pytest

from tests import providers
from tests.endpoint_server import choice, completion, error, like_vllm
from tests.models.test_endpoint import CHAT, first_then
from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.endpoint_faults import Fault

NAMING = replace(CHAT, max_tokens=8)
ONCE = replace(CHAT, samples=1)


@pytest.fixture
def vlm(endpoint):
    return endpoint()


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("openai", "top_k presence_penalty top_p temperature reasons log-probabilities"),
        ("gemini", "top_k presence_penalty seed n reasons log-probabilities"),
        ("anthropic", "top_p n log-probabilities"),
        ("ollama", "n log-probabilities"),
        ("openrouter", "16 n log-probabilities"),
    ],
)
def test_each_provider_gives_all_the_samples_and_each_change_is_told_once(server, vlm, caplog, name, told):
    server.behave = providers.PROVIDERS[name]
    replies = vlm.reply([replace(NAMING, seed=100 * number) for number in range(3)])
    assert [len(reply.samples) for reply in replies] == [5] * 3
    assert not any(sample.cut_off for reply in replies for sample in reply.samples)
    subjects = (re.search(r"(?<=`)\w+|reasons|log-probabilities|16", line)[0] for line in caplog.messages)
    assert sorted(subjects) == sorted(told.split())
    server.seen.clear()
    vlm.reply([replace(NAMING, seed=999)])
    assert server.seen == server.answered


def test_claude_keeps_its_temperature(server, vlm):
    server.behave = providers.anthropic
    vlm.reply([CHAT])
    assert {seen.request["temperature"] for seen in server.answered} == {0.7}


def test_hidden_thinking_is_counted_as_output(server, vlm):
    server.behave = providers.gemini
    assert vlm.reply([ONCE])[0].usage.output_tokens == ONCE.max_tokens + providers.THINKING + 10


def test_an_error_that_names_nothing_costs_only_the_parts_at_fault(server, vlm, caplog):
    def behave(request):
        is_refused = request.keys() & {"top_k", "seed"}
        return error(400, "Request contains an invalid argument.") if is_refused else like_vllm(request)

    server.behave = behave
    for seed in range(3):
        vlm.reply([replace(CHAT, seed=100 * seed, schema="{}")])
    assert server.seen[-1].request.keys() >= {"n", "response_format", "logprobs", "top_p", "temperature"}
    assert sorted(line.split("`")[1] for line in caplog.messages) == ["seed", "top_k"]


@pytest.mark.parametrize("status", [400, 403])
def test_a_refusal_that_nothing_mends_is_quoted_and_blames_neither_key_nor_parameter(
    server, vlm, caplog, status
):
    server.behave = lambda request: error(status, "This model takes no images.")
    with pytest.raises(TrimarfError, match=r"refused a request.*takes no images"):
        vlm.reply([CHAT])
    assert not caplog.messages


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        *((answer, "credit or quota is used up") for answer in providers.OUT_OF_CREDIT.values()),
        *((answer, "refused the key") for answer in providers.WRONG_KEY.values()),
        (providers.google_quota(seconds=3600), "Run again later"),
    ],
)
def test_what_no_wait_will_mend_stops_the_run_at_once(server, vlm, answer, said):
    server.behave = lambda request: answer
    with pytest.raises(TrimarfError, match=said):
        vlm.reply([CHAT])
    assert len(server.seen) == 1


def test_a_throttle_is_waited_out_and_uses_up_no_patience(server, vlm):
    server.behave = first_then(providers.google_quota(seconds=0.8), error(500, "Internal error"))
    assert vlm.reply([ONCE])[0].samples
    assert server.seen[1].started - server.seen[0].ended >= 0.8


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ("Please try again in 1m2.5s.", 62.5),
        ("Please try again in 20ms.", 0.02),
        ({"message": "Check your billing details.", "details": [{"retryDelay": "27s"}]}, 27),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    fault = Fault.of(429, body)
    assert fault.asks_to_wait and fault.retry_after == pytest.approx(seconds)


def test_endless_reasoning_ends_the_run_only_if_nothing_is_ever_answered(server, vlm):
    endless = completion(choice("", "length", reasoning="Hm."))
    server.behave = lambda request: endless if request["seed"] else like_vllm(request)
    assert vlm.reply([replace(ONCE, seed=1)])[0].declined == "empty"
    with pytest.raises(TrimarfError, match="reasons less"):
        vlm.reply([replace(ONCE, seed=2)])
    vlm.reply([replace(ONCE, seed=0)])
    assert vlm.reply([replace(ONCE, seed=3)])[0].declined == "empty"
