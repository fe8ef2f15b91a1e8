import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest
from PIL import Image

from tests.endpoint_server import choice, completion, error, like_vllm
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import BudgetSpent, TrimarfError
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.models.vlm import Chat

KEY = "sk-test-0123456789abcdef"


def picture(kind="PNG"):
    Image.new("RGB", (16, 16), "red").save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


CHAT = Chat((picture(),), ("What is it?",), seed=7, samples=5, temperature=0.7)


def chats(count):
    return [replace(CHAT, seed=100 * number) for number in range(count)]


def first_then(*replies):
    waiting = list(replies)
    return lambda request: waiting.pop(0) if waiting else like_vllm(request)


def test_a_server_with_n_gets_one_request_that_overrides_its_sampling_defaults(server, endpoint):
    [reply] = endpoint(input_price=1, output_price=2).reply([CHAT])
    [seen] = server.seen
    assert len(reply.samples) == 5 and reply.samples[0].logprobs[0] == -0.25
    assert (reply.usage.images, reply.usage.input_tokens) == (1, 400)
    assert reply.usage.cost == pytest.approx(420e-6)
    assert seen.request["top_k"] > 1 and seen.request["top_p"] == 1 and seen.request["presence_penalty"] == 0


def test_a_server_that_ignores_n_gives_the_same_samples_one_at_a_time(server, endpoint):
    [together] = endpoint(model="vllm").reply([CHAT])
    server.behave = lambda request: like_vllm(request | {"n": 1})
    [apart] = endpoint().reply([CHAT])
    assert apart.samples == together.samples
    assert apart.usage.images == 5


@pytest.mark.parametrize(
    ("most", "message"),
    [
        (4, "<400> InternalError.Algo.InvalidParameter: Range of n should be [1, 4]"),
        (2, "Field 'n': Value must be between 1 <= value <= 2, but got 5"),
        (1, "n_cmpl cannot be greater than the number of slots, please increase -np"),
    ],
)
def test_a_limit_on_n_is_learnt_once(server, endpoint, most, message):
    server.behave = lambda request: error(400, message) if request.get("n", 1) > most else like_vllm(request)
    vlm = endpoint()
    vlm.reply([CHAT])
    server.seen.clear()
    [reply] = vlm.reply([replace(CHAT, seed=99)])
    assert len(reply.samples) == 5
    assert server.seen == server.answered


def test_refused_parameters_are_left_out(server, endpoint):
    def like_openai(request):
        if "top_k" in request:
            return error(400, "Unrecognized request argument supplied: top_k")
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return like_vllm(request)

    server.behave = like_openai
    assert len(endpoint().reply([CHAT])[0].samples) == 5


@pytest.mark.parametrize(
    "answer",
    [
        choice("A red barrel.", logprobs=False),
        choice("A red barrel.") | {"matched_stop": 2},
        choice("A red barrel.") | {"logprobs": {"content": [{"token": "A", "logprob": -9999.0}]}},
    ],
    ids=["missing", "tempered", "placeholder"],
)
def test_unusable_log_probabilities_are_null(server, endpoint, answer):
    server.behave = lambda request: completion(answer)
    assert {sample.logprobs for sample in endpoint().reply([CHAT])[0].samples} == {None}


def test_identical_long_samples_do_not_pass_for_agreement(server, endpoint):
    text = "A tall red barrel with two steel hoops round it and a flat lid on top."
    server.behave = lambda request: completion(*[choice(text)] * request.get("n", 1))
    [reply] = endpoint().reply([CHAT])
    assert [sample.text for sample in reply.samples] == [text]
    assert len(server.seen) == 2


@pytest.mark.parametrize(
    "fault",
    [
        (200, {"error": {"code": 502, "message": "Provider returned error"}}, {}),
        completion(choice("A red", finish="error")),
        (200, b"<html>Bad gateway</html>", {}),
        error(503, "Loading model"),
        error(500, "Internal error"),
    ],
)
def test_passing_faults_are_retried_and_not_cached(server, endpoint, fault):
    server.behave = first_then(fault)
    assert len(endpoint(patience=5).reply([CHAT])[0].samples) == 5
    assert len(server.seen) == 2


def test_retry_after_is_obeyed(server, endpoint):
    server.behave = first_then(error(429, "Slow down", **{"Retry-After": "1"}))
    endpoint().reply([CHAT])
    assert server.seen[1].started - server.seen[0].ended >= 1


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (completion(choice(None, refusal="No.")), "refused"),
        (completion(choice("I'm sorry, I can't help with that.")), "refused"),
        (completion(choice("", finish="content_filter")), "refused"),
        (completion(choice("")), "empty"),
        (error(400, "Input data may contain inappropriate content."), "rejected"),
    ],
)
def test_a_refusal_is_no_caption(server, endpoint, answer, why):
    server.behave = lambda request: answer
    [reply] = endpoint().reply([CHAT])
    assert (reply.samples, reply.declined) == ((), why)


