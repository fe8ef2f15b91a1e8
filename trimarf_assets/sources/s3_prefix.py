"""The objects under an S3 prefix, told apart by their ETags. Listing them reads only USD and URDF files."""

import posixpath
from collections import defaultdict
from collections.abc import Container

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.files import objects_among
from trimarf_assets.geometry.formats import LOADERS, extension
from trimarf_assets.sources.folder import Found, with_ids
from trimarf_assets.sources.layouts import SELF_CONTAINED, is_twin
from trimarf_assets.sources.remotes import S3Prefix, s3_pages
from trimarf_assets.sources.web import Unreachable

_ARCHIVE = {"error_kind": "unsupported", "error": "An archive on S3 can't be listed. Unpack it there."}


def prefix_rows(location: str, known: Container[str], limit: int | None) -> Found:
    bucket, _, prefix = location.removeprefix("s3://").partition("/")
    prefix += "/" if prefix else ""
    try:
        pages = s3_pages(bucket, prefix)
        files = {
            item["Key"].removeprefix(prefix): item for page in pages for item in page.get("Contents", ())
        }
        objects = objects_among(files, S3Prefix(bucket, prefix).read, kept=lambda path: path in known)
    except Unreachable as fault:
        raise TrimarfError(f"Can't list {location}. {fault}") from None
    # Side files of the model's own name count as its content. The others are known once it is downloaded.
    namesakes = defaultdict(list)
    for path, item in files.items():
        if extension(path) not in LOADERS:
            namesakes[posixpath.splitext(path)[0]].append(item["ETag"])
    rows = []
    for path in (path for path in objects if not is_twin(path)):
        item, kind, uri = files[path], extension(path), f"{location}/{path}"
        own, beside = [kind, item["ETag"], item["Size"]], namesakes[posixpath.splitext(path)[0]]
        row = {"key": path, "place": path, "path": path, "uri": uri, "size": item["Size"]}
        if kind in SELF_CONTAINED:
            row["content_hash"] = digest([*own, None])
        else:  # a file like it elsewhere may have other textures, and so shares no work
            row |= {"content_hash": digest([*own, [uri, beside]]), "stamp": digest([*own, beside])}
        rows.append(row | (_ARCHIVE if kind == ".zip" else {}))
    return Found(with_ids(rows)[:limit], etags={path: item["ETag"] for path, item in files.items()})
