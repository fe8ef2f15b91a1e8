"""The objects that a user's manifest lists: local paths, web addresses or S3 keys."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any, get_args
from urllib.parse import unquote, urlsplit

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.settings.geometry import Axis, Limits
from trimarf_assets.sources import objaverse
from trimarf_assets.sources.folder import Row, composed, facts, with_ids
from trimarf_assets.sources.listing import column, read_listing

_COLUMNS = {
    "uri": (
        "uri",
        "url",
        "path",
        "file",
        "filename",
        "file_name",
        "filepath",
        "file_path",
        "fileidentifier",
        "line",
    ),
    "source_id": ("source_id", "id", "uid"),
    "license": ("license", "licence"),
    "sha256": ("sha256",),
    "hint": ("title", "name"),
    "up": ("up",),
    "type": ("type", "filetype", "file_type"),
}
_SECRET = re.compile(r"://[^/]*@|[?&][\w-]*(?:signature|sig|token|key|password)=", re.IGNORECASE)


def manifest_rows(path: Path, known: Mapping[str, Row], limits: Limits, limit: int | None) -> list[Row]:
    """`known` has the catalog's rows so far, by uri."""
    frame = read_listing(path, [*_COLUMNS["uri"][:-1], *_COLUMNS["source_id"]])
    names = {key: name for key, choices in _COLUMNS.items() if (name := column(frame, choices))}
    if "uri" not in names:
        raise TrimarfError(f"{path} must have one path or address a line, or a column `path` or `url`.")
    given = frame.select(**{key: frame[name].cast(str) for key, name in names.items()})
    if given["uri"].has_nulls():
        row = given["uri"].is_null().arg_true()[0] + 1
        raise TrimarfError(f"{path}: object {row} has nothing in the column `{names['uri']}`.")
    with ThreadPoolExecutor() as pool:
        rows = list(pool.map(lambda row: _row(row, path, known, limits), given[:limit].to_dicts()))
    places: dict[str, str] = {}
    for row in rows:
        if places.setdefault(row["key"], row["uri"]) != row["uri"]:
            raise TrimarfError(f"{path} gives the id {row['key']!r} to two different files.")
    return with_ids(list({row["key"]: row for row in rows}.values()))


def _row(given: dict[str, Any], manifest: Path, known: Mapping[str, Row], limits: Limits) -> Row:
    uri, kind = given.pop("uri"), given.pop("type", None)
    given |= {key: value.lower() for key in ("sha256", "up") if (value := given.get(key))}
    if given.get("up") not in (None, *get_args(Axis)):
        raise TrimarfError(
            f"{manifest}: `up` is {given['up']!r}, and must be x, y or z, with or without a minus."
        )
    if re.match(r"(https?|s3)://", uri, re.IGNORECASE):
        if _SECRET.search(uri) and not objaverse.GITHUB.fullmatch(uri):
            raise TrimarfError(
                f"{manifest} has an address with a password or a signature, which the lake would store."
            )
        scheme, _, rest = uri.partition("://")
        row: Row = {"uri": f"{scheme.lower()}://{rest}", "path": _remote_path(uri, kind), "place": uri}
    else:
        file = _local_file(uri, manifest.parent)
        row = {"uri": str(file.root / file.path), "path": file.path}
        row["place"] = file.path if file.root == manifest.parent else row["uri"]
        row |= facts(file, known.get(row["uri"]), limits)
        if row["sha256"] and given.get("sha256") not in (None, row["sha256"]):
            row |= {
                "error_kind": "corrupt",
                "error": "The file does not have the manifest's sha256.",
                "stamp": None,
            }
        given.pop("sha256", None)
    return (
        row
        | {key: value for key, value in given.items() if value}
        | {"key": given.get("source_id") or composed(row["place"])}
    )


def _local_file(text: str, folder: Path) -> ModelFile:
    """Side files may come from the manifest's folder or, for a file outside it, from the file's own."""
    path = Path(os.path.normpath(folder / Path(text.replace("\\", "/")).expanduser()))
    archive = next((parent for parent in path.parents if parent.suffix.lower() == ".zip"), path)
    root = folder if path.is_relative_to(folder) and path != folder else archive.parent
    return ModelFile(root, path.relative_to(root).as_posix())


def _remote_path(uri: str, kind: str | None) -> str:
    if github := objaverse.GITHUB.fullmatch(uri):
        return github["path"]
    if uri.lower().startswith("s3://"):
        return uri.split("/", 3)[-1]
    kind = (
        "glb"
        if objaverse.SKETCHFAB.fullmatch(uri)
        else "stl"
        if objaverse.THINGIVERSE.fullmatch(uri)
        else kind
    )
    name = PurePosixPath(unquote(urlsplit(uri.replace("[", "%5B").replace("]", "%5D")).path)).name or "model"
    return name if PurePosixPath(name).suffix or not kind else f"{name}.{kind.lstrip('.')}"
