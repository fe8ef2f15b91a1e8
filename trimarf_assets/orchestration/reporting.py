"""What Dagster shows of a table: its columns, its counts, its failed objects and a preview.

Each line that is about an object holds its id, by which a takedown finds the line.
"""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import dagster as dg

from trimarf_assets.engine.counts import Partition
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import thumbnail_url, views_of
from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.store import Lake, among, quoted
from trimarf_assets.lake.table import Column
from trimarf_assets.sources.addresses import without_query
from trimarf_assets.stages import Stage
from trimarf_assets.text import as_markdown

ROWS = "dagster/row_count"
NO_ROWS = "empty"
"""The data version of a partition that has no rows."""
LISTED = 50
_THE_REST = f'These are the first {LISTED}. `trimarf sql "FROM failures"` lists them all.'
_PREVIEWED, _ROWS_AN_OBJECT = 6, 5
_THUMBNAIL = 112


def column_schema(columns: Iterable[Column]) -> dict[str, dg.TableSchema]:
    listed = [dg.TableColumn(c.name, c.type, c.description) for c in columns]
    return {"dagster/column_schema": dg.TableSchema(listed)}


def partition_metadata(db: Connection, stage: Stage, failed: list[dict]) -> dict[str, Any]:
    """`db` holds just the partition, and `failed` is from `failures`."""
    passed = ", count(*) FILTER (passed) AS passed" if "passed" in stage.shows else ""
    counted = f'count(*) AS "dagster/partition_row_count", count(DISTINCT object_id) AS objects{passed}'
    [counts] = query.rows(db, f"SELECT {counted} FROM {stage.name}")
    order = ", ".join([*filter(None, [stage.best_first]), *map(quoted, stage.table.key)])
    return (
        counts | {"failed": len(failed)} | failure_list(failed) | preview(db, stage.name, stage.shows, order)
    )


def failures(db: Connection, stage: str | None = None) -> list[dict]:
    """Those of one stage, or all of the view. That leaves out the stages after review, which are optional."""
    rows = f"FROM failures WHERE {among('stage', [stage]) if stage else 'true'}"
    if stage in ALL_STAGES and ALL_STAGES[stage].after_review:
        rows = f"""
            SELECT object_id, uri, '{stage}' AS stage, own.error_kind AS kind, own.error AS reason
            FROM raw.{stage} AS own JOIN objects USING (object_id, content_hash) WHERE own.error IS NOT NULL
        """
    kept = f"({rows}) ANTI JOIN removals USING (object_id)"
    return query.rows(
        db, f"SELECT * REPLACE ({without_query('uri')} AS uri) FROM {kept} ORDER BY uri, object_id"
    )


def some_failures(lake: Lake, counts: Mapping[str, Partition], stage: str) -> list[dict]:
    """From as many of the partitions as it takes to fill a list."""
    batches: list[str] = []
    found = 0
    for batch, count in counts.items():
        if found < LISTED and (own := count.failed(stage)):
            batches, found = [*batches, batch], found + own
    return failures(query.connect(lake, batches), stage) if batches else []


def failure_list(failed: Sequence[dict]) -> dict[str, Any]:
    """Not a table, which would be too wide for the page."""
    lines = [f"- {_mark(row['object_id'])}{as_markdown(_failure(row))}" for row in failed[:LISTED]]
    lines += ["", _THE_REST] if len(failed) > LISTED else []
    return {"failed_objects": dg.MetadataValue.md("\n".join(lines))} if failed else {}


def log_failures(context: dg.AssetExecutionContext, failed: Sequence[dict]) -> None:
    """Not through `context.log`, which also leaves a copy in a file that a takedown can't rewrite."""
    lines = [f"{_failure(row)} (object {row['object_id']})" for row in failed[:LISTED]]
    for line in lines + ([_THE_REST] if len(failed) > LISTED else []):
        entry = dg.EventLogEntry(
            error_info=None,
            level=logging.WARNING,
            user_message=line,
            run_id=context.run.run_id,
            timestamp=time.time(),
            step_key=context.op_execution_context.op.name,
            job_name=context.job_name,
        )
        context.instance.handle_new_event(entry)


def preview(db: Connection, name: str, columns: Sequence[str], order: str = "object_id") -> dict[str, Any]:
    """A few objects' views, each beside those columns of its first rows."""
    kept = f"SELECT object_id FROM {name} ANTI JOIN removals USING (object_id)"
    names = dict(
        db.execute(f"""
            SELECT object_id, source_id FROM objects SEMI JOIN ({kept}) USING (object_id)
            ORDER BY source_id, object_id LIMIT {_PREVIEWED}
        """).fetchall()
    )  # fmt: skip
    if not names:
        return {}
    views = views_of(db, names, 2)
    shown = ", ".join(["object_id", *map(quoted, columns)])
    chosen = f"SELECT {shown} FROM {name} WHERE {among('object_id', names)}"
    rows = db.execute(f"{chosen} ORDER BY {order}").fetchall() if columns else [(each,) for each in names]
    lines = []
    for object_id, source_id in names.items():
        first, *others = dict.fromkeys(tuple(map(_text, row[1:])) for row in rows if row[0] == object_id)
        pictures = " ".join(f"![view]({_thumbnail(image)})" for image in views[object_id])
        lines.append(_line(object_id, [source_id, *first], pictures))
        lines += [_line(object_id, ["", *row]) for row in islice(others, _ROWS_AN_OBJECT - 1)]
        if (more := len(others) + 1 - _ROWS_AN_OBJECT) > 0:
            lines.append(_line(object_id, [f"and {more} more"]))
    headings = ["Views", "Object", *columns]
    head = [f"| {' | '.join(map(as_markdown, headings))} |", "|---" * len(headings) + "|"]
    return {"preview": dg.MetadataValue.md("\n".join([*head, *lines]))}


def _failure(row: Mapping[str, str]) -> str:
    return " ".join(f"{row['uri']} failed in {row['stage']} as {row['kind']}: {row['reason']}".split())


def _line(object_id: str, cells: Sequence[str], pictures: str = "") -> str:
    return f"| {_mark(object_id)}{' | '.join([pictures, *map(as_markdown, cells)])} |"


def _mark(object_id: str) -> str:
    """A link that has no text, and so does not show."""
    return f"[](#{object_id})"


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.4f}"
        case list():
            return ", ".join(map(_text, value))
    return str(value)


@lru_cache(maxsize=2 * _PREVIEWED)
def _thumbnail(image: bytes) -> str:
    """Every stage of a partition shows the same objects."""
    return thumbnail_url(image, _THUMBNAIL)
