"""What every stage is given, and how its rows become a frame."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl
import pyarrow as pa

from trimarf_assets.errors import BadObject
from trimarf_assets.lake.table import BOOKKEEPING, Table
from trimarf_assets.models.encoders import ImageTextEncoder, PointEncoder, Points, TextEncoder
from trimarf_assets.models.vlm import VLM

Batch = Mapping[str, pl.DataFrame]
"""The rows of `objects` and of each table that a stage reads, for some objects."""
Row = dict[str, Any]

NAME_COLUMNS = ("name", "name_certainty", "other_names")


class Models(Protocol):
    """Each is loaded when it is first asked for."""

    @property
    def vlm(self) -> VLM: ...
    @property
    def image_text(self) -> ImageTextEncoder: ...
    @property
    def sentence(self) -> TextEncoder: ...
    @property
    def cloud(self) -> PointEncoder: ...


class Subject:
    """One object's share of a batch."""

    def __init__(self, catalog_row: Row, tables: dict[str, list[Row]]) -> None:
        self.object_id: str = catalog_row["object_id"]
        self.content_hash: str = catalog_row["content_hash"]
        self.hint: str | None = catalog_row.get("hint")
        self._tables = tables

    def rows(self, table: str) -> list[Row]:
        return self._tables[table]

    def seed(self, *purpose: object) -> int:
        """Depends on the content alone, so that copies and re-runs get the same captions."""
        digest = hashlib.sha256(repr((self.content_hash, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4]) >> 2

    @property
    def has_own_colors(self) -> bool:
        """False where some or all of what the views show is our grey."""
        return all(row["has_color"] and not row["missing_textures"] for row in self.rows("renders"))

    def view_embeddings(self) -> dict[str, np.ndarray]:
        return {row["view"]: np.array(row["embedding"], np.float32) for row in self.rows("view_embeddings")}

    def points(self) -> Points:
        (row,) = self.rows("point_clouds")
        xyz, rgb = np.frombuffer(row["xyz"], "<f4"), np.frombuffer(row["rgb"], np.uint8)
        return Points(xyz.reshape(-1, 3), rgb.reshape(-1, 3), row["has_color"])


def subjects(batch: Batch) -> list[Subject]:
    """The batch by object, with rows in an order that does not depend on how they were read."""
    grouped = {
        name: frame.sort(pl.selectors.by_name("object_id", "view", "kind", "sample", require_all=False))
        .rows_by_key("object_id", named=True)
        for name, frame in batch.items()
    }  # fmt: skip
    return [
        Subject(row, {name: rows[row["object_id"]] for name, rows in grouped.items()})
        for row in batch["objects"].iter_rows(named=True)
    ]


def tabulate(
    table: Table, objects: Iterable[Subject], rows_of: Callable[[Subject], list[Row]]
) -> pl.DataFrame:
    """Each object's rows in the table's types. A `BadObject` becomes that object's one failure row."""
    rows = []
    for subject in objects:
        try:
            own = rows_of(subject)
        except BadObject as fault:
            own = [{"error_kind": fault.kind, "error": fault.reason}]
        rows += [{**row, "object_id": subject.object_id} for row in own]
    runners = {column.name for column in BOOKKEEPING} - {"error_kind", "error"}
    schema = pa.schema([field for field in table.schema if field.name not in runners])
    return pl.DataFrame(pa.Table.from_pylist(rows, schema))


def name_columns(row: Row) -> Row:
    return {column: row[column] for column in NAME_COLUMNS}
