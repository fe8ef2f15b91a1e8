"""The objects that a user's manifest lists: local paths, web addresses or S3 keys."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import get_args
from urllib.parse import unquote, urlsplit

import polars as pl

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.formats import extension, is_3d
from trimarf_assets.settings.geometry import Axis
from trimarf_assets.sources import objaverse
from trimarf_assets.sources.addresses import bare, is_remote, stored
from trimarf_assets.sources.folder import Found, keys, with_ids
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.inspector import Inspector
from trimarf_assets.sources.layouts import SELF_CONTAINED, remote_content
from trimarf_assets.sources.listing import column, read_listing
from trimarf_assets.sources.made import MADE_KEYS

_PLACES = ("uri", "url", "path", "file", "filename", "file_name", "filepath", "file_path", "fileidentifier")
_COLUMNS = {
    "source_id": ("source_id", "id", "uid"),
    "license": ("license", "licence"),
    "sha256": ("sha256",),
    "hint": ("title", "name"),
    "up": ("up",),
    "type": ("type", "filetype", "file_type"),
}
_HOW = "must have one path or address a line, or a column `path` or `url`"


def manifest_rows(
    path: Path,
    known: Mapping[str, Row],
    failed: Callable[[], Collection[str]],
    inspector: Inspector,
    limit: int | None,
) -> Found:
    """`known` has the catalog's rows so far, by uri. `failed` gives the ids of those that have failed."""
    notes: list[str] = []
    entries = _entries(path, notes)
    addresses = {place for entry in entries for place in entry["places"] if is_remote(place)}
    namesakes = Counter(map(bare, addresses))
    headings = list(dict.fromkeys(heading for entry in entries for heading in entry["others"]))
    entries = entries[:limit]
    files = [_file_to_use(entry["places"], path.parent, known, failed) for entry in entries]
    described = iter(inspector.describe([(file, known.get(_uri(file))) for file in files if file]))
    # The first column tells the objects apart, whichever one the file is taken from.
    places = [_place(entry["places"][0], path.parent) for entry in entries]
    rows: dict[str, Row] = {}
    for entry, file, place, key in zip(entries, files, places, keys(places), strict=True):
        row = {
            name: value for name, value in entry.items() if value and name not in ("places", "type", "others")
        }
        row["metadata"] = json.dumps(entry["others"], ensure_ascii=False) if entry["others"] else None
        row |= {"key": entry.get("source_id") or key, "has_id": "source_id" in row, "place": stored(place)}
        if not file:
            row |= _remote(entry, namesakes)
        elif facts := next(described):
            row |= {"uri": _uri(file), "path": file.path} | _checked(facts, entry.get("sha256"))
        else:
            continue
        if rows.get(row["key"], row)["uri"] != row["uri"]:
            raise TrimarfError(f"{path} gives the id {bare(row['key'])!r} to two different files.")
        rows[row["key"]] = row
    return Found(with_ids(list(rows.values())), notes=notes, headings=headings if rows else None)


def addresses_in(path: Path) -> dict[str, str]:
    """Its whole addresses, by their `stored` form, and by their `bare` one where that tells them apart."""
    addresses = {place for entry in _entries(path, []) for place in entry["places"] if is_remote(place)}
    namesakes = Counter(map(bare, addresses))
    alone = {bare(address): address for address in addresses if namesakes[bare(address)] == 1}
    return alone | {stored(address): address for address in addresses}


def _entries(path: Path, notes: list[str]) -> list[Row]:
    """Its lines, each with `places`, the paths and addresses that it gives, and its `others` cells."""

    def is_comment(line: str) -> bool:
        if not is_3d(line) or re.match(r"#+\s", line):
            return not _is_here(_local_file(line, path.parent))
        if not (is_entry := _is_here(_local_file(line, path.parent))):
            notes.append(f"{path}: {bare(line.lstrip('#'))!r} follows a #, and is taken for a comment.")
        return not is_entry

    frame = read_listing(path, [*_PLACES, *_COLUMNS["source_id"]], is_comment)
    if not (columns := [name for name in (*_PLACES, "line") if name in frame.columns]):
        raise TrimarfError(f"{path} {_HOW}.")
    names = {key: name for key, choices in _COLUMNS.items() if (name := column(frame, choices))}
    given = frame.select(
        *(frame[name].cast(str) for name in columns),
        **{key: frame[name].cast(str) for key, name in names.items()},
    )
    entries = [_entry(row, columns, path, number) for number, row in enumerate(given.to_dicts(), start=1)]
    others = _others(frame, {*columns, *names.values()})
    for entry, cells in zip(entries, others.to_dicts() if others.width else [{}] * len(entries), strict=True):
        entry["others"] = {heading: _as_text(cell) for heading, cell in cells.items() if cell is not None}
    if columns == ["line"] and entries and path.suffix.lower() != ".txt":
        [first] = entries[0]["places"]
        if not (is_remote(first) or is_3d(first) or _is_here(_local_file(first, path.parent))):
            raise TrimarfError(f"{path} {_HOW}. It starts with {first[:60]!r}.")
    return entries


