"""Takedowns: an object leaves every table, cache and old version of a lake, and does not come back."""

import shutil
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime

import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS, REMOVALS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.sources import cache

UNCOMMITTED_HOURS = 1
"""A file that is in no commit may be about to enter one, until it is this old."""


class Removal:
    """Each name is an `object_id`, a `source_id`, a `uri` or a `sha256`. Nothing is written until `apply`."""

    def __init__(self, lake: Lake, names: Sequence[str]) -> None:
        self._lake = lake
        db = query.connect(lake)
        columns = ("object_id", "source_id", "uri", "sha256")
        self.objects = query.rows(db, f"FROM objects WHERE {' OR '.join(among(c, names) for c in columns)}")
        # One that is already recorded may have been cut short, so it is gone through again.
        self._recorded = {
            row["object_id"] for row in query.rows(db, f"FROM removals WHERE {among('object_id', names)}")
        }
        for name in set(names) - self._recorded:
            matches = [row for row in self.objects if name in (row[column] for column in columns)]
            if not matches:
                raise TrimarfError(f"The lake has no object named {name!r}. Nothing was removed.")
            if len({row["content_hash"] for row in matches}) > 1 and name != matches[0]["sha256"]:
                raise TrimarfError(
                    f"{name!r} names {len(matches)} different objects. Give an object_id or a uri."
                )
        self.ids = sorted({row["object_id"] for row in self.objects} | self._recorded)
        contents = among("content_hash", {row["content_hash"] for row in self.objects if row["content_hash"]})
        self.copies = query.rows(
            db, f"SELECT uri FROM objects WHERE {contents} AND NOT {among('object_id', self.ids)}"
        )

    def apply(self, forget_history: Callable[[Collection[str], Collection[str]], None]) -> None:
        """`forget_history` is given the objects and their partitions, to erase what Dagster holds."""
        upgrade(self._lake)
        new = [
            {"object_id": id_, "removed_at": datetime.now(UTC)}
            for id_ in self.ids
            if id_ not in self._recorded
        ]
        if new:
            self._lake.append(REMOVALS, pa.Table.from_pylist(new, REMOVALS.schema))
        for object_id in self.ids:
            open_replies(self._lake).forget(object_id)
        cache.evict(self.ids)
        forget_history(self.ids, {row["batch"] for row in self.objects})
        for variant in self._lake.variants().values():
            shutil.rmtree(variant.path / "dagster", ignore_errors=True)
            _erase(variant, self.ids)
        _erase(self._lake, self.ids)


def _erase(lake: Lake, object_ids: Collection[str]) -> None:
    shutil.rmtree(lake.path / "reports", ignore_errors=True)
    shutil.rmtree(lake.path / "derived", ignore_errors=True)
    (lake.place / "progress").delete()
    about_objects = (table for table in lake.layout.tables.values() if "object_id" in table.schema.names)
    tables = [t for t in about_objects if t not in (REMOVALS, OBJECTS) and lake.delta_if_any(t.name)]
    # The catalog goes last, so that the same command still finds the object after an interruption.
    for table in (*tables, OBJECTS):
        where = among("object_id", object_ids)
        lake.delete(table, f"{where} OR {among('original_id', object_ids)}" if table is DUPLICATES else where)
        for hours, uncommitted_too in ((0, False), (UNCOMMITTED_HOURS, True)):
            lake.delta(table.name).vacuum(
                hours, dry_run=False, enforce_retention_duration=False, full=uncommitted_too
            )
    shutil.rmtree(lake.path / "derived", ignore_errors=True)  # a reader may have filled it again meanwhile
