"""What a folder's files are now, without hashing again those that have not been touched."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.lake.recipe import digest
from trimarf_assets.settings.geometry import Limits
from trimarf_assets.sources.registry import printable

_FACTS = ("sha256", "content_hash", "size", "files", "stamp", "error_kind", "error")


def facts(file: ModelFile, known: Mapping[str, Any] | None, limits: Limits) -> dict[str, Any]:
    """The catalog's columns about a file's content. `known` is its row so far."""
    if known and known["stamp"] and known["stamp"] == _stamp(file.root, known["files"]):
        return {name: known[name] for name in _FACTS}
    started = time.time_ns()
    try:
        if printable(file.path) != file.path:
            raise BadObject("bad_name", "The file's name is not valid UTF-8. Rename it.")
        contents = inspect(file, limits)
    except BadObject as fault:
        return dict.fromkeys(_FACTS) | {"error_kind": fault.kind, "error": printable(fault.reason)}
    return dict.fromkeys(_FACTS) | {
        "sha256": contents.sha256,
        "content_hash": contents.content_hash,
        "size": contents.size,
        "files": [printable(name) for name in contents.files],
        # Without a stamp the file is inspected on every run, so a texture that turns up is noticed.
        "stamp": _stamp(file.root, contents.files, started) if contents.complete else None,
    }


def _stamp(root: Path, files: Sequence[str], settled_by: int | None = None) -> str | None:
    """None if a file is gone, or was still being written while it was hashed."""
    try:
        stats = [(root / name).stat() for name in files]
    except OSError:
        return None
    if settled_by and any(stat.st_ctime_ns > settled_by for stat in stats):
        return None
    return digest([(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])