def _others(frame: pl.DataFrame, used: Collection[str]) -> pl.DataFrame:
    """The columns that are carried through. A `type` is as often the kind of thing as the file's format."""
    kept = [name for name in frame.columns if name == "type" or name not in used]
    kept = [name for name in kept if not re.fullmatch(r"(_\d+)?", name)]  # those have no heading
    # `metadata` also holds what an edited file says of its origin, and the two must not pass for each other.
    return pl.DataFrame({f"manifest_{name}" if name in MADE_KEYS else name: frame[name] for name in kept})


def _entry(row: Row, columns: list[str], manifest: Path, number: int) -> Row:
    if not (places := [_as_address(place) for name in columns if (place := row.pop(name))]):
        raise TrimarfError(f"{manifest}: object {number} has nothing in the column `{columns[0]}`.")
    if any(re.match(r"(https?|s3)://[^/?#]*@", place) for place in places):
        raise TrimarfError(f"{manifest} has an address with a password, which the lake would store.")
    row |= {key: value.lower() for key in ("sha256", "up") if (value := row.get(key))}
    if row.get("up") not in (None, *get_args(Axis)):
        raise TrimarfError(
            f"{manifest}: `up` is {row['up']!r}, and must be x, y or z, with or without a minus."
        )
    return row | {"places": places}


def _as_text(cell: object) -> str:
    """An address loses its query string, which may be a key."""
    text = (
        json.dumps(cell, ensure_ascii=False, default=str)
        if isinstance(cell, list | dict | bool)
        else str(cell)
    )
    return re.sub(r"(?i)(https?://)(?:[^\s\"/?#]*@)?([^\s\"?]*)(?:\?[^\s\"]*)?", r"\1\2", text)


def _as_address(place: str) -> str:
    scheme, _, rest = place.partition("://")
    return f"{scheme.lower()}://{rest}" if is_remote(place) else place


def _file_to_use(
    places: list[str], folder: Path, known: Mapping[str, Row], failed: Callable[[], Collection[str]]
) -> ModelFile | None:
    """None for the address. A file that is here comes first, unless that would redo an object."""
    files = [_local_file(place, folder) for place in places if not is_remote(place)]
    if len(places) == 1:
        return files[0] if files else None
    for place in places:
        row = known.get(stored(place) if is_remote(place) else _uri(_local_file(place, folder)))
        if row and row["object_id"] not in failed():
            return None if is_remote(place) else _local_file(place, folder)
    return next(filter(_is_here, files), files[0] if len(files) == len(places) else None)


def _remote(entry: Row, namesakes: Mapping[str, int]) -> Row:
    address, sha256 = next(filter(is_remote, entry["places"])), entry.get("sha256")
    path = _remote_path(bare(address), entry.get("type"))
    row = {"uri": stored(address), "address": address, "path": path}
    if not (sha256 and extension(path) in SELF_CONTAINED):
        # A query string may be a key that is renewed, unless it is all that tells two addresses apart.
        apart = entry.get("source_id") or address if namesakes[bare(address)] > 1 else None
        row["stamp"] = digest([bare(address), apart, sha256])
    return row | {"content_hash": remote_content(address, extension(path), sha256)}


def _checked(facts: Row, sha256: str | None) -> Row:
    if facts["sha256"] and sha256 not in (None, facts["sha256"]):
        wrong = "The file does not have the manifest's sha256."
        return facts | {"error_kind": "corrupt", "error": wrong, "stamp": None}
    return facts


def _place(text: str, folder: Path) -> str:
    if is_remote(text):
        return text
    file = _local_file(text, folder)
    return file.path if file.root == folder else _uri(file)


def _local_file(text: str, folder: Path) -> ModelFile:
    """Side files may come from the manifest's folder or, for a file outside it, from the file's own."""
    path = Path(os.path.normpath(folder / os.path.expanduser(text.replace("\\", "/"))))  # noqa: PTH111
    root = folder if path.is_relative_to(folder) and path != folder else _on_disk(path).parent
    return ModelFile(root, path.relative_to(root).as_posix())


def _on_disk(path: Path) -> Path:
    return next((parent for parent in path.parents if parent.suffix.lower() == ".zip"), path)


def _uri(file: ModelFile) -> str:
    return str(file.root / file.path)


def _is_here(file: ModelFile) -> bool:
    path = file.root / file.path
    return any(map(os.path.isfile, (path, _on_disk(path))))


def _remote_path(uri: str, kind: str | None) -> str:
    if github := objaverse.GITHUB.fullmatch(uri):
        return github["path"]
    if uri.startswith("s3://"):
        return uri.split("/", 3)[-1]
    kind = "glb" if objaverse.sketchfab_uid(uri) else "stl" if objaverse.THINGIVERSE.fullmatch(uri) else kind
    name = PurePosixPath(unquote(urlsplit(uri.replace("[", "%5B").replace("]", "%5D")).path)).name or "model"
    return name if PurePosixPath(name).suffix or not kind else f"{name}.{kind.lstrip('.')}"