def test_reasoning_is_left_out_of_the_text_and_its_confidence(server, endpoint):
    def reasons(request):
        if request["max_tokens"] < 1000:
            return completion(choice("<think> Let me", finish="length"))
        return completion(choice("<think> Let me see. </think> A red barrel", finish="length"))

    server.behave = reasons
    [sample] = endpoint().reply([replace(CHAT, samples=1)])[0].samples
    assert (sample.text, len(sample.logprobs), sample.cut_off) == ("A red barrel", 3, True)


def test_a_wrong_key_stops_at_once_and_is_not_repeated(server, endpoint, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.behave = lambda request: error(401, f"Incorrect API key provided: {KEY}")
    with pytest.raises(TrimarfError, match="refused the key") as raised:
        endpoint(api_key_env="MY_KEY", concurrency=1).reply(chats(5))
    assert KEY not in str(raised.value)
    assert [seen.headers["authorization"] for seen in server.seen] == [f"Bearer {KEY}"]


def test_credentials_that_were_not_named_are_not_sent(server, endpoint, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}\nAuthorization: Bearer {KEY}")
    endpoint().reply([CHAT])
    assert KEY not in str(server.seen[0].headers)


def test_an_outage_ends_the_run(server, endpoint):
    server.behave = lambda request: error(502, "Bad gateway")
    with pytest.raises(TrimarfError, match="is not answering"):
        endpoint().reply(chats(3))


def test_workers_that_want_the_same_replies_pay_once(server, endpoint, tmp_path):
    server.latency = 0.1
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda vlm: vlm.reply(chats(4)), [endpoint(), endpoint(concurrency=2)])
    assert one == other
    assert len(server.seen) == 4
    assert open_replies(open_lake(tmp_path)).spending() == [("run", "batch", 4, 4, 1600, 40, None)]


def test_any_difference_in_the_request_misses_the_cache(server, endpoint):
    changes = [{"seed": 8}, {"temperature": 0.5}, {"turns": ("What?",)}, {"images": (picture("WEBP"),) * 2}]
    endpoint().reply([CHAT, *(replace(CHAT, **change) for change in changes)])
    endpoint(model="another").reply([CHAT])
    assert len(server.seen) == 6


def test_the_concurrency_limit_is_reached_and_kept(server, endpoint):
    server.latency = 0.3
    endpoint(concurrency=3).reply(chats(7))
    assert server.most_at_once == 3


def test_the_rate_limit_spaces_requests_out(server, endpoint):
    endpoint(requests_per_minute=200).reply(chats(4))
    assert sum(b.started - a.started for a, b in pairwise(server.seen)) > 0.45


def test_a_budget_holds_across_runs(server, endpoint, tmp_path):
    server.behave, server.latency = lambda request: like_vllm(request, cost=0.01), 0.02
    for _ in range(3):
        with pytest.raises(BudgetSpent):
            endpoint(budget=0.055).reply(chats(20))
    assert len(server.seen) == 5
    assert open_replies(open_lake(tmp_path)).spending()[0][-1] == pytest.approx(0.05)


def test_a_free_rejection_does_not_pass_for_the_price(server, endpoint):
    def behave(request):
        return like_vllm(request, cost=1) if request["seed"] else error(400, "The picture was flagged.")

    server.behave, server.latency, vlm = behave, 0.05, endpoint(budget=2.5)
    vlm.reply(chats(1))
    with pytest.raises(BudgetSpent):
        vlm.reply(chats(6))
    assert len(server.answered) == 2


def test_a_budget_without_prices_is_refused(server, endpoint):
    with pytest.raises(TrimarfError, match=r"vlm\.input_price"):
        endpoint(budget=1).reply(chats(5))
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        None,
        error(400, "'response_format' of type 'json_schema' is not supported with this model."),
        error(422, "Invalid request."),
        error(500, "Failed to parse grammar"),
    ],
)
def test_a_schema_is_sent_until_the_server_refuses_it(server, endpoint, refusal):
    def behave(request):
        return refusal if refusal and "response_format" in request else completion(choice("{}"))

    server.behave, vlm = behave, endpoint()
    for seed in (1, 2):
        [reply] = vlm.reply([Chat((), ("As JSON?",), seed, schema='{"type": "object"}')])
        assert reply.samples[0].text == "{}"
    formats = [seen.request.get("response_format") for seen in server.seen]
    assert formats[0]["json_schema"]["schema"] == {"type": "object"}
    assert formats[1:] == ([None, None] if refusal else formats[:1])
