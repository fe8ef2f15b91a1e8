"""The VLM stage against llama.cpp's server, which is sent the requests that the stage made."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx2
import joblib
import tenacity

from benchmarks.bench import Bench, Figure, apart
from benchmarks.model_stages import MESH, Stages
from trimarf_assets.models.endpoint import request_for
from trimarf_assets.models.vlm import Chat, Reply


def against_llama(bench: Bench) -> Iterator[Figure]:
    if not bench.llama:
        print("Skipped: it needs --llama.", file=sys.stderr)
        return
    count = bench.sizes.llama
    ours, asked = apart(_our_stage, bench.prepared(count, "default", *MESH), count)
    yield "VLM stage", ours, "s an object"
    yield (
        "VLM stage: tokens written",
        sum(reply.usage.output_tokens for _, reply in asked) / count,
        "an object",
    )
    # A picture's questions go one after the other, so that the server's prompt cache holds it.
    chats = sorted((chat for chat, _ in asked), key=lambda chat: chat.images)
    best = float("inf")
    for slots in (1, max(chat.samples for chat in chats)):
        with _server(*bench.llama, slots) as client:
            started = time.perf_counter()
            tokens = sum(_ask(client, chat, slots) for chat in chats)
            theirs = (time.perf_counter() - started) / count
        yield f"llama.cpp, {slots} slots", theirs, "s an object"
        yield f"llama.cpp, {slots} slots: tokens written", tokens / count, "an object"
        best = min(best, theirs)
    yield "llama.cpp at its best / VLM stage", best / ours, "x"


def _our_stage(lake: Path, count: int) -> tuple[float, Sequence[tuple[Chat, Reply]]]:
    models = Stages(lake, count)
    models.seconds("view_embeddings")
    return models.seconds("candidate_captions"), models.asked


@contextmanager
def _server(program: Path, model: Path, mmproj: Path, slots: int) -> Iterator[httpx2.Client]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "--host": "127.0.0.1",
        "--port": port,
        "-t": joblib.cpu_count(),
        "-np": slots,
        "-c": 512 * slots,
    }
    command = [program, "-m", model, "--mmproj", mmproj, *(part for pair in options.items() for part in pair)]
    with (
        subprocess.Popen(
            list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        try:
            patiently = tenacity.Retrying(stop=tenacity.stop_after_delay(120), wait=tenacity.wait_fixed(0.5))
            patiently(lambda: client.get("/health").raise_for_status())
            yield client
        finally:
            server.terminate()


def _ask(client: httpx2.Client, chat: Chat, slots: int) -> int:
    """Returns the tokens written. The server is spared the log-probabilities, which the stage does give."""
    request = request_for("default", replace(chat, opening="")) | {"logprobs": False, "n": slots}
    request["messages"].append({"role": "assistant", "content": chat.opening})  # it goes on from there
    replies = [
        client.post("/v1/chat/completions", json=request | {"seed": chat.seed + drawn})
        .raise_for_status()
        .json()
        for drawn in range(0, chat.samples, slots)
    ]
    return sum(reply["usage"]["completion_tokens"] for reply in replies)
