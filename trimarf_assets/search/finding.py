"""From a text, a picture, a model file or one of the lake's objects to the objects most like it."""

import io
import os
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.formats import IMAGES, LOADERS, UNSUPPORTED
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.models.loading import Encoders
from trimarf_assets.search.index import look_of, nearest

COLUMNS = ("source_id", "similarity", "status", "name", "caption", "object_id", "uri")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")
_PICTURES = (*IMAGES, ".avif", ".heic", ".jfif")
_LARGEST = 1024
"""Pixels a side. No encoder looks closer."""
_CAPTIONED = "SELECT object_id, source_id, uri, status, name, caption FROM captions"
_UNCAPTIONED = """
    SELECT object_id, objects.source_id, objects.uri, reason
    FROM objects LEFT JOIN failures USING (object_id)
"""


def search(lake: Lake, wanted: str, limit: int) -> list[dict]:
    """`wanted` is the path of a picture or a model file, or else as for `by_text`."""
    path = Path(os.path.expanduser(wanted.strip()))  # noqa: PTH111 (pathlib's raises for "~a text")
    kind = path.suffix.lower()
    if kind not in (*_PICTURES, *LOADERS, *UNSUPPORTED) and not (kind and os.path.isfile(path)):  # noqa: PTH113
        return described(lake, by_text(lake, wanted, limit))
    db = query.connect(lake)
    if not path.is_file():
        raise TrimarfError(f"There is no file {path}.")
    vector = _of_picture(lake, path) if kind in _PICTURES else _of_model(lake, path)
    return described(lake, nearest(db, vector, limit))


def by_text(lake: Lake, text: str, limit: int) -> dict[str, float]:
    """Object ids with their cosines, best first. An `object_id` finds the objects that look like it."""
    db, text = query.connect(lake), " ".join(text.split())
    if not text:
        raise TrimarfError("Say what to search for: a text, a picture or a model file.")
    if not _OBJECT_ID.fullmatch(text):
        return nearest(db, Encoders(lake.settings()).query_text.embed_texts([text])[0], limit)
    if (look := look_of(db, text)) is None:
        raise TrimarfError(f"The lake has no views of an object {text}.")
    return nearest(db, look, limit)


def described(lake: Lake, hits: dict[str, float]) -> list[dict]:
    """Rows of `COLUMNS`. An object whose views are embedded is found before it has a caption."""
    db = query.connect(lake)
    rows = query.rows(db, f"{_CAPTIONED} WHERE {among('object_id', hits)}")
    if others := hits.keys() - {row["object_id"] for row in rows}:
        for row in query.rows(db, f"{_UNCAPTIONED} WHERE {among('object_id', others)}"):
            rows.append(row | {"status": "failed" if row["reason"] else "pending"})
    found = {row["object_id"]: row | {"similarity": round(hits[row["object_id"]], 4)} for row in rows}
    return [{column: found[id_].get(column) for column in COLUMNS} for id_ in hits if id_ in found]


def _of_picture(lake: Lake, path: Path) -> np.ndarray:
    """Upright and on white, as the views are."""
    try:
        with Image.open(path) as opened:
            opened.thumbnail((_LARGEST, _LARGEST))
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise TrimarfError(f"Can't read the picture {path}: {error}") from None
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    flat.save(encoded := io.BytesIO(), "BMP")
    return Encoders(lake.settings()).image_text.embed_images([encoded.getvalue()])[0]


def _of_model(lake: Lake, path: Path) -> np.ndarray:
    from trimarf_assets.engine.one_file import stage_rows

    try:
        views = stage_rows(path, lake.settings(), ["view_embeddings"])["view_embeddings"]
    except BadObject as error:
        raise TrimarfError(f"Can't draw {path}: {error}") from None
    total = np.array(views["embedding"].to_list(), np.float32).sum(axis=0)
    return total / np.linalg.norm(total)
