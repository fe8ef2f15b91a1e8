"""What the agents are given: an object with its rows."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from trimarf_assets.agents.facts import has_own_colors
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.models.encoders import Points

Row = dict[str, Any]

NAME_COLUMNS = ("name", "name_certainty", "other_names")
DETAIL_COLUMNS = (
    "short_caption",
    "long_caption",
    "gist",
    "colors",
    "materials",
    "tags",
    "cut_off",
    "caption_truth",
)


class Subject:
    """One object, with its rows in the tables that a stage reads."""

    def __init__(self, identity: Row, tables: Mapping[str, list[Row]]) -> None:
        self.object_id: str = identity["object_id"]
        self.content_hash: str = identity["content_hash"]
        self.hint: str | None = identity.get("hint")
        self._tables = tables

    def rows(self, table: str) -> list[Row]:
        return self._tables[table]

    def with_rows(self, **tables: list[Row]) -> "Subject":
        return Subject(vars(self), {**self._tables, **tables})

    def seed(self, *purpose: object) -> int:
        """Depends on the content alone, so that copies and re-runs get the same captions."""
        digest = hashlib.sha256(repr((self.content_hash, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4]) >> 2

    @property
    def has_own_colors(self) -> bool:
        """False where some or all of what the views show is our grey."""
        return has_own_colors(self.rows("renders")[0])

    def stance(self) -> Stance | None:
        """None before `orientations`, and for an object that was drawn before that stage existed."""
        rows = self._tables.get("orientations")
        return Stance(rows[0]["up_axis"], rows[0]["front"], rows[0]["up_guessed"]) if rows else None

    def images(self) -> dict[str, bytes]:
        """The views that are not blank."""
        return {row["view"]: row["image"] for row in self.rows("renders") if not row["blank"]}

    def view_embeddings(self) -> dict[str, np.ndarray]:
        return {row["view"]: np.array(row["embedding"], np.float32) for row in self.rows("view_embeddings")}

    def points(self) -> Points:
        (row,) = self.rows("point_clouds")
        xyz, rgb = np.frombuffer(row["xyz"], "<f4"), np.frombuffer(row["rgb"], np.uint8)
        return Points(xyz.reshape(-1, 3), rgb.reshape(-1, 3), row["has_color"])


def name_columns(row: Row) -> Row:
    return {column: row[column] for column in NAME_COLUMNS}


def detail_columns(row: Row) -> Row:
    return {column: row.get(column) for column in DETAIL_COLUMNS}
