"""Keeping what was taken down out of the catalog, under whatever name it comes back."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import REMOVALS
from trimarf_assets.lake.store import Lake, among, on_conflict
from trimarf_assets.sources.folder import composed
from trimarf_assets.sources.identity import Row, contents, place_id, place_of


class Refusals:
    def __init__(self, db: query.Connection) -> None:
        self._removals: list[Row] = [
            row | {"contents": row["contents"] or [], "refused_at": row["refused_at"] or []}
            for row in query.rows(db, "FROM removals")
        ]
        self._by_content = {content: row for row in self._removals for content in row["contents"]}
        self._by_place = {place_of(row): row for row in self._removals}
        self._seen = {
            (place, content)
            for row in self._removals
            for place in (place_of(row), *row["refused_at"])
            for content in row["contents"]
        }
        self.learnt: dict[str, Row] = {}
        """The rows of `removals` that have gained a place or a content, by object."""

    def is_known(self, row: Row) -> bool:
        """Whether this very file was refused before, so that no copy in the catalog may be taken for it."""
        return any((row["place_id"], content) in self._seen for content in contents(row))

    def refuses(self, row: Row, before: Mapping[str, Any] | None) -> bool:
        """`before` is its object so far. A copy that was catalogued before the takedown stays."""
        new = contents(row) - (contents(before) if before else set())
        if removal := next((self._by_content[c] for c in sorted(new) if c in self._by_content), None):
            removal["refused_at"].append(row["place_id"])
            self.learnt[removal["object_id"]] = removal
            return True
        # An edited file, or one that is moved away again, is refused under the name that was taken down.
        if before is None and (removal := self._by_place.get(row["place_id"])):
            if new and not removal["contents"]:  # the takedown could not tell its content
                self.learnt[removal["object_id"]] = removal | {"contents": sorted(new)}
            return True
        # Nor may it come back as a part of something new, as a robot's mesh is.
        parts = (row.get("files") or [])[1:] if before is None else ()
        return any(place_id(row["source"], composed(part)) in self._by_place for part in parts)

    @on_conflict
    def commit(self, lake: Lake) -> None:
        if self.learnt:
            rows = pa.Table.from_pylist(list(self.learnt.values()), REMOVALS.schema)
            lake.overwrite(REMOVALS, rows, among("object_id", self.learnt), lake.delta(REMOVALS.name))
