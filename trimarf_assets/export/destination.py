"""Putting an export in place whole or not at all, and over nothing but an earlier export."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from trimarf_assets.errors import TrimarfError

MANIFEST = ".trimarf-export.json"
"""In a folder: the size of each file that the export wrote. An object's renders count as one."""
KEPT = "kept"
"""Beside a draft, a folder that outlives an export that did not finish."""
_LITTER = (".DS_Store", "Thumbs.db")

IsExport = Callable[[Path], bool]


def local(out: str | Path) -> Path:
    if re.match(r"\w{2,}:/", str(out)) or str(out) == "-":
        raise TrimarfError("An export goes to a file or a folder on this machine.")
    return Path(out).expanduser().resolve()


def place(out: str | Path) -> Path:
    path = local(out)
    if path == Path.cwd().resolve() or os.path.ismount(path):
        raise TrimarfError(
            f"An export takes its folder's place, so name a new one, such as {path / 'export'}."
        )
    return path


@contextmanager
def staged(targets: dict[Path, IsExport | None]) -> Iterator[Path]:
    """A folder in which to write the targets under their names. If the block ends well, they move into place.

    Targets lie side by side, the main one last. Each is a file with its test, or a folder with None.
    """
    main = list(targets)[-1]
    work = main.with_name(f".{main.name}.exporting")
    with _alone_in(work, main):
        _tidy(work, main)  # after an export that was killed
        try:
            _check(targets)
            (new := work / "new").mkdir()
            yield new
            _seal(new)
            _check(targets)  # a long export leaves time for someone to put a file there
            if main.is_dir():
                main.rename(work / "old")
            for target in targets:
                (new / target.name).replace(target)
            shutil.rmtree(work / KEPT, ignore_errors=True)
        finally:
            _tidy(work, main)


@contextmanager
def _alone_in(work: Path, main: Path) -> Iterator[None]:
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise TrimarfError(f"Another export is writing {main}.") from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            (work / "lock").unlink(missing_ok=True)
            work.rmdir()


def _tidy(work: Path, main: Path) -> None:
    # Swapping folders takes two renames, and an export may have ended between them.
    if (work / "old").exists() and not main.exists():
        (work / "old").rename(main)
    for folder in filter(Path.is_dir, work.iterdir()):
        if folder.name != KEPT or not any(folder.iterdir()):
            shutil.rmtree(folder)


def _check(targets: dict[Path, IsExport | None]) -> None:
    for path, is_export in reversed(targets.items()):
        if not path.exists():
            continue
        if is_export is None:
            _check_folder(path)
        elif not path.is_file():
            raise TrimarfError(f"This format is one file, and {path} is not a file.")
        elif path.stat().st_size and not is_export(path):
            raise TrimarfError(f"{path} exists, and is no earlier export. Delete it, or give another name.")


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise TrimarfError(f"This format is a folder, and {folder} is a file.")
    written = json.loads((folder / MANIFEST).read_bytes()) if (folder / MANIFEST).exists() else {}
    for name, size in _sizes(folder).items():
        if written.get(name) != size:
            raise TrimarfError(
                f"{folder} holds {name}, which is new or changed since any export. Give another folder."
            )


def _sizes(folder: Path) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for path in folder.rglob("*"):
        if path.name not in (MANIFEST, *_LITTER) and (path.is_symlink() or not path.is_dir()):
            sizes["/".join(path.relative_to(folder).parts[:2])] += path.lstat().st_size
    return sizes


def _seal(new: Path) -> None:
    for folder in filter(Path.is_dir, new.iterdir()):
        (folder / MANIFEST).write_text(json.dumps(dict(sorted(_sizes(folder).items()))), encoding="utf-8")
    # Without this, a power cut could keep the rename and lose the contents.
    for path in filter(Path.is_file, new.rglob("*")):
        with path.open("ab") as file:
            os.fsync(file.fileno())
