"""Downloading one address: limited in time and size, checked, retried, and kept to its own hosts."""

import hashlib
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import urljoin, urlsplit

import httpx2 as httpx
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from trimarf_assets.errors import BadObject
from trimarf_assets.notices import say_once
from trimarf_assets.retry_after import retry_after, until_renewed
from trimarf_assets.settings import Downloads
from trimarf_assets.sources import tokens
from trimarf_assets.sources.throttles import Throttles

T = TypeVar("T")

DEAD_LINK, CORRUPT = "dead_link", "corrupt_download"
LONGEST_WAIT = 300
STRIKES = 6
"""Objects out of reach in a row, after which their host is asked for no more."""
_REDIRECTS = 5
# A redirect may stay on its host, or move within one of these families.
_FAMILIES = (("huggingface.co", "hf.co"), ("github.com", "githubusercontent.com"), ("si.edu",))


class Unreachable(Exception):
    """No verdict on the file: its host is down, throttling or too slow."""

    def __init__(self, url: str, why: str, wait: float | None = None, throttled: bool = False) -> None:
        super().__init__(f"{urlsplit(url).netloc}: {why}")
        self.url, self.wait, self.throttled = url, wait, throttled


class Denied(Unreachable):
    """As by HTTP 401 or 403. Either the file is private, or the host lets nobody in just now."""


class TokenRefused(Unreachable):
    """The host has refused the user's token, and the file may be one that only a token opens."""


def mirrored(url: str) -> str:
    """With TRIMARF_MIRROR set, `https://host/path` is asked for at `MIRROR/host/path`."""
    mirror = os.environ.get("TRIMARF_MIRROR", "").rstrip("/")
    return f"{mirror}/{url.partition('://')[2]}" if mirror and not url.startswith(f"{mirror}/") else url


def save(blocks: Iterable[bytes], stated_bytes: int, to: Path, sha256: str | None, most_bytes: float) -> None:
    """Write a download. Raises BadObject if it is too large, or is not the file that its source describes."""
    digest, size = hashlib.sha256(), 0
    with to.open("wb") as file:
        for block in blocks:
            size += file.write(block)
            if max(size, stated_bytes) > most_bytes:
                raise BadObject(
                    "limit", f"The download is over {most_bytes / 2**20:,.0f} MB (limits.file_mb)."
                )
            digest.update(block)
    if sha256 and digest.hexdigest() != sha256:
        raise BadObject(CORRUPT, "The download does not have the sha256 that its source gives.")


