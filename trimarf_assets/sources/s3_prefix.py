"""The objects under an S3 prefix, told apart by their ETags, so that nothing is downloaded to list them."""

import posixpath
from collections import defaultdict

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.formats import LOADERS, UNSUPPORTED, extension
from trimarf_assets.lake.recipe import digest
from trimarf_assets.sources.folder import Row, with_ids
from trimarf_assets.sources.layouts import SELF_CONTAINED, is_twin
from trimarf_assets.sources.remotes import s3_pages
from trimarf_assets.sources.web import Unreachable

_ARCHIVE = {"error_kind": "unsupported", "error": "An archive on S3 can't be listed. Unpack it there."}


def prefix_rows(location: str, limit: int | None) -> list[Row]:
    bucket, _, prefix = location.removeprefix("s3://").partition("/")
    prefix += "/" if prefix else ""
    try:
        pages = s3_pages(bucket, prefix)
    except Unreachable as fault:
        raise TrimarfError(f"Can't list {location}. {fault}") from None
    files = {item["Key"].removeprefix(prefix): item for page in pages for item in page.get("Contents", ())}
    # Side files of the model's own name count as its content. Only a download could tell of others.
    namesakes = defaultdict(list)
    for path, item in files.items():
        if extension(path) not in LOADERS:
            namesakes[posixpath.splitext(path)[0]].append(item["ETag"])
    rows = []
    for path, item in files.items():
        kind, uri = extension(path), f"{location}/{path}"
        if (
            kind in (*LOADERS, *UNSUPPORTED, ".zip")
            and not posixpath.basename(path).startswith("._")
            and not is_twin(path)
        ):
            beside = None if kind in SELF_CONTAINED else [uri, namesakes[posixpath.splitext(path)[0]]]
            content = digest([kind, item["ETag"], item["Size"], beside])
            row = {
                "key": path,
                "place": path,
                "path": path,
                "uri": uri,
                "size": item["Size"],
                "content_hash": content,
            }
            rows.append(row | (_ARCHIVE if kind == ".zip" else {}))
    return with_ids(rows)[:limit]
