"""What the catalog records of local files, without hashing again those that have not been touched."""

import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from trimarf_assets.digest import digest
from trimarf_assets.errors import BadObject, Postponed
from trimarf_assets.geometry.files import ModelFile, inspect_in
from trimarf_assets.geometry.storage import Store
from trimarf_assets.settings.geometry import Limits
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.made import made_as_known, made_in

_FACTS = ("sha256", "content_hash", "size", "files", "stamp", "error_kind", "error")
_THREADS = min(16, (os.cpu_count() or 1) + 4)


def printable(path: str | Path) -> str:
    """A name that tables can hold, even if it is not valid UTF-8 on disk."""
    return str(path).encode("utf-8", "backslashreplace").decode()


class Inspector:
    """With `glance` it reads no file, and only gathers in `unread` the state of those that it would."""

    def __init__(self, limits: Limits, glance: bool = False) -> None:
        self.limits, self._glance = limits, glance
        self.unread: list[tuple[str, str]] = []
        self.faults: list[str] = []
        """Why files could not be read just now."""
        self._near = cache(_folders_stamp)

    def describe(self, files: Sequence[tuple[ModelFile, Row | None]]) -> list[Row | None]:
        """For each file and its row so far, the catalog's columns about its content.

        A file that can't be read just now keeps those that it had, and if it had none gives None.
        """
        found = [_as_known(known) if _is_untouched(file, known) else None for file, known in files]
        # Each thread takes neighbours, and reads them through one store, which opens an archive once.
        order = sorted((n for n, row in enumerate(found) if not row), key=lambda n: _order(files[n][0]))

        def read(numbers: list[int]) -> None:
            for root, group in groupby(numbers, lambda n: files[n][0].root):
                with closing(Store(root, self.limits)) as store:
                    for number in group:
                        found[number] = self._read(store, *files[number])

        share = -(-len(order) // _THREADS) or 1
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(read, (order[start : start + share] for start in range(0, len(order), share))))
        return found

    def _read(self, store: Store, file: ModelFile, known: Row | None) -> Row | None:
        was_read = known is not None and known["content_hash"] is not None
        try:
            if self._glance:
                names = {store.on_disk(file.path), *((known and known["files"]) or ())}
                near = self._near((file.root / file.path).parent)
                self.unread.append(
                    (printable(file.root / file.path), f"{_stamp(file.root, sorted(names))} {near}")
                )
                return known and _as_known(known)
            found = _facts(store, file)
            if was_read and found["error_kind"] == "unreadable":
                raise Postponed(found["error"])
        except (Postponed, BadObject) as fault:
            self.faults.append(printable(f"{file.root}: {fault}"))
            return known and _as_known(known)
        if known and was_read and found["error_kind"] == "missing":
            return _as_known(known) | {"missing": True}
        return found


def facts(file: ModelFile, known: Mapping[str, Any] | None, limits: Limits) -> Row:
    """The catalog's columns about one file's content. `known` is its row so far."""
    if known and _is_untouched(file, known):
        return _as_known(known)
    with closing(Store(file.root, limits)) as store:
        return _facts(store, file)


def _facts(store: Store, file: ModelFile) -> Row:
    started = time.time_ns()
    try:
        if printable(file.path) != file.path:
            raise BadObject("bad_name", "The file's name is not valid UTF-8. Rename it.")
        contents, made = inspect_in(store, file.path), made_in(store, file.path)
    except BadObject as fault:
        return dict.fromkeys(_FACTS) | {"error_kind": fault.kind, "error": printable(fault.reason)}
    return dict.fromkeys(_FACTS) | {
        "made": made,
        "sha256": contents.sha256,
        "content_hash": contents.content_hash,
        "size": contents.size,
        "files": [printable(name) for name in contents.files],
        # Without a stamp the file is inspected on every run, so a texture that turns up is noticed.
        "stamp": _stamp(file.root, contents.files, started) if contents.complete else None,
    }


def _as_known(known: Mapping[str, Any] | None) -> Row:
    return {name: (known or {}).get(name) for name in _FACTS} | {"made": made_as_known(known or {})}


def _is_untouched(file: ModelFile, known: Mapping[str, Any] | None) -> bool:
    return bool(known and known.get("stamp") and known["stamp"] == _stamp(file.root, known["files"]))


def _order(file: ModelFile) -> tuple[str, str]:
    return str(file.root), file.path


def _stamp(root: Path, files: Sequence[str], settled_by: int | None = None) -> str | None:
    """None if a file is gone, or was still being written while it was hashed."""
    try:
        stats = [(root / name).stat() for name in files]
    except (OSError, ValueError):  # a manifest's path may hold a NUL
        return None
    if settled_by and any(stat.st_ctime_ns > settled_by for stat in stats):
        return None
    return digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])


def _folders_stamp(folder: Path) -> str | None:
    """It changes when a file arrives in the folder or in one just below it, as a missing texture may."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return _stamp(folder, [".", *sorted(entry.name for entry in entries if entry.is_dir())])
    return None
