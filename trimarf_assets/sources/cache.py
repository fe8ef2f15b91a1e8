"""This machine's downloaded objects, within a bound on their size. The least recently used go first."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from trimarf_assets.machine import cache_bytes, cache_folder

_AFTER_TRIMMING = 0.9
"""The share of its bound that a full cache is cut to, so that the next download need not trim it."""


class Entry:
    """One object's files. Use it only while it is `held`."""

    def __init__(self, object_id: str) -> None:
        self._folder = cache_folder() / "objects" / object_id
        self._receipt = self._folder / "receipt"
        self.root = self._folder / "files"

    @cached_property
    def lock(self) -> FileLock:
        return FileLock(cache_folder() / "locks" / self._folder.name, thread_local=False)

    def holds(self, content_hash: str) -> bool:
        if found := self._read_receipt()[0] == content_hash:
            self._receipt.touch()
        return found

    def clear(self) -> None:
        self._receipt.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def seal(self, content_hash: str) -> None:
        """Until this is called, the files count as a download that was cut short."""
        size = sum(path.stat().st_size for path in self.root.rglob("*") if path.is_file())
        _tally(size)
        self._receipt.write_text(f"{content_hash} {size}")

    def age_and_size(self) -> tuple[float, int]:
        try:
            return self._receipt.stat().st_mtime, self._read_receipt()[1]
        except FileNotFoundError:
            return 0, 0

    def _read_receipt(self) -> tuple[str, int]:
        try:
            content_hash, size = self._receipt.read_text().split()
            return content_hash, int(size)
        except (FileNotFoundError, ValueError):
            return "", 0


@contextmanager
def held(object_ids: Iterable[str]) -> Iterator[dict[str, Entry]]:
    """Keeps other processes from evicting or refilling these. In order, so that no two wait on each other."""
    entries = {object_id: Entry(object_id) for object_id in sorted(object_ids)}
    with ExitStack() as locks:
        for entry in entries.values():
            locks.enter_context(entry.lock)
        yield entries


def trim() -> bool:
    """Returns whether anything whole had to go."""
    if (tallied := _tally()) <= cache_bytes():
        return False
    entries = sorted((*Entry(name).age_and_size(), name) for name in _cached())
    total = sum(size for _, size, _ in entries)
    is_full = total > cache_bytes()
    for used, size, name in entries:
        if used and (not is_full or total <= _AFTER_TRIMMING * cache_bytes()):
            break
        entry = Entry(name)
        with suppress(Timeout), entry.lock.acquire(blocking=False):
            if entry.age_and_size()[0] == used:
                entry.clear()
                total -= size
    _tally(total - tallied)
    return is_full


def _tally(more: int = 0) -> int:
    """The bytes in the cache, or more: only `trim` takes off those that have gone."""
    file = cache_folder() / "objects.bytes"
    with FileLock(f"{file}.lock"):
        try:
            total = int(file.read_text())
        except (FileNotFoundError, ValueError):
            total = sum(Entry(name).age_and_size()[1] for name in _cached())
        file.write_text(str(total := max(0, total + more)))
    return total


def evict(object_ids: Iterable[str]) -> None:
    with held(id_ for id_ in object_ids if (cache_folder() / "objects" / id_).exists()) as entries:
        for entry in entries.values():
            entry.clear()


def _cached() -> list[str]:
    folder: Path = cache_folder() / "objects"
    return [path.name for path in folder.iterdir()] if folder.is_dir() else []
