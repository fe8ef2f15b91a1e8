"""Keeps other sites that are open in the browser from reading the page or posting to it."""

import re

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

MAX_BYTES = 64 * 1024
# Any port, as an SSH tunnel may use another. A site's own name that resolves to loopback is refused.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = _refusal(request) or await call_next(request)
    response.headers.update(_HEADERS)
    return response


def error(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _refusal(request: Request) -> Response | None:
    headers, host = request.headers, request.headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return error("The page answers only as 127.0.0.1 or localhost.", 403)
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    is_own &= headers.get("origin", f"http://{host}") == f"http://{host}"
    # A link may lead to the page itself, which holds nothing of the lake.
    if not is_own and (request.method, request.url.path) != ("GET", "/"):
        return error("Requests from other sites are refused.", 403)
    if request.method == "POST":
        # A form can't send JSON, and another site's script must first ask leave, which is never given.
        if headers.get("content-type", "").partition(";")[0] != "application/json":
            return error("Send JSON.", 415)
        if not 0 <= int(headers.get("content-length", -1)) <= MAX_BYTES:
            return error(f"A request must state its length, and hold at most {MAX_BYTES:,} bytes.", 413)
    return None
