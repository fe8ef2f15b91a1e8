"""From a text, a picture, a model file or one of the lake's objects to the objects most like it."""

import io
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.formats import IMAGES, LOADERS, UNSUPPORTED
from trimarf_assets.lake import query
from trimarf_assets.lake.faults import blaming
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.models.loading import Encoders
from trimarf_assets.search.index import Index
from trimarf_assets.search.ranking import matches

COLUMNS = ("source_id", "similarity", "status", "name", "caption", "object_id", "uri", "match")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")
_PICTURES = (*IMAGES, ".avif", ".heic", ".jfif")
_LARGEST = 1024
"""Pixels a side. No encoder looks closer."""
_LEADERS = 1000
_PASSING = """
    SELECT object_id FROM (SELECT object_id FROM objects WHERE {chosen})
    LEFT JOIN (FROM captions WHERE {chosen}) AS captions USING (object_id)
    LEFT JOIN (FROM traits WHERE {chosen}) AS traits USING (object_id)
    WHERE ({where}
    )
"""
"""The bracket has a line of its own, as a condition may end in a comment."""
_UNCAPTIONED = """
    SELECT object_id, objects.source_id, objects.uri, reason
    FROM objects LEFT JOIN failures USING (object_id)
"""


class Hit(NamedTuple):
    match: float
    """What the objects are ranked by."""
    similarity: float
    """The cosine of the query and the object's views."""


def search(lake: Lake, wanted: str, limit: int, where: str | None = None) -> list[dict]:
    """`wanted` is the path of a picture or a model file, or else as for `by_text`."""
    path = Path(os.path.expanduser(wanted.strip()))  # noqa: PTH111 (pathlib's raises for "~a text")
    kind, db = path.suffix.lower(), query.connect(lake)
    if kind not in (*_PICTURES, *LOADERS, *UNSUPPORTED) and not (kind and os.path.isfile(path)):  # noqa: PTH113
        return _described(db, _by_text(lake, db, wanted, limit, where))
    if not path.is_file():
        raise TrimarfError(f"There is no file {path}.")
    _check(db, where)
    vector = _of_picture(lake, path) if kind in _PICTURES else _of_model(lake, path)
    index = Index(db)
    return _described(db, _best(db, index, index.cosines(vector), limit, where) if len(index) else {})


def by_text(lake: Lake, text: str, limit: int, where: str | None = None) -> dict[str, float]:
    """Object ids with their matches, best first. An `object_id` finds the objects that look like it.

    `where` is a SQL condition on `captions` and `traits`.
    """
    hits = _by_text(lake, query.connect(lake), text, limit, where)
    return {object_id: hit.match for object_id, hit in hits.items()}


def _by_text(lake: Lake, db: query.Connection, text: str, limit: int, where: str | None) -> dict[str, Hit]:
    if not (text := " ".join(text.split())):
        raise TrimarfError("Say what to search for: a text, a picture or a model file.")
    _check(db, where)
    index = Index(db)
    if _OBJECT_ID.fullmatch(text):
        if (look := index.look_of(text)) is None:
            raise TrimarfError(f"The lake has no views of an object {text}.")
        return _best(db, index, index.cosines(look), limit, where)
    if not len(index):
        return {}
    encoders = Encoders(lake.settings())
    cosines, ranks = matches(text, index, encoders.query_text, encoders.sentence)
    return _best(db, index, cosines, limit, where, ranks)


def _best(
    db: query.Connection,
    index: Index,
    cosines: np.ndarray,
    limit: int,
    where: str | None,
    ranks: np.ndarray | None = None,
) -> dict[str, Hit]:
    scores = cosines if ranks is None else ranks

    def top(rows: np.ndarray, count: int) -> np.ndarray:
        if count < len(rows):
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        return rows[np.argsort(-scores[rows], kind="stable")[:count]]

    rows = np.arange(len(index))
    if where:
        # Most conditions let enough of the leaders through, and then the rest need not be judged.
        leaders = top(rows, max(_LEADERS, 2 * limit))
        rows = index.rows_of(_passing(db, where, among("object_id", index.ids.take(leaders).to_pylist())))
        if len(rows) < limit and len(leaders) < len(index):
            rows = index.rows_of(_passing(db, where, "true"))
    rows = top(rows, limit)
    ids = index.ids.take(rows).to_pylist()
    return {id_: Hit(float(scores[row]), float(cosines[row])) for id_, row in zip(ids, rows, strict=True)}


def _check(db: query.Connection, where: str | None) -> None:
    """So that a mistake is reported before an index is built or a model is loaded."""
    if where:
        _passing(db, where, "false")


def _passing(db: query.Connection, where: str, chosen: str) -> pa.ChunkedArray:
    with blaming(where):
        return db.sql(_PASSING.format(chosen=chosen, where=where)).to_arrow_table()["object_id"]


def _described(db: query.Connection, hits: dict[str, Hit]) -> list[dict]:
    """Rows of `COLUMNS` and the user's. An object is found as soon as its views are embedded."""
    columns = [*COLUMNS, *(column.name for column in db.user_columns)]
    rows = query.rows(db, f"FROM captions WHERE {among('object_id', hits)}")
    if others := hits.keys() - {row["object_id"] for row in rows}:
        for row in query.rows(db, f"{_UNCAPTIONED} WHERE {among('object_id', others)}"):
            rows.append(row | {"status": "failed" if row.pop("reason") else "pending"})
    found = {row["object_id"]: row for row in rows}
    for id_, row in found.items():
        row |= {name: round(value, 4) for name, value in hits[id_]._asdict().items()}
    return [{column: found[id_].get(column) for column in columns} for id_ in hits if id_ in found]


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
