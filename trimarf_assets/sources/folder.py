"""The objects in a folder."""

import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path, PurePosixPath

from trimarf_assets.geometry.files import ModelFile, list_models
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.inspector import Inspector, printable
from trimarf_assets.sources.layouts import declared, is_twin
from trimarf_assets.sources.made import with_origin


@dataclass
class Found:
    """What a listing of a source, or of a part of it, shows."""

    rows: list[Row]
    """Each with its `key`, which tells it from the others, and its `place`, as a person would write it."""
    covers: Callable[[Row], bool] = lambda row: True
    """Whether an object of the catalog would be among the rows if it were still there."""
    notes: list[str] = field(default_factory=list)
    etags: dict[str, str] | None = None
    """For an S3 prefix: of every key, by path."""
    headings: list[str] | None = None
    """For a manifest: its columns that the rows' `metadata` holds."""


def folder_rows(
    root: Path,
    places: Sequence[str],
    inner_sources: Sequence[Path],
    known: Sequence[Row],
    inspector: Inspector,
    limit: int | None,
) -> Found:
    """The models at some places in the folder. `known` is its catalog so far."""
    by_path = {row["path"]: row for row in known}
    held = set(map(composed, by_path))
    others = {inner.relative_to(root).as_posix() for inner in inner_sources}
    # Below another source, only what this one already holds is its own.
    own = (p for p in _models(root, places, held) if composed(p) in held or not _is_under(p, others))
    paths = _originals_first(dict.fromkeys(islice(own, limit)))
    described = inspector.describe([(ModelFile(root, path), by_path.get(printable(path))) for path in paths])
    rows, locked, notes = [], set(), []
    for path, key, facts in zip(paths, keys(paths), described, strict=True):
        if facts and facts["error"] and _is_folder(root / path):
            locked.add(path or ".")
            notes.append(printable(f"The folder {root / path} is left out. {facts['error']}"))
        elif facts:
            rows.append(facts | located(root, printable(path)) | {"key": key})
    reached = {place or "." for place in places}
    return Found(
        rows, lambda row: _is_under(row["path"], reached) and not _is_under(row["path"], locked), notes
    )


def located(root: Path, path: str) -> Row:
    """The columns that follow from where a file of a folder lies."""
    return {"path": path, "place": path, "uri": str(root / path), "source_id": None}


def with_ids(rows: list[Row]) -> list[Row]:
    """Give those that lack them a `source_id`, a `hint` and the `up` that their layout declares."""
    names = [declared(row["uri"]).source_id or composed(PurePosixPath(row["path"]).stem) for row in rows]
    counts = Counter(names)
    for row, name in zip(rows, names, strict=True):
        row["source_id"] = row.get("source_id") or (name if counts[name] == 1 else row["place"])
        row["hint"] = row.get("hint") or name
        row["up"] = row.get("up") or declared(row["uri"]).up
        row |= with_origin(row)
    return rows


def composed(text: str) -> str:
    """macOS and Linux spell an accent differently, and an object keeps its id between them."""
    return unicodedata.normalize("NFC", printable(text))


def keys(places: Sequence[str]) -> list[str]:
    """Each one `composed`, unless another differs from it only in that."""
    spellings = Counter(map(composed, set(places)))
    return [composed(place) if spellings[composed(place)] == 1 else printable(place) for place in places]


def _models(root: Path, places: Iterable[str], held: Collection[str]) -> Iterator[str]:
    for place in dict.fromkeys(places):
        if (root / place).exists():
            paths = list_models(root, place, lambda path: composed(path) in held)
            yield from (path for path in paths if path == place or not is_twin(path))


def _originals_first(paths: Iterable[str]) -> list[str]:
    """`fox.glb` before `fox copy.glb`, as the earlier of two copies counts as the original."""
    folders = groupby(paths, posixpath.dirname)
    return [path for _, own in folders for path in sorted(own, key=posixpath.splitext)]


def _is_under(path: str, places: Collection[str]) -> bool:
    return bool(places) and (path in places or any(str(up) in places for up in PurePosixPath(path).parents))


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - `Path.is_dir` raises below a folder that is locked
