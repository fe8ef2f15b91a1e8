"""The places that a remote object's files lie in. Paths are POSIX, and relative to the place."""

import hashlib
import os
import posixpath
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, urljoin

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.storage import Listing, listings
from trimarf_assets.sources.web import DEAD_LINK, Unreachable, Web, save

_LFS_POINTER = b"version https://git-lfs"
_GIT_SECONDS = 600
_GIT_THROTTLED = re.compile(rb"(error:|HTTP) 429")
_NOTHING_TO_READ = ("InvalidRange", "NoSuchKey", "AccessDenied", "InvalidObjectState")
_NO_KEY = "The bucket no longer has this key."


class Remote(Protocol):
    def download(self, path: str, to: Path, sha256: str | None, most_bytes: float) -> str | None:
        """Returns the file's validator, if it has one."""
        ...

    def listing(self, folder: str) -> Listing | None:
        """None where the place can't be listed."""
        ...


@dataclass(frozen=True)
class Address:
    """A file at a URL. Its side files may lie beside it or below."""

    web: Web
    url: str
    main: str

    def download(self, path: str, to: Path, sha256: str | None, most_bytes: float) -> str | None:
        return self.web.download(self._address(path), to, sha256, most_bytes)

    def validator(self, path: str) -> str | None:
        return self.web.validator(self._address(path))

    def listing(self, folder: str) -> None:
        return None

    def _address(self, path: str) -> str:
        beside = f"./{quote(posixpath.relpath(path, posixpath.dirname(self.main) or '.'))}"
        return self.url if path == self.main else urljoin(self.url, beside)


@dataclass(frozen=True)
class GitHub:
    """One commit of a repository. Git only lists it; files come singly, so a large one costs little."""

    web: Web
    repository: str
    commit: str

    def download(self, path: str, to: Path, sha256: str | None, most_bytes: float) -> None:
        file = f"{self.repository}/{self.commit}/{quote(path)}"
        self.web.download(f"https://raw.githubusercontent.com/{file}", to, None, most_bytes)
        with to.open("rb") as saved:
            start, found = saved.read(1024), sha256_of(to)
        if start.startswith(_LFS_POINTER):
            stated = start.partition(b"oid sha256:")[2][:64].decode("ascii", "replace")
            self.web.download(f"https://media.githubusercontent.com/media/{file}", to, stated, most_bytes)
            found = found if found == sha256 else stated  # the index may have hashed either
        if sha256 and found != sha256:
            self.web.download(f"https://raw.githubusercontent.com/{file}", to, sha256, most_bytes)

    def listing(self, folder: str) -> Listing:
        return _tree(self).get(folder, Listing())


@lru_cache(maxsize=32)
def _tree(repository: GitHub) -> dict[str, Listing]:
    references = f"https://github.com/{repository.repository}.git/info/refs?service=git-upload-pack"
    return repository.web.persistently(references, partial(_listed, repository, references))


def _listed(repository: GitHub, references: str) -> dict[str, Listing]:
    # Followed here, where a redirect's host is checked: git would follow one anywhere.
    url = repository.web.final_address(references).partition("/info/refs")[0]
    header = repository.web.authorization(url)
    with tempfile.TemporaryDirectory(prefix="trimarf-") as scratch:
        _git(scratch, references, "init", "--bare")
        fetch = ("fetch", "--depth=1", "--filter=blob:none", "--no-tags", url, repository.commit)
        _git(scratch, references, *fetch, variables=_sending(header, url) if header else {})
        paths = _git(scratch, references, "ls-tree", "-r", "-z", "--name-only", "FETCH_HEAD").split("\0")
    return listings(filter(is_safe, paths))


def _sending(header: str, url: str) -> dict[str, str]:
    """Git's setting for that address alone, as variables: other users can read a command line."""
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": f"http.{url}.extraHeader",
        f"GIT_CONFIG_VALUE_{count}": f"Authorization: {header}",
    }


