"""The objects in a folder, without hashing again the files that have not been touched."""

import time
import unicodedata
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from trimarf_assets.digest import digest
from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile, inspect, list_models
from trimarf_assets.settings.geometry import Limits
from trimarf_assets.sources.layouts import declared, is_twin
from trimarf_assets.sources.registry import printable

Row = dict[str, Any]

_FACTS = ("sha256", "content_hash", "size", "files", "stamp", "error_kind", "error")


def folder_rows(
    root: Path,
    places: Sequence[str],
    inner_sources: Sequence[Path],
    known: Sequence[Row],
    limits: Limits,
    limit: int | None,
) -> list[Row]:
    """The models at some places in the folder, and with `seen` false, the rest of its catalog so far."""
    rows: dict[str, Row] = {composed(row["path"]): row | {"seen": False} for row in known}
    others = tuple(f"{inner.relative_to(root).as_posix()}/" for inner in inner_sources)
    # Below another source, only what this one already holds is its own.
    paths = (
        path for path in _models(root, places, rows) if composed(path) in rows or not path.startswith(others)
    )
    found = {composed(path): path for path in islice(paths, limit)}
    # A source with no files at all is more likely an unmounted disk than a deletion.
    for row in rows.values() if found and limit is None else ():
        row["missing"] |= any(PurePosixPath(row["path"]).is_relative_to(place) for place in places)
    with ThreadPoolExecutor() as pool:
        described = pool.map(lambda key: facts(ModelFile(root, found[key]), rows.get(key), limits), found)
        rows |= {
            key: row | {"path": printable(found[key])}
            for key, row in zip(found, list(described), strict=True)
        }
    places_now = {
        key: {"key": key, "place": row["path"], "uri": str(root / row["path"])} for key, row in rows.items()
    }
    return with_ids([row | places_now[key] | {"source_id": None} for key, row in rows.items()])


def with_ids(rows: list[Row]) -> list[Row]:
    """Give those that lack them a `source_id`, a `hint` and the `up` that their layout declares."""
    names = [declared(row["uri"]).source_id or composed(PurePosixPath(row["path"]).stem) for row in rows]
    counts = Counter(names)
    for row, name in zip(rows, names, strict=True):
        row["source_id"] = row.get("source_id") or (name if counts[name] == 1 else row["place"])
        row["hint"] = row.get("hint") or name
        row["up"] = row.get("up") or declared(row["uri"]).up
    return rows


def composed(text: str) -> str:
    """macOS and Linux spell an accent differently, and an object keeps its id between them."""
    return unicodedata.normalize("NFC", printable(text))


def _models(root: Path, places: Sequence[str], known: Container[str]) -> Iterator[str]:
    for place in dict.fromkeys(places):
        if (root / place).exists():
            paths = list_models(root, place, kept=lambda path: composed(path) in known)
            yield from (path for path in paths if path == place or not is_twin(path))


def facts(file: ModelFile, known: Mapping[str, Any] | None, limits: Limits) -> dict[str, Any]:
    """The catalog's columns about a file's content. `known` is its row so far."""
    if known and known.get("stamp") and known["stamp"] == _stamp(file.root, known["files"]):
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