class Web:
    def __init__(self, settings: Downloads, stop: threading.Event | None = None) -> None:
        """Setting `stop` ends any wait for a throttle."""
        self._settings = settings
        self._throttles = Throttles(settings.patience, stop or threading.Event())
        self._good: dict[str, str] = {}
        self._refusing: set[str] = set()
        """The hosts that have refused the user's token."""

    def download(
        self,
        url: str,
        to: Path,
        sha256: str | None = None,
        most_bytes: float = float("inf"),
        is_index: bool = False,
    ) -> str | None:
        """Leaves the whole file or none, and returns its `validator`.

        Raises BadObject for a fault of the link, and else Unreachable.
        """
        to.parent.mkdir(parents=True, exist_ok=True)
        draft = to.with_name(f".{uuid.uuid4().hex}.part")
        try:
            validator = self.persistently(url, partial(self._download, url, draft, sha256, most_bytes))
            draft.replace(to)
        finally:
            draft.unlink(missing_ok=True)
        if not is_index:
            self._good[urlsplit(url).netloc] = url
        return validator

    def persistently(self, url: str, attempt: Callable[[], T]) -> T:
        """Something that asks the address's host. Errors are tried again, and a throttle is waited out."""
        return Retrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._settings.attempts),
            wait=_wait,
            reraise=True,
        )(self._unthrottled, url, attempt)

    def authorization(self, address: str) -> str | None:
        """The header with the user's token for this address, unless its host has refused that."""
        return None if self._refuses_token(address) else tokens.authorization(address)

    def validator(self, url: str) -> str | None:
        """What changes when the file does, if its host says. Not by HEAD, which a signed address refuses."""
        with self._open(url) as response:
            return _validator(response)

    def final_address(self, url: str) -> str:
        with self._open(url) as response:
            return str(response.url)

    def is_up(self, url: str) -> bool:
        """Whether an object that came from the same host still does. If so, the fault is this link's."""
        return (good := self._good.get(urlsplit(url).netloc)) is not None and self.serves(good)

    def serves(self, url: str) -> bool:
        try:
            return bool(self.final_address(url))
        except (Unreachable, BadObject):
            return False

    def _unthrottled(self, url: str, attempt: Callable[[], T]) -> T:
        host = urlsplit(url).netloc
        while self._throttles.wait(host):
            try:
                done = attempt()
            except Unreachable as fault:
                if not fault.throttled:
                    raise
                self._throttles.refused(host, fault.wait)
            else:
                self._throttles.served(host)
                return done
        why = f"throttled for over {self._settings.patience:g} s (downloads.patience)"
        raise Unreachable(url, why, throttled=True)

    def _download(self, url: str, to: Path, sha256: str | None, most_bytes: float) -> str | None:
        seconds = self._settings.seconds
        deadline = time.monotonic() + seconds

        def in_time(response: httpx.Response) -> Iterator[bytes]:
            for block in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise Unreachable(url, f"a download took over {seconds:g} s (downloads.seconds)")
                yield block

        with self._open(url) as response:
            stated = response.headers.get("content-length", "")
            save(in_time(response), int(stated) if stated.isdigit() else 0, to, sha256, most_bytes)
            return _validator(response)

    @contextmanager
    def _open(self, url: str) -> Iterator[httpx.Response]:
        try:
            with self._follow(url) as response:
                yield response
        except httpx.RequestError as error:
            raise Unreachable(url, type(error).__name__) from None

    @contextmanager
    def _follow(self, url: str) -> Iterator[httpx.Response]:
        first = address = mirrored(url)
        for _ in range(_REDIRECTS + 1):
            response = self._get(address)
            try:
                if seconds := until_renewed(response.headers):
                    self._throttles.pause(urlsplit(url).netloc, seconds)
                if not response.has_redirect_location:
                    _check_status(url, response, self._refuses_token(address))
                    yield response
                    return
            finally:
                response.close()
            address = urljoin(address, response.headers["location"])
            if not _may_follow(first, address):
                raise BadObject(
                    DEAD_LINK, f"The link redirects to another host, {urlsplit(address).hostname}."
                )
        raise BadObject(DEAD_LINK, "The link redirects in circles.")

    def _get(self, address: str) -> httpx.Response:
        try:
            request = self._client.build_request("GET", address)
        except httpx.InvalidURL:  # its message may quote a part of the address
            raise BadObject("bad_id", "The address is not valid.") from None
        if header := self.authorization(address):
            request.headers["authorization"] = header
            response = self._client.send(request, stream=True)
            if not self._is_about_the_token(address, response):
                return response
            response.close()
            del request.headers["authorization"]
            self._refusing.add(host := urlsplit(address).netloc)
            say_once(f"{host} refused your token, so downloads go on without it.")
        return self._client.send(request, stream=True)

    def _is_about_the_token(self, address: str, response: httpx.Response) -> bool:
        """To a lapsed token, GitHub's file hosts say that no file is there. Its git host says 401."""
        if response.status_code != 404 or not (repository := tokens.repository_of(address)):
            return response.status_code == 401
        response.close()
        with closing(self._get(repository)) as answer, suppress(BadObject, Denied):
            if not answer.is_redirect:
                _check_status(repository, answer)  # an outage there leaves the question open
        return self._refuses_token(repository)

    def _refuses_token(self, address: str) -> bool:
        return urlsplit(address).netloc in self._refusing

    @cached_property
    def _client(self) -> httpx.Client:
        timeout = min(60, self._settings.seconds)
        return httpx.Client(timeout=timeout, limits=httpx.Limits(max_connections=None))


def _check_status(url: str, response: httpx.Response, lacks_token: bool = False) -> None:
    status, wait = response.status_code, retry_after(response.headers)
    throttled = status == 429 or (status == 403 and wait is not None)
    if throttled or status in (407, 408) or status >= 500:
        raise Unreachable(url, f"HTTP {status}", wait, throttled)
    if lacks_token and status in (401, 403, 404):
        raise TokenRefused(url, f"it refused your token, and says HTTP {status} without. Renew or unset it")
    # S3 and Google's storage answer 400 to a signed address whose key has lapsed.
    if status in (401, 403) or (status == 400 and urlsplit(url).query):
        raise Denied(url, f"HTTP {status}")
    if status != 200:
        raise BadObject(DEAD_LINK, f"{urlsplit(url).hostname} answers HTTP {status} for this file.")


def _validator(response: httpx.Response) -> str | None:
    headers = response.headers
    if stamp := headers.get("etag") or headers.get("last-modified"):
        return f"{stamp} {headers.get('content-length', '')}"
    return None


def _may_follow(first: str, target: str) -> bool:
    start, end = urlsplit(first), urlsplit(target)
    if end.scheme not in (start.scheme, "https") or "@" in end.netloc:
        return False
    if end.netloc.removeprefix("www.") == start.netloc.removeprefix("www."):
        return True
    hosts = (f".{start.netloc}", f".{end.netloc}")
    return any(
        all(host.endswith(tuple(f".{name}" for name in family)) for host in hosts) for family in _FAMILIES
    )


def _may_pass(error: BaseException) -> bool:
    if type(error) is Unreachable:
        return not error.throttled  # that has been waited for already
    return isinstance(error, BadObject) and error.kind == CORRUPT


def _wait(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return min(asked or wait_exponential(multiplier=0.5)(state), LONGEST_WAIT)
