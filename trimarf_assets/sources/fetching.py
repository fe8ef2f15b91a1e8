"""From a row of the catalog to files on this machine: in place, from the user's own copy, or downloaded."""

import os
import posixpath
import threading
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from trimarf_assets.errors import BadObject, Postponed, ReadFault
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.geometry.references import references
from trimarf_assets.geometry.storage import Listing, Store
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings
from trimarf_assets.sources import cache, objaverse
from trimarf_assets.sources.addresses import bare, is_remote
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.inspector import facts
from trimarf_assets.sources.origins import Origins
from trimarf_assets.sources.remotes import Address, GitHub, Remote, S3Prefix, host_of, is_safe, sha256_of
from trimarf_assets.sources.web import DEAD_LINK, STRIKES, Denied, TokenRefused, Unreachable, Web

MOST_SIDE_FILES = 1000
TAKEN_DOWN = "taken_down"


class Fetcher:
    def __init__(
        self, settings: Settings, lake: Lake | None = None, stop: threading.Event | None = None
    ) -> None:
        """Without a lake, it can only be asked for local files. Setting `stop` ends any wait for a host."""
        self._settings, self._lake, self._stop = settings, lake, stop or threading.Event()
        self._web = Web(settings.downloads, self._stop)
        self._prefixes: dict[S3Prefix, S3Prefix] = {}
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
                if os.path.isdir(file.root):  # noqa: PTH112 - `Path.is_dir` raises for a stale mount
                    found[row["object_id"]] = file
                else:
                    self._outage = f"The source {file.root} is gone. If it moved, run on its new place."
        with cache.held(row["object_id"] for row in remote) as entries:
            yield found | (self._fetch_all(remote, entries) if remote else {})
        if remote:
            self.cache_overflowed |= cache.trim()

    def finish(self) -> None:
        if self._outage:
            raise Postponed(self._outage)

    def stands(self, row: Row, result: object) -> bool:
        """Whether what came of an object's files is about its catalogued content. If not, it stays pending.

        Ask while the files are held.
        """
        # The catalog or the download has had these very files, so a fault in reading them is the world's.
        passing = str(result) if isinstance(result, ReadFault) else None
        if is_remote(row["uri"]):
            if isinstance(result, BadObject) and result.kind != "limit":
                cache.Entry(row["object_id"]).clear()  # or a retry would find the same maintenance page
        else:
            try:
                now = facts(_in_place(row), row, self._settings.limits)
            except Postponed as outage:
                now = {"error_kind": "unreadable", "error": str(outage)}
            if now["error_kind"] in ("missing", "unreadable"):
                passing = now["error"]
            elif now["content_hash"] != row["content_hash"]:
                return False
        if passing:
            self._outage = f"Some objects stay pending, as their files are out of reach. {passing}"
        return not passing

    @cached_property
    def _origins(self) -> Origins:
        assert self._lake is not None
        return Origins(self._lake)

    def _fetch_all(
        self, rows: list[Row], entries: dict[str, cache.Entry]
    ) -> dict[str, ModelFile | BadObject]:
        unrecorded = self._origins.unrecorded(rows)
        downloads: list[Row] = []

        def fetch(row: Row) -> ModelFile | BadObject | Unreachable | None:
            return self._fetch(
                row, entries[row["object_id"]], downloads if row["object_id"] in unrecorded else None
            )

        with ThreadPoolExecutor(self._settings.downloads.concurrency) as pool:
            try:
                outcomes = list(zip(rows, pool.map(fetch, rows), strict=True))
            except BaseException:
                self._stop.set()  # or the pool would outlast Ctrl-C by as long as a throttle does
                raise
        self._origins.record(downloads)
        unreached = [row["object_id"] for row, outcome in outcomes if isinstance(outcome, Unreachable)]
        is_up: dict[str, bool] = {}
        found: dict[str, ModelFile | BadObject] = {}
        for row, outcome in outcomes:
            if isinstance(outcome, Unreachable):
                is_the_hosts = outcome.throttled or isinstance(outcome, TokenRefused)
                if (host := host_of(row["uri"])) not in is_up and not is_the_hosts:
                    is_up[host] = self._serves_others(row, outcome, unreached)
                if is_the_hosts or not is_up[host]:
                    self._strikes[host] += 1
                    self._outage = f"Can't download just now, so some objects stay pending. {outcome}."
                else:
                    found[row["object_id"]] = BadObject(
                        DEAD_LINK, f"This file alone keeps failing. {outcome}."
                    )
            elif outcome is not None:
                found[row["object_id"]] = outcome
        return found

    def _serves_others(self, row: Row, fault: Unreachable, unreached: Sequence[str]) -> bool:
        """If the host does, the fault is this link's. One that turns us away is quick to ask about others."""
        if self._web.is_up(fault.url):
            return True
        for other in self._origins.witnesses(row, unreached) if isinstance(fault, Denied) else ():
            with suppress(BadObject, Postponed):
                if isinstance(remote := self._remote(other), Address) and self._web.serves(remote.url):
                    return True
        return False

    def _fetch(
        self, row: Row, entry: cache.Entry, downloads: list[Row] | None
    ) -> ModelFile | BadObject | Unreachable | None:
        """None where it has been given up on. With `downloads`, it is read afresh and added to those."""
        try:
            if not is_safe(row["path"]):
                raise BadObject("bad_id", "The object's path is not one that can be stored safely.")
            if downloads is not None or not entry.holds(row["content_hash"]):
                if copy := self._own_copy(row):
                    return copy
                if self._strikes[host_of(row["uri"])] >= STRIKES:
                    return None
                entry.clear()
                validators = self._download(self._remote(row), row, entry.root)
                self._strikes[host_of(row["uri"])] = 0
                if downloads is not None:
                    downloads.append(self._as_read(row, entry.root, validators))
                entry.seal(row["content_hash"])
            return ModelFile(entry.root, row["path"])
        except Postponed as fault:
            self._outage = str(fault)
            return None
        except (BadObject, Unreachable) as fault:
            entry.clear()
            return fault

    def _as_read(self, row: Row, root: Path, validators: dict[str, str | None]) -> Row:
        """Its row of `downloads`."""
        sha256s = [sha256_of(root / path) if (root / path).is_file() else None for path in validators]
        if self._origins.was_taken_down(row, sha256s[0] or ""):
            raise BadObject(TAKEN_DOWN, "This content was taken down under another name.")
        return row | {"paths": list(validators), "sha256s": sha256s, "validators": list(validators.values())}

    def _own_copy(self, row: Row) -> ModelFile | None:
        """Where the `objaverse` package would have put it. That package keeps bad downloads, so check."""
        home, uri = objaverse.home(), bare(row["uri"])
        if github := objaverse.GITHUB.fullmatch(uri):
            repository = home / "github" / "repos" / github["repository"]
            archive = ModelFile(repository.parent, f"{repository.name}.zip/{github['path']}")
            places = [ModelFile(repository, github["path"]), archive]
        elif uid := objaverse.sketchfab_uid(uri):
            copies = (home / "hf-objaverse-v1" / "glbs").glob(f"*/{uid}.glb")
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
        uri = bare(row["uri"])
        if uri.startswith("s3://"):
            return self._prefixes.setdefault(prefix := S3Prefix.of(uri, row["path"]), prefix)
        if github := objaverse.GITHUB.fullmatch(uri):
            return GitHub(self._web, github["repository"], github["commit"])
        if uid := objaverse.sketchfab_uid(uri):
            return Address(self._web, objaverse.glb_address(uid, self._web), row["path"])
        if objaverse.THINGIVERSE.fullmatch(uri):
            folder = objaverse.home() / "thingiverse"
            raise BadObject(
                "no_copy", f"Thingiverse blocks bulk downloads, and {folder} has no good copy of this."
            )
        return Address(self._web, self._origins.address(row), row["path"])

    def _download(self, remote: Remote, row: Row, root: Path) -> dict[str, str | None]:
        """The model, then the side files that it names, and those that they name.

        Returns the validators by path, also of the places where a side file was looked for in vain.
        """
        room = self._settings.limits.file_mb * 2**20
        paths = [row["path"]]
        tried = {row["path"]: remote.download(row["path"], root / row["path"], row["sha256"], room)}
        with closing(_Listed(root, self._settings, remote)) as store:
            for owner in paths:
                room -= store.size(owner)
                for reference in references(store, owner):
                    beside = posixpath.join(posixpath.dirname(owner), _as_path(reference.name))
                    if (path := reference.path or beside) in tried or not is_safe(path):
                        continue
                    tried[path] = None
                    if reference.path is None and remote.listing("") is not None:
                        continue
                    if len(tried) > MOST_SIDE_FILES:
                        raise BadObject(
                            "too_many_files", f"The model names over {MOST_SIDE_FILES} side files."
                        )
                    try:
                        tried[path] = remote.download(path, root / path, None, room)
                        paths.append(path)
                    except Denied:  # a bucket's way of saying that there is no such file
                        continue
                    except BadObject as fault:
                        (root / path).unlink(missing_ok=True)
                        if fault.kind != DEAD_LINK:  # the loader reports a side file that is not there
                            raise
        return tried


class _Listed(Store):
    """The files downloaded so far, with the remote's listings, so that side files are found as on a disk."""

    def __init__(self, root: Path, settings: Settings, remote: Remote) -> None:
        super().__init__(root, settings.limits)
        self._remote = remote

    def listing(self, folder: str) -> Listing:
        return self._remote.listing(folder) or Listing()


def _in_place(row: Row) -> ModelFile:
    return ModelFile(Path(row["uri"]).parents[row["path"].count("/")], row["path"])


def _as_path(reference: str) -> str:
    return posixpath.normpath(unquote(reference).replace("\\", "/"))
