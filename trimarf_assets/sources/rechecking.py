"""Whether the files that were downloaded for an object are still what its host serves."""

import posixpath
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from trimarf_assets.digest import digest
from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.formats import check_start
from trimarf_assets.settings import Settings
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.remotes import Address, S3Prefix, host_of, sha256_of
from trimarf_assets.sources.web import STRIKES, Denied, Unreachable, Web


class Recheck:
    """Only other bytes make a change. A new validator is a reason to read them; an error says nothing."""

    def __init__(self, settings: Settings, etags: Mapping[str, Mapping[str, str]], glance: bool) -> None:
        """`etags` has those of each S3 prefix that was listed, by source. A `glance` reads no file."""
        self._glance = glance
        self._settings, self._etags = settings, etags
        self._web = Web(settings.downloads.model_copy(update={"patience": 0}))  # the next refresh asks again
        self._strikes: Counter[str] = Counter()
        self.unreachable: dict[str, Unreachable] = {}
        """By host."""
        self.confirmed: list[Row] = []
        """Rows of `downloads` whose files are as they were, but have new validators."""

    def run(self, objects: Sequence[Row], downloads: Mapping[str, Row]) -> None:
        """Gives each of the listed objects whose files have changed a new `content_hash`."""
        with ThreadPoolExecutor(self._settings.downloads.concurrency) as pool:
            list(pool.map(lambda row: self._check(row, downloads[row["object_id"]]), objects))

    def _check(self, row: Row, download: Row) -> None:
        if self._strikes[host := host_of(row["uri"])] >= STRIKES:
            return
        try:
            sha256s, validators = self._now(row, download)
        except Unreachable as fault:
            self._strikes[host] += 1
            self.unreachable[host] = fault
            return
        self._strikes[host] = 0
        if sha256s != download["sha256s"]:
            row["content_hash"] = digest([row["path"].rpartition(".")[2].lower(), sha256s])
        elif validators != download["validators"]:
            self.confirmed.append(download | {"validators": validators})

    def _now(self, row: Row, download: Row) -> tuple[list[str | None], list[str | None]]:
        etags = self._etags.get(row["source"])
        remote: Address | S3Prefix = (
            S3Prefix.of(row["uri"], row["path"], etags)
            if row["uri"].startswith("s3://")
            else Address(self._web, row["address"], row["path"])
        )
        sha256s, validators = list(download["sha256s"]), list(download["validators"])
        for number, path in enumerate(_paths_now(row["path"], download["paths"])):
            if number == 0 and (row.get("sha256") or etags is not None):
                continue  # the listing has told
            with suppress(BadObject, *([Denied] if number else [])):
                validator = remote.validator(path)
                if validator is None or validator != validators[number]:
                    now = ("unread", None) if self._glance else self._read(remote, path)
                    sha256s[number], validators[number] = now
        return sha256s, validators

    def _read(self, remote: Address | S3Prefix, path: str) -> tuple[str, str | None]:
        with tempfile.TemporaryDirectory(prefix="trimarf-") as scratch:
            file = Path(scratch, "file")
            validator = remote.download(path, file, None, self._settings.limits.file_mb * 2**20)
            with file.open("rb") as start:
                check_start(path, start.read(256))  # a maintenance page is no new version
            return sha256_of(file), validator


def _paths_now(main: str, recorded: Sequence[str]) -> list[str]:
    """The recorded paths as they are now that the main file, which may have moved, is at `main`."""
    before, now = (posixpath.dirname(path) or "." for path in (recorded[0], main))
    moved = (posixpath.join(now, posixpath.relpath(path, before)) for path in recorded[1:])
    return [main, *map(posixpath.normpath, moved)]
