"""The review page's server."""

import asyncio
import inspect
import logging
import os
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.faults import FAULTS, one_line
from trimarf_assets.lake.store import Lake
from trimarf_assets.review.decisions import complaint
from trimarf_assets.review.desk import Desk
from trimarf_assets.review.guard import Guard, error

_LAST_SECONDS = 3
"""On Ctrl-C, time for a decision to be answered. A question may hang for minutes."""
_THREADS = ThreadPoolExecutor(40)
"""Not Starlette's, whose requests can't be cut short."""


def application(desk: Desk, token: str) -> Starlette:
    methods = inspect.getmembers(Desk, inspect.isfunction)
    routes = [_route(getattr(desk, name)) for name, _ in methods if not name.startswith("_")]
    page = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    guard = Middleware(BaseHTTPMiddleware, dispatch=Guard(token))
    return Starlette(routes=[*routes, page], middleware=[guard])


def serve(lake: Lake, reviewer: str, against: str | None, port: int, ready: Callable[[str], None]) -> None:
    desk, token = Desk(lake, reviewer, against), secrets.token_hex(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as fault:
        raise TrimarfError(f"Can't listen on port {port} ({fault.strerror}). Give another --port.") from None
    with listener, desk, suppress(KeyboardInterrupt):
        ready(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        config = uvicorn.Config(
            application(desk, token),
            log_level="warning",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_LAST_SECONDS,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
        uvicorn.Server(config).run([listener])
    if desk.is_asking:
        os._exit(0)  # Python would wait for the question's thread, and an endpoint can hang for minutes


def _is_a_fault(entry: logging.LogRecord) -> bool:
    """A request that Ctrl-C cut short is none."""
    return not (entry.exc_info and isinstance(entry.exc_info[1], asyncio.CancelledError))


def _route(answer: Callable[[Any], Any]) -> Route:
    """The request's JSON is checked against the type of the method's one parameter."""
    [asked] = inspect.signature(answer).parameters.values()

    async def endpoint(request: Request) -> Response:
        try:
            given = asked.annotation.model_validate_json(await request.body())
            result = await asyncio.wrap_future(_THREADS.submit(answer, given))
        except ClientDisconnect:  # the page has moved on
            return Response(status_code=400)
        except ValidationError as fault:
            return error(complaint(fault), 422)
        except FAULTS as fault:
            return error(one_line(fault), 400 if isinstance(fault, TrimarfError) else 503)
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")

    return Route(f"/api/{answer.__name__}", endpoint, methods=["POST"])
