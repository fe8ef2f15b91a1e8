"""What the hosted providers answer, for `endpoint_server.Server`.

The statuses, shapes and messages are those of each provider's docs, or as users' bug reports quote them.
"""

from itertools import count

from tests.endpoint_server import choice, completion, like_vllm

THINKING = 900
"""Tokens that a reasoning model spends before it answers."""


def _openai(status, message, code=None, param=None, **headers):
    return status, {"error": {"message": message, "type": code, "param": param, "code": code}}, headers


def _google(status, message, *details):
    name = "RESOURCE_EXHAUSTED" if status == 429 else "INVALID_ARGUMENT"
    return status, [{"error": {"code": status, "message": message, "status": name, "details": details}}], {}


def google_quota(quota="GenerateRequestsPerMinutePerProjectPerModel-FreeTier", limit=15, seconds=0.05):
    message = (
        "You exceeded your current quota, please check your plan and billing details.\n* Quota exceeded for "
        f"metric: generativelanguage.googleapis.com/generate_content_free_tier_requests, limit: {limit}\n"
        f"Please retry in {seconds}s."
    )
    return _google(429, message, {"violations": [{"quotaId": quota}]}, {"retryDelay": f"{int(seconds)}s"})


OUT_OF_CREDIT = {
    "openai": _openai(
        429,
        "You exceeded your current quota, please check your plan and billing details.",
        "insufficient_quota",
    ),
    "gemini, prepaid": _google(429, "Your prepayment credits are depleted. Please go to AI Studio."),
    "gemini, for the day": google_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
    "gemini, no free tier": google_quota(limit=0),
    "anthropic": _openai(400, "Your credit balance is too low to access the Anthropic API."),
    "openrouter": _openai(402, "Insufficient credits.", 402),
}
WRONG_KEY = {
    "openai": _openai(401, "Incorrect API key provided.", "invalid_api_key"),
    "gemini": _google(400, "Please pass a valid API key"),
}


def openai(request):
    """A reasoning model."""
    if "top_k" in request:
        return _openai(400, "Unknown parameter: 'top_k'. Did you mean 'top_p'?", "unknown_parameter", "top_k")
    for name in request.keys() & {"max_tokens", "presence_penalty", "top_p"}:
        instead = " Use 'max_completion_tokens' instead." * (name == "max_tokens")
        message = f"Unsupported parameter: '{name}' is not supported with this model.{instead}"
        return _openai(400, message, "unsupported_parameter", name)
    if (temperature := request.get("temperature", 1)) != 1:
        message = f"Unsupported value: 'temperature' does not support {temperature} with this model."
        return _openai(400, message, "unsupported_value", "temperature")
    if request.get("logprobs"):
        return _openai(403, "You are not allowed to request logprobs from this model")
    if request["max_completion_tokens"] <= THINKING:
        return _openai(
            400,
            "Could not finish the message because max_tokens or model output limit was reached. "
            "Please try again with higher max_tokens.",
        )
    spent = {"completion_tokens": THINKING + 10, "completion_tokens_details": {"reasoning_tokens": THINKING}}
    return like_vllm(request, logprobs=False, **spent)


def gemini(request):
    """Its thinking counts against the limit, and shows only in the total."""
    if unknown := sorted(request.keys() & {"top_k", "seed"}):
        lines = (
            f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.' for name in unknown
        )
        return _google(400, "\n".join(lines))
    if request.get("n", 1) > 1:
        return _google(400, "Multiple candidates is not enabled for this model")
    for name, feature in (("presence_penalty", "Penalty"), ("logprobs", "Logprobs")):
        if name in request:
            return _google(400, f"{feature} is not enabled for models/{request['model']}")
    if request["max_tokens"] < 2 * THINKING:
        spent = {"completion_tokens": 3, "total_tokens": 400 + request["max_tokens"]}
        return completion(choice('{"name": "ba', "length", False), **spent)
    return like_vllm(request, logprobs=False, total_tokens=410 + THINKING)


def anthropic(request):
    """It ignores `logprobs` and `response_format`. Of `n` only the rule is published, not the wording."""
    if request.get("n", 1) != 1:
        return _openai(400, "n: Input should be 1", "invalid_request_error")
    if request.keys() >= {"temperature", "top_p"}:
        message = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
        return _openai(400, message, "invalid_request_error")
    return like_vllm({name: request[name] for name in request.keys() - {"response_format"}}, logprobs=False)


def ollama(request):
    return like_vllm(request | {"n": 1}, logprobs=False)


def openrouter(request):
    """In front of an OpenAI model, whose error it passes on as text."""
    if (limit := request["max_tokens"]) < 16:
        raw = (
            '{\n  "error": {\n    "message": "Invalid \'max_output_tokens\': integer below minimum value. '
            f'Expected a value >= 16, but got {limit} instead.",\n    "param": "max_output_tokens"\n  }}\n}}'
        )
        return (
            400,
            {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}},
            {},
        )
    return like_vllm(request | {"n": 1}, logprobs=False, cost=0.001)


_BUSY = {
    openai: _openai(
        429,
        "Rate limit reached on tokens per min (TPM). Please try again in 50ms. You can increase your rate "
        "limit by adding a payment method to your account at https://platform.openai.com/account/billing.",
        "rate_limit_exceeded",
    ),
    gemini: google_quota(),
    anthropic: _openai(529, "Overloaded", "overloaded_error"),
    ollama: _openai(503, "server busy, please try again.  maximum pending requests exceeded"),
    openrouter: (200, {"error": {"code": 502, "message": "Provider returned error"}}, {}),
}
PROVIDERS = {provider.__name__: provider for provider in _BUSY}


def at_times_busy(provider):
    """Its first request, and every tenth after that, meets its usual passing fault."""
    turns = count()
    return lambda request: provider(request) if next(turns) % 10 else _BUSY[provider]