def _git(folder: str, url: str, *arguments: str, variables: dict[str, str] | None = None) -> str:
    options = ("-c", "credential.helper=", "-c", "core.askPass=", "-c", "http.followRedirects=false")
    environment = {name: value for name, value in os.environ.items() if "ASKPASS" not in name}
    try:
        done = subprocess.run(
            ["git", f"--git-dir={folder}", *options, *arguments],
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"} | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except FileNotFoundError:
        raise TrimarfError("Finding the textures of objects on GitHub needs git. Install it.") from None
    except subprocess.TimeoutExpired:
        raise Unreachable(url, "listing a repository took too long") from None
    if b"not our ref" in done.stderr or b"remote ref" in done.stderr:
        raise BadObject(DEAD_LINK, "The repository no longer has this commit.")
    if done.returncode:
        raise Unreachable(
            url, f"git {arguments[0]} failed", throttled=bool(_GIT_THROTTLED.search(done.stderr))
        )
    return done.stdout.decode("utf-8", "replace")


@dataclass(frozen=True)
class S3Prefix:
    bucket: str
    prefix: str
    """Empty, or ending in a slash."""
    etags: Mapping[str, str] | None = field(default=None, compare=False)
    """By path, where the whole prefix has just been listed."""
    _listings: dict[str, Listing] = field(default_factory=dict, compare=False)

    @staticmethod
    def of(uri: str, path: str, etags: Mapping[str, str] | None = None) -> "S3Prefix":
        """The one in which the object at `uri` has that path."""
        bucket, _, prefix = uri.removeprefix("s3://").removesuffix(path).partition("/")
        return S3Prefix(bucket, prefix, etags)

    def download(self, path: str, to: Path, sha256: str | None, most_bytes: float) -> str:
        to.parent.mkdir(parents=True, exist_ok=True)
        with self._asking():
            found = s3_client().get_object(Bucket=self.bucket, Key=self.prefix + path)
            with closing(found["Body"]) as body:
                save(body.iter_chunks(1 << 20), found["ContentLength"], to, sha256, most_bytes)
        return found["ETag"]

    def validator(self, path: str) -> str:
        if self.etags is None:
            with self._asking():
                return s3_client().head_object(Bucket=self.bucket, Key=self.prefix + path)["ETag"]
        if path not in self.etags:
            raise BadObject(DEAD_LINK, _NO_KEY)
        return self.etags[path]

    @contextmanager
    def _asking(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in ("NoSuchKey", "404"):
                raise BadObject(DEAD_LINK, _NO_KEY) from None
            raise Unreachable(f"s3://{self.bucket}", str(error)) from None

    def read(self, path: str, start: int, count: int) -> bytes:
        """At most `count` bytes from `start`. None past the end, or of a key that is gone or forbidden."""
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            span = f"bytes={start}-{start + max(count, 1) - 1}"
            found = s3_client().get_object(Bucket=self.bucket, Key=self.prefix + path, Range=span)
            with closing(found["Body"]) as body:
                return body.read(count)
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in _NOTHING_TO_READ:
                return b""
            raise Unreachable(f"s3://{self.bucket}", str(error)) from None

    def listing(self, folder: str) -> Listing:
        if folder not in self._listings:
            start = self.prefix + (f"{folder}/" if folder else "")
            pages = s3_pages(self.bucket, start, Delimiter="/")
            files = [item["Key"] for page in pages for item in page.get("Contents", ())]
            folders = [item["Prefix"][:-1] for page in pages for item in page.get("CommonPrefixes", ())]
            self._listings[folder] = Listing(
                *(filter(is_safe, (key.removeprefix(start) for key in keys)) for keys in (files, folders))
            )
        return self._listings[folder]


@cache
def s3_client() -> Any:
    from dagster_aws.s3 import S3Resource

    # boto3 ignores AWS_REGION. It follows a bucket to another region by itself.
    return S3Resource(region_name=os.environ.get("AWS_REGION") or None).get_client()


def s3_pages(bucket: str, prefix: str, **options: str) -> list[dict[str, Any]]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return list(
            s3_client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **options)
        )
    except (BotoCoreError, ClientError) as error:
        raise Unreachable(f"s3://{bucket}", str(error)) from None


def sha256_of(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def host_of(uri: str) -> str:
    return uri.split("/")[2]


def is_safe(path: str) -> bool:
    """Whether a path from elsewhere stays inside the folder that it is joined to, on any system."""
    steps = path.replace("\\", "/").split("/")
    is_storable = "\0" not in path and len(path) < 1024 and all(len(step.encode()) <= 255 for step in steps)
    return is_storable and not {"", ".", ".."} & set(steps) and not (os.name == "nt" and ":" in path)
