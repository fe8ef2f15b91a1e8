"""One set of S3 credentials for Delta, Arrow and DuckDB: those that dagster-aws finds, through boto3."""

import os
import threading
from functools import cache, lru_cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import BotoCoreError, ClientError
from fsspec.implementations.arrow import ArrowFile, ArrowFSWrapper
from pyarrow.fs import S3FileSystem

from trimarf_assets.errors import TrimarfError

_MAKING_A_CLIENT = threading.Lock()
"""A boto3 session is not safe between threads."""


def delta_options(bucket: str) -> dict[str, str]:
    keys, (region, endpoint) = _credentials(), _address(bucket)
    options = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        "AWS_SESSION_TOKEN": keys.token,
        "AWS_REGION": region,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ALLOW_HTTP": "true" if endpoint and endpoint.startswith("http:") else None,
    }
    return {name: value for name, value in options.items() if value}


def filesystem(bucket: str) -> S3FileSystem:
    return _filesystem(_credentials(), *_address(bucket))


class ForDuckDB(ArrowFSWrapper):
    """DuckDB's own S3 reader is an extension that it would have to download."""

    protocol = "s3"

    def __init__(self, bucket: str) -> None:
        super(ArrowFSWrapper, self).__init__()
        self._bucket = bucket

    @property
    def fs(self) -> S3FileSystem:
        """Looked up at each use, as a role's credentials can expire in the middle of a stage."""
        return filesystem(self._bucket)

    def glob(self, path: str, **options: Any) -> list[str]:
        """Delta names each file, so there is nothing to list."""
        return [path]

    def _open(self, path: str, mode: str = "rb", *others: Any, **options: Any) -> ArrowFile:
        if mode == "rb":
            return _SharedFile(self, self.fs.open_input_file(path), path, mode)
        return super()._open(path, mode, *others, **options)


class _SharedFile(ArrowFile):
    """DuckDB's threads share a file, and each seeks and then reads. So each must keep its own place."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._position = 0
        self._sought: dict[int, int] = {}

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (self.size if whence == os.SEEK_END else self._position if whence else 0)
        self._position = self._sought[threading.get_ident()] = position
        return position

    def read(self, size: int = -1) -> bytes:
        start = self._sought.pop(threading.get_ident(), None)
        if start is None:  # the file is being read from end to end
            start = self._position
            self._sought.clear()
        data = (
            self.stream.read_at(self.size - start if size < 0 else size, start) if start < self.size else b""
        )
        self._position = start + len(data)
        return data


@cache
def _session() -> boto3.Session:
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None)  # which boto3 alone ignores


def _credentials() -> ReadOnlyCredentials:
    try:
        if found := _session().get_credentials():
            return found.get_frozen_credentials()
    except BotoCoreError as error:
        raise TrimarfError(f"Can't get credentials for S3: {error}") from None
    raise TrimarfError("Found no credentials for S3. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret.")


@cache
def _address(bucket: str) -> tuple[str, str | None]:
    """The bucket's region, and the endpoint where it is not Amazon's.

    Delta and Arrow fail on a bucket in another region. boto3 follows it there, so it asks for them.
    """
    with _MAKING_A_CLIENT:
        client = _session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))
    try:
        reply = client.head_bucket(Bucket=bucket)["ResponseMetadata"]
    except ClientError as error:  # even a refusal names the region
        reply = error.response["ResponseMetadata"]
    except BotoCoreError as error:
        raise TrimarfError(f"Can't reach s3://{bucket}: {error}") from None
    was_right = reply["HTTPStatusCode"] == 200 and not reply["RetryAttempts"]
    stated = None if was_right else reply["HTTPHeaders"].get("x-amz-bucket-region")
    endpoint = client.meta.endpoint_url
    region = stated or _session().region_name or "us-east-1"
    return region, None if endpoint.endswith(".amazonaws.com") else endpoint


@lru_cache(maxsize=1)
def _filesystem(keys: ReadOnlyCredentials, region: str, endpoint: str | None) -> S3FileSystem:
    return S3FileSystem(
        access_key=keys.access_key,
        secret_key=keys.secret_key,
        session_token=keys.token,
        region=region,
        endpoint_override=endpoint,
    )
