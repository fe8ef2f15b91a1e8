"""Keeps out whoever lacks the printed address, and other sites that are open in the browser.

A browser sends its cookies to every port of a host, and so to other users' servers. So the cookie opens only
the page's own files, which hold nothing of the lake. The page's script sends the token itself in a header.
"""

import hashlib
import re
import secrets

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

MAX_BYTES = 4 * 2**20
# Any port, as an SSH tunnel may use another. A site's own name that resolves to loopback is refused.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_NO_TOKEN = "Open the whole address that `trimarf review` printed. Its token is new at each start."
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


class Guard:
    def __init__(self, token: str) -> None:
        self._token, self._cookie = token, hashlib.sha256(token.encode()).hexdigest()

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = _refusal(request) or await self._if_admitted(request, call_next)
        response.headers.update(_HEADERS)
        return response

    async def _if_admitted(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        cookie = f"trimarf-review-{request.headers['host'].rpartition(':')[2].strip(']')}"
        is_api = request.url.path.startswith("/api/")
        if _is(request.query_params.get("token"), self._token):
            response = await call_next(request)
            response.set_cookie(cookie, self._cookie, httponly=True, samesite="strict")
            return response
        if _is(request.headers.get("authorization"), f"token {self._token}") or (
            not is_api and _is(request.cookies.get(cookie), self._cookie)
        ):
            return await call_next(request)
        return error(_NO_TOKEN, 401) if is_api else PlainTextResponse(_NO_TOKEN, 401)


def _is(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())


def error(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _refusal(request: Request) -> Response | None:
    headers, host = request.headers, request.headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return error("The page answers only as 127.0.0.1 or localhost.", 403)
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    is_own &= headers.get("origin", f"http://{host}") == f"http://{host}"
    # A link may lead to the page itself.
    if not is_own and (request.method, request.url.path) != ("GET", "/"):
        return error("Requests from other sites are refused.", 403)
    if request.method == "POST":
        # A form can't send JSON, and another site's script must first ask leave, which is never given.
        if headers.get("content-type", "").partition(";")[0] != "application/json":
            return error("Send JSON.", 415)
        if not 0 <= int(headers.get("content-length", -1)) <= MAX_BYTES:
            return error(f"A request must state its length, and hold at most {MAX_BYTES:,} bytes.", 413)
    return None
