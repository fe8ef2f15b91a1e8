"""Reading inside one source folder, where a ZIP archive counts as a folder."""

import errno
import io
import lzma
import os
import posixpath
import time
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO

from trimarf_assets.errors import BadObject, Postponed, ReadFault
from trimarf_assets.geometry.faults import check_size, past_limit
from trimarf_assets.settings.geometry import Limits

_ARCHIVES = (".zip", ".usdz")
_NESTING = 3
_UTF8_FLAG = 0x800
# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown codec.
_READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
# What a disk, a network mount or this machine does for a while, whatever the file.
_PASSING = {
    getattr(errno, name, 0)
    for name in """EIO ESTALE ETIMEDOUT EAGAIN EBUSY ENOTCONN ECONNRESET ECONNABORTED EHOSTDOWN EHOSTUNREACH
    ENETDOWN ENETUNREACH ENODEV ENXIO EREMOTEIO ENOMEM EMFILE ENFILE""".split()  # noqa: SIM905
}


def fold(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


class Listing:
    """What one folder holds."""

    def __init__(self, files: Iterable[str] = (), folders: Iterable[str] = ()) -> None:
        self.files = sorted(files)
        self.folders = sorted(folders)

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        """Files by their folded name without its extension."""
        found = defaultdict(list)
        for name in self.files:
            found[fold(posixpath.splitext(name)[0])].append(name)
        return dict(found)

    @cached_property
    def libraries(self) -> list[str]:
        """The MTL files."""
        return [name for name in self.files if name.lower().endswith(".mtl") and not name.startswith("._")]

    @cached_property
    def folder_named(self) -> dict[str, str]:
        """Folders by their folded name."""
        return {fold(name): name for name in self.folders}


def listings(paths: Iterable[str]) -> dict[str, Listing]:
    """What each folder above those files holds, by the folder's path."""
    files, folders = defaultdict(set), defaultdict(set)
    for parts in (path.split("/") for path in paths):
        files["/".join(parts[:-1])].add(parts[-1])
        for depth, part in enumerate(parts[:-1]):
            folders["/".join(parts[:depth])].add(part)
    return {folder: Listing(files[folder], folders[folder]) for folder in {*files, *folders}}


class _Archive:
    def __init__(self, source: Path | IO[bytes]) -> None:
        self.zip = zipfile.ZipFile(source)
        self.members: dict[str, zipfile.ZipInfo] = {}
        for member in self.zip.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 without saying so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
            if parts and ".." not in parts and not member.filename.endswith(("/", "\\")):
                self.members["/".join(parts)] = member
        self.listings = listings(self.members)
        self.unpacked = sum(member.file_size for member in self.members.values())


class Store:
    """Files under `root` by POSIX path. Nothing outside it is read, through a link or otherwise."""

    def __init__(self, root: Path, limits: Limits) -> None:
        self.root = root.resolve()
        self.limits = limits
        self._archives: dict[str, _Archive] = {}

    def close(self, under: str = "") -> None:
        """The open archives: all of them, or one and those inside it."""
        for path in [
            path for path in reversed(self._archives) if f"{path}/".startswith(under and f"{under}/")
        ]:
            self._archives.pop(path).zip.close()

    def turn_to(self, path: str) -> None:
        """Close the archives that `path` is not in."""
        for other in [other for other in self._archives if not path.startswith(f"{other}/")]:
            self.close(other)

    def on_disk(self, path: str) -> str:
        """The file that holds `path`: itself, or the outermost archive around it."""
        parts = path.split("/")
        with _as_bad_object(path):
            for depth, part in enumerate(parts, 1):
                if part.lower().endswith(_ARCHIVES) and self.root.joinpath(*parts[:depth]).is_file():
                    return "/".join(parts[:depth])
        return path

    def is_folder(self, path: str) -> bool:
        with _as_bad_object(path):
            return (self.root / path).is_dir()

    def contains(self, path: str) -> bool:
        return Path(os.path.realpath(self.root / self.on_disk(path))).is_relative_to(self.root)

    def listing(self, folder: str) -> Listing:
        """Empty for a folder that is missing or outside the source. One that can't be read is a BadObject."""
        if not self.contains(folder):
            return Listing()
        with _as_bad_object(folder):
            archive, inner = self._locate(f"{folder}/")
            if archive:
                return archive.listings.get(inner, Listing())
            if not (self.root / folder).is_dir():
                return Listing()
            changed = (self.root / folder).stat().st_mtime_ns
            # A folder changed just now could change again within the same tick of the clock.
            settled = time.time_ns() - changed > 2e9
            return (_scan if settled else _scan.__wrapped__)(self.root / folder, changed)

    def size(self, path: str) -> int:
        with _as_bad_object(path):
            archive, inner = self._locate(path)
            return archive.members[inner].file_size if archive else self._real(path).stat().st_size

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        check_size(self.size(path), self.limits)
        with _as_bad_object(path):
            archive, inner = self._locate(path)
            if archive and archive.unpacked > self.limits.archive_mb * 2**20:
                what = f"The archive unpacks to {archive.unpacked / 2**20:,.1f} MB"
                raise past_limit(what, "archive_mb", self.limits)
            with archive.zip.open(archive.members[inner]) if archive else self._real(path).open("rb") as file:
                yield file

    def read(self, path: str, count: int | None = None) -> bytes:
        with self.open(path) as file:
            return file.read(self.size(path) if count is None else count)

    def read_at(self, path: str, start: int, count: int) -> bytes:
        with self.open(path) as file:
            file.seek(start)
            return file.read(min(count, self.size(path)))

    def first_member(self, archive: str) -> str:
        with _as_bad_object(archive):
            found, _ = self._locate(f"{archive}/")
        if not found or not found.members:
            raise BadObject("empty", "The archive holds no files.")
        return f"{archive}/{next(iter(found.members))}"

    def _real(self, path: str) -> Path:
        if not self.contains(path):
            raise BadObject("outside_source", f"{path} leads outside the source. Add its folder as a source.")
        if not (self.root / path).is_file():
            raise FileNotFoundError(path)
        return self.root / path

    def _locate(self, path: str) -> tuple[_Archive | None, str]:
        """The innermost archive above `path`, if any, and the rest of the path."""
        parts = path.split("/")
        archive, start, nesting = None, 0, 0
        for end, part in enumerate(parts[:-1], 1):
            if not part.lower().endswith(_ARCHIVES):
                continue
            prefix = "/".join(parts[:end])
            if "/".join(parts[start:end]) in archive.members if archive else (self.root / prefix).is_file():
                if (nesting := nesting + 1) > _NESTING:
                    raise BadObject(
                        "unsupported", f"Archives are nested more than {_NESTING} deep. Unpack them."
                    )
                if prefix not in self._archives:
                    self._archives[prefix] = _Archive(
                        io.BytesIO(self.read(prefix)) if archive else self._real(prefix)
                    )
                archive, start = self._archives[prefix], end
        return archive, "/".join(parts[start:]).rstrip("/")


@lru_cache(maxsize=64)
def _scan(folder: Path, _changed: int) -> Listing:
    with os.scandir(folder) as entries:
        kinds = [(entry.name, entry.is_dir()) for entry in entries]
    return Listing((name for name, is_dir in kinds if not is_dir), (name for name, is_dir in kinds if is_dir))


@contextmanager
def _as_bad_object(path: str) -> Iterator[None]:
    name = posixpath.basename(path)
    try:
        yield
    except (FileNotFoundError, KeyError) as error:
        fault = BadObject if isinstance(error, KeyError) else ReadFault
        raise fault("missing", f"{name} is not there, or is not a plain file.") from error
    except _READ_ERRORS as error:
        # zipfile reports a failed read of the table of contents as a damaged archive.
        for cause in (error, error.__context__):
            if isinstance(cause, OSError) and cause.errno in _PASSING:
                raise Postponed(f"Can't read {path or 'the source'} just now: {cause.strerror}.") from error
        if isinstance(error, zipfile.BadZipFile):
            raise BadObject("corrupt", f"The archive is damaged or cut short: {error}.") from error
        reason = (
            "it needs a password" if "encrypted" in str(error) else getattr(error, "strerror", None) or error
        )
        fault = ReadFault if isinstance(error, PermissionError) else BadObject
        raise fault("unreadable", f"{name} can't be read: {reason}.") from error
