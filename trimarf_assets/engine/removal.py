"""Takedowns: an object leaves every table, cache and old version of a lake, and does not come back."""

import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import duckdb
import pyarrow as pa
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.faults import FAULTS
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS, REMOVALS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.table import Table
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.sources import cache
from trimarf_assets.sources.catalog import fix_export_ids
from trimarf_assets.sources.identity import contents
from trimarf_assets.sources.made import made_from
from trimarf_assets.sources.origins import downloaded

UNCOMMITTED_HOURS = 1
"""A file that is in no commit may be about to enter one, until it is this old."""
_ATTEMPTS, _PAUSE = 8, wait_exponential(multiplier=0.1, max=5)

Result = TypeVar("Result")


class Removal:
    """Each name is an `object_id`, a `source_id`, a `uri` or a `sha256`. Nothing is written until `apply`."""

    def __init__(self, lake: Lake, names: Sequence[str]) -> None:
        self._lake = lake
        db = query.connect(lake)
        columns = ("object_id", "source_id", "uri", "sha256")
        self.objects = query.rows(db, f"FROM objects WHERE {' OR '.join(among(c, names) for c in columns)}")
        # One that is already recorded may have been cut short, so it is gone through again.
        named = among("object_id", [*names, *(row["object_id"] for row in self.objects)])
        self._recorded = {row["object_id"] for row in query.rows(db, f"FROM removals WHERE {named}")}
        for name in set(names) - self._recorded:
            matches = [row for row in self.objects if name in (row[column] for column in columns)]
            if not matches:
                raise TrimarfError(f"The lake has no object named {name!r}. Nothing was removed.")
            if len({row["content_hash"] for row in matches}) > 1 and name != matches[0]["sha256"]:
                raise TrimarfError(
                    f"{name!r} names {len(matches)} different objects. Give an object_id or a uri."
                )
        self.ids = sorted({row["object_id"] for row in self.objects} | self._recorded)
        alike = among("content_hash", {row["content_hash"] for row in self.objects if row["content_hash"]})
        self.copies = query.rows(
            db, f"SELECT uri FROM objects WHERE {alike} AND NOT {among('object_id', self.ids)}"
        )
        others = f"(FROM objects WHERE NOT {among('object_id', self.ids)})"
        read = downloaded(db, self.ids)
        self._sha256s = set(
            filter(None, (row["sha256"] or read.get(row["object_id"]) for row in self.objects))
        )
        self.made = query.rows(db, made_from(others, self._sha256s))

    def apply(self, forget_history: Callable[[Collection[str], Collection[str]], None]) -> None:
        """`forget_history` is given the objects' ids and their paths, to erase what Dagster holds."""
        upgrade(self._lake)
        fix_export_ids(self._lake)
        read = downloaded(query.connect(self._lake, {row["batch"] for row in self.objects}), self.ids)
        new = [
            row | {"removed_at": datetime.now(UTC), "contents": sorted(digests)}
            for row in self.objects
            if row["object_id"] not in self._recorded
            for digests in [contents(row) | contents(row | {"sha256": read.get(row["object_id"])})]
        ]
        if new:
            self._lake.append(REMOVALS, pa.Table.from_pylist(new, REMOVALS.schema))
        for subject in (*self.ids, *self._sha256s):  # An image editor's replies are kept by content.
            open_replies(self._lake).forget(subject)
        cache.evict(self.ids)
        for variant in self._lake.variants().values():
            shutil.rmtree(variant.path / "dagster", ignore_errors=True)
            _erase(variant, self.ids, lambda: None)
        _erase(self._lake, self.ids, lambda: forget_history(self.ids, [row["uri"] for row in self.objects]))


def removed_objects(lake: Lake) -> list[str]:
    return [row["object_id"] for row in lake.main.small_rows(REMOVALS.name)]


def despite_takedowns(lake: Lake, work: Callable[[], Result]) -> Result:
    """Do work that may be repeated, and again if a takedown deletes the files that it reads."""

    def is_in_the_way(error: BaseException) -> bool:
        if isinstance(error, TrimarfError) or not isinstance(error, (*FAULTS, duckdb.Error)):
            return False
        times = (row["removed_at"] for row in lake.main.small_rows(REMOVALS.name))
        return any(time > started - timedelta(hours=UNCOMMITTED_HOURS) for time in times)

    started = datetime.now(UTC)
    return Retrying(
        retry=retry_if_exception(is_in_the_way), stop=stop_after_attempt(_ATTEMPTS), wait=_PAUSE, reraise=True
    )(work)


def erase_rows(lake: Lake, table: Table, object_ids: Collection[str]) -> None:
    """From the table as it is, and from its old versions."""
    where = among("object_id", object_ids)
    lake.delete(table, f"{where} OR {among('original_id', object_ids)}" if table is DUPLICATES else where)
    for hours, uncommitted_too in ((0, False), (UNCOMMITTED_HOURS, True)):
        lake.delta(table.name).vacuum(
            hours, dry_run=False, enforce_retention_duration=False, full=uncommitted_too
        )


def erase_late(lake: Lake, table: Table, written: Iterable[str]) -> None:
    """After a commit about these objects, which their takedown may have come too early to find."""
    if late := set(removed_objects(lake)).intersection(written):
        erase_rows(lake, table, late)


def _erase(lake: Lake, object_ids: Collection[str], forget_history: Callable[[], None]) -> None:
    shutil.rmtree(lake.path / "reports", ignore_errors=True)
    shutil.rmtree(lake.path / "derived", ignore_errors=True)
    (lake.place / "progress").delete()
    about_objects = (table for table in lake.layout.tables.values() if "object_id" in table.schema.names)
    tables = [t for t in about_objects if t not in (REMOVALS, OBJECTS) and lake.delta_if_any(t.name)]
    for table in tables:
        erase_rows(lake, table, object_ids)
    forget_history()
    # The catalog goes last, so that the same command still finds the object after an interruption.
    erase_rows(lake, OBJECTS, object_ids)
    shutil.rmtree(lake.path / "derived", ignore_errors=True)  # a reader may have filled it again meanwhile
