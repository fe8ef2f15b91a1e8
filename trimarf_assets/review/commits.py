"""Adding to the tables that people write, from any number of processes at once."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa
from deltalake.exceptions import CommitFailedError

from trimarf_assets.engine.removal import erase_late, removed_objects
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.delta import row_groups
from trimarf_assets.lake.store import Lake, on_conflict
from trimarf_assets.lake.table import Table

GONE = "Its file has changed, or it has been removed."
_FILES = 50
"""Each key press makes a file, and every query opens them all. So they are merged at this many."""


class Recorded(NamedTuple):
    stored: list[dict]
    conflicts: dict[str, str]
    """By object, why its row was not stored."""


@on_conflict
def commit(lake: Lake, table: Table, make: Callable[[], list[dict]]) -> list[dict]:
    """Adds the rows that `make` gives. If anyone writes between its reading and this, it is asked again."""
    snapshot = lake.writable(table)
    if rows := make():
        about = {row["object_id"] for row in rows}
        if about.intersection(removed_objects(lake)):  # a page may have shown it since before its takedown
            raise TrimarfError(GONE)
        lake.extend(table, pa.Table.from_pylist(rows, table.schema), snapshot)
        erase_late(lake, table, about)
        if len(lake.files(table.name)) >= _FILES:
            with suppress(CommitFailedError):  # another reviewer's page merged them first
                lake.delta(table.name).optimize.compact(writer_properties=row_groups(table))
    return rows


def now_after(earlier: datetime | None) -> datetime:
    """The latest row holds, and this machine's clock may be behind another reviewer's."""
    now = datetime.now(UTC)
    return max(now, earlier + timedelta(microseconds=1)) if earlier else now
