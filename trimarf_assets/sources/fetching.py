"""From a row of the catalog to files on this machine: in place, from the user's own copy, or downloaded."""

import posixpath
import re
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from trimarf_assets.errors import BadObject, Postponed
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.geometry.references import references
from trimarf_assets.geometry.storage import Listing, Store
from trimarf_assets.settings import Settings
from trimarf_assets.sources import cache, objaverse
from trimarf_assets.sources.folder import facts
from trimarf_assets.sources.remotes import Address, GitHub, Remote, S3Prefix, is_safe
from trimarf_assets.sources.web import DEAD_LINK, Unreachable, Web

Row = Mapping[str, Any]

MOST_SIDE_FILES = 1000
STRIKES = 6
"""Objects out of reach in a row, after which a step asks their host for no more."""


def is_remote(uri: str) -> bool:
    return re.match(r"(https?|s3)://", uri) is not None


class Fetcher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._web = Web(settings.downloads)
        self._prefixes: dict[str, S3Prefix] = {}
        self._outage: str | None = None
        self._strikes: Counter[str] = Counter()
        self.cache_overflowed = False

    @contextmanager
    def files(self, objects: Sequence[Row]) -> Iterator[dict[str, ModelFile | BadObject]]:
        """By object id. Objects that are out of reach for now are left out, and `finish` says why."""
        remote = [row for row in objects if is_remote(row["uri"])]
        found: dict[str, ModelFile | BadObject] = {}
        for row in objects:
            if not is_remote(row["uri"]):
                file = _in_place(row)
                if file.root.is_dir():
                    found[row["object_id"]] = file
                else:
                    self._outage = f"The source {file.root} is gone. If it moved, run on its new place."
        with cache.held(row["object_id"] for row in remote) as entries:
            with ThreadPoolExecutor(self._settings.downloads.concurrency) as pool:
                outcomes = list(pool.map(lambda row: self._fetch(row, entries[row["object_id"]]), remote))
            for row, outcome in zip(remote, outcomes, strict=True):
                if outcome is None:
                    continue
                if not isinstance(outcome, Unreachable):
                    found[row["object_id"]] = outcome
                elif not outcome.throttled and self._web.is_up(outcome.url):
                    found[row["object_id"]] = BadObject(
                        DEAD_LINK, f"This file alone keeps failing. {outcome}."
                    )
                else:
                    self._strikes[_host(row)] += 1
                    self._outage = f"Can't download just now, so some objects stay pending. {outcome}."
            yield found
        if remote:
            self.cache_overflowed |= cache.trim()

    def finish(self) -> None:
        if self._outage:
            raise Postponed(self._outage)

    def is_unchanged(self, row: Row) -> bool:
        """Since it was catalogued."""
        if is_remote(row["uri"]):
            return True
        return facts(_in_place(row), row, self._settings.limits)["content_hash"] == row["content_hash"]

    def _fetch(self, row: Row, entry: cache.Entry) -> ModelFile | BadObject | Unreachable | None:
        """None where its host has been given up on."""
        try:
            if not is_safe(row["path"]):
                raise BadObject("bad_id", "The object's path is not one that can be stored safely.")
            if not entry.holds(row["content_hash"]):
                if copy := self._own_copy(row):
                    return copy
                if self._strikes[_host(row)] >= STRIKES:
                    return None
                entry.clear()
                self._download(self._remote(row), row, entry.root)
                self._strikes[_host(row)] = 0
                entry.seal(row["content_hash"])
            return ModelFile(entry.root, row["path"])
        except (BadObject, Unreachable) as fault:
            entry.clear()
            return fault

    def _own_copy(self, row: Row) -> ModelFile | None:
        """Where the `objaverse` package would have put it. That package keeps bad downloads, so check."""
        home, uri = objaverse.home(), row["uri"]
        if github := objaverse.GITHUB.fullmatch(uri):
            repository = home / "github" / "repos" / github["repository"]
            archive = ModelFile(repository.parent, f"{repository.name}.zip/{github['path']}")
            places = [ModelFile(repository, github["path"]), archive]
        elif sketchfab := objaverse.SKETCHFAB.fullmatch(uri):
            copies = (home / "hf-objaverse-v1" / "glbs").glob(f"*/{sketchfab['uid']}.glb")
            places = [ModelFile(path.parent, path.name) for path in copies]
        elif thing := objaverse.THINGIVERSE.fullmatch(uri):
            places = [ModelFile(home / "thingiverse", f"thing-{thing['thing']}-file-{thing['file']}.stl")]
        else:
            places = [
                ModelFile(home / "smithsonian" / "objects", f"{uuid.uuid5(uuid.NAMESPACE_DNS, uri)}.glb")
            ]
        return next((file for file in places if self._is_whole(file, row["sha256"])), None)

    def _is_whole(self, file: ModelFile, sha256: str | None) -> bool:
        try:
            contents = inspect(file, self._settings.limits)
        except BadObject:
            return False
        if sha256 or not file.path.endswith(".glb"):
            return sha256 in (None, contents.sha256)
        with (path := file.root / contents.files[0]).open("rb") as glb:  # its header states its length
            return int.from_bytes(glb.read(12)[8:], "little") == path.stat().st_size

    def _remote(self, row: Row) -> Remote:
        uri = row["uri"]
        if uri.startswith("s3://"):
            bucket, _, prefix = uri.removeprefix("s3://").removesuffix(row["path"]).partition("/")
            return self._prefixes.setdefault(f"{bucket}/{prefix}", S3Prefix(bucket, prefix))
        if github := objaverse.GITHUB.fullmatch(uri):
            return GitHub(self._web, github["repository"], github["commit"])
        if sketchfab := objaverse.SKETCHFAB.fullmatch(uri):
            uri = objaverse.glb_address(sketchfab["uid"], self._web)
        if objaverse.THINGIVERSE.fullmatch(uri):
            folder = objaverse.home() / "thingiverse"
            raise BadObject(
                "no_copy", f"Thingiverse blocks bulk downloads, and {folder} has no good copy of this."
            )
        return Address(self._web, uri, row["path"])

    def _download(self, remote: Remote, row: Row, root: Path) -> None:
        """The model, then the side files that it names, and those that they name."""
        room = self._settings.limits.file_mb * 2**20
        remote.download(row["path"], root / row["path"], row["sha256"], room)
        paths, tried = [row["path"]], {row["path"]}
        with closing(_Listed(root, self._settings, remote)) as store:
            for owner in paths:
                room -= store.size(owner)
                for reference in references(store, owner):
                    beside = posixpath.join(posixpath.dirname(owner), _as_path(reference.name))
                    path = reference.path or (beside if remote.listing("") is None else "")
                    if path in tried or not is_safe(path):
                        continue
                    if len(tried := tried | {path}) > MOST_SIDE_FILES:
                        raise BadObject(
                            "too_many_files", f"The model names over {MOST_SIDE_FILES} side files."
                        )
                    try:
                        remote.download(path, root / path, None, room)
                        paths.append(path)
                    except BadObject as fault:
                        (root / path).unlink(missing_ok=True)
                        if fault.kind != DEAD_LINK:  # the loader reports a side file that is not there
                            raise


class _Listed(Store):
    """The files downloaded so far, with the remote's listings, so that side files are found as on a disk."""

    def __init__(self, root: Path, settings: Settings, remote: Remote) -> None:
        super().__init__(root, settings.limits)
        self._remote = remote

    def listing(self, folder: str) -> Listing:
        return self._remote.listing(folder) or Listing()


def _host(row: Row) -> str:
    return row["uri"].split("/")[2]


def _in_place(row: Row) -> ModelFile:
    return ModelFile(Path(row["uri"]).parents[row["path"].count("/")], row["path"])


def _as_path(reference: str) -> str:
    return posixpath.normpath(unquote(reference).replace("\\", "/"))
