"""An OpenAI-compatible server on loopback, which can behave as each of the real ones does."""

import base64
import email
import json
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.fakes import describe
from trimarf_assets.models.vlm import Chat


def error(status, message, **headers):
    return status, {"error": {"message": message, "code": status}}, headers


def choice(text, finish="stop", logprobs=True, **message):
    tokens = [{"token": f"{word} ", "logprob": -0.25} for word in (text or "").split()]
    return {
        "message": {"role": "assistant", "content": text, **message},
        "finish_reason": finish,
        "logprobs": {"content": tokens} if logprobs else None,
    }


def completion(*choices, **usage):
    return 200, {"choices": choices, "usage": {"prompt_tokens": 400, "completion_tokens": 10, **usage}}, {}


def like_vllm(request, logprobs=True, **usage):
    """Answers as the fake VLM does. Sample i is drawn with seed + i."""
    first = request["messages"][0]["content"]
    parts = [{"text": first}] if isinstance(first, str) else first
    images = tuple(base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts[:-1])
    limit = request.get("max_tokens") or request["max_completion_tokens"]
    limit, schema = 8 if limit < 24 else limit, "{}" if "response_format" in request else None
    chat = Chat(images, (parts[-1]["text"],), request.get("seed", 0), max_tokens=limit, schema=schema)
    choices = [choice(describe(chat, sample), logprobs=logprobs) for sample in range(request.get("n", 1))]
    return completion(*choices, **usage)


def unreliable(answer=like_vllm, throttled=0.1, broken=0.05):
    dice = random.Random(0)

    def behave(request):
        roll = dice.random()
        if roll < throttled:
            return error(429, "Rate limit reached", **{"Retry-After": "1"})
        return error(500, "Internal error") if roll < throttled + broken else answer(request)

    return behave


def _parsed(kind, body):
    """A form's fields are bytes."""
    if not kind.startswith("multipart/"):
        return json.loads(body)
    fields = email.message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body).get_payload()
    return {f.get_param("name", header="Content-Disposition"): f.get_payload(decode=True) for f in fields}


@dataclass
class Seen:
    request: dict
    headers: dict
    started: float
    ended: float | None = None
    status: int | None = None


@dataclass
class Server:
    behave: Callable = like_vllm
    latency: float = 0.0
    """Of every reply but a 429."""
    seen: list[Seen] = field(default_factory=list)
    most_at_once: int = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def answered(self):
        return [seen for seen in self.seen if seen.status == 200]

    def __enter__(self):
        server, lock = self, threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = _parsed(
                    self.headers["Content-Type"], self.rfile.read(int(self.headers["Content-Length"]))
                )
                seen = Seen(request, {k.lower(): v for k, v in self.headers.items()}, time.monotonic())
                with lock:
                    server.seen.append(seen)
                    server.most_at_once = max(server.most_at_once, sum(not s.ended for s in server.seen))
                status, body, headers = server.behave(request)
                time.sleep(0 if status == 429 else max(0, seen.started + server.latency - time.monotonic()))
                seen.status, seen.ended = status, time.monotonic()
                self._send(status, body, headers)

            def _send(self, status, body, headers):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *message):
                pass

        class Http(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request, address):
                """A killed client breaks the pipe."""

        self._http = Http(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._http.shutdown()
        self._http.server_close()
