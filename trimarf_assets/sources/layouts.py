"""What a path alone says about its object: its type, and its place in ShapeNet, ModelNet or ScanNet."""

import hashlib
import re
from typing import NamedTuple

from trimarf_assets.lake.store import among

SELF_CONTAINED = (".glb", ".stl", ".ply", ".off", ".usdz", ".3mf", ".abc")
"""Types whose copies share their work before they are downloaded. Others may differ in their side files."""

_TYPE = r"lower(regexp_extract(path, '\.[^./]*$'))"
REMOTE_CONTENT = f"""
    sha256(if(
        sha256 IS NOT NULL AND {among(_TYPE, SELF_CONTAINED)},
        {_TYPE} || ' ' || sha256,
        concat(uri, ' ', sha256)
    ))
"""
"""`remote_content` in SQL."""

_LAYOUTS = (
    (re.compile(r"(?:^|/)\d{8}/(?P<id>[^/]+)/(?:models/model_normalized|model)\.obj$"), "y"),  # ShapeNetCore
    (
        re.compile(r"(?:^|/)(?P<category>[^/]+)/(?:train|test)/(?P<id>(?P=category)_\d+)\.off$"),
        "z",
    ),  # ModelNet
    (re.compile(r"(?:^|/)(?P<id>scene\d{4}_\d\d)_vh_clean_2\.ply$"), "z"),  # ScanNet
)
# The same scan again, at full resolution or painted with its labels.
_TWINS = re.compile(r"(?:^|/)scene\d{4}_\d\d_vh_clean(?:(?:_2)?\.labels)?\.ply$")


class Declared(NamedTuple):
    source_id: str | None = None
    up: str | None = None


def declared(uri: str) -> Declared:
    found = ((pattern.search(uri.replace("\\", "/")), up) for pattern, up in _LAYOUTS)
    return next((Declared(match["id"], up) for match, up in found if match), Declared())


def remote_content(address: str, kind: str, sha256: str | None) -> str:
    """The `content_hash` of a remote file, which is known by its digest or else by its address."""
    known_by = kind if sha256 and kind in SELF_CONTAINED else address
    return hashlib.sha256(f"{known_by} {sha256 or ''}".encode()).hexdigest()


def is_twin(path: str) -> bool:
    return _TWINS.search(path) is not None
