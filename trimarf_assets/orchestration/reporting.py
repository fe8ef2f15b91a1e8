"""What Dagster shows for a table: its schema, its counts, its checks and a preview."""

from functools import lru_cache
from typing import Any

import dagster as dg

from trimarf_assets.digest import digest
from trimarf_assets.engine.planner import work_left
from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import thumbnail_url, views_of
from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.store import among
from trimarf_assets.lake.table import Table
from trimarf_assets.stages import Stage
from trimarf_assets.text import as_markdown

CHECKS = {
    "keys_are_unique": "No row is there twice.",
    "nothing_is_pending": "Every object of the partition is done or has failed.",
    "most_objects_succeed": "Fewer than half of the partition's objects failed at this stage.",
}
PREVIEWED_KEY = "previewed_objects"
"""By which a takedown finds the previews that show its object."""
_PREVIEWED = 6
_THUMBNAIL = 112


def column_schema(table: Table) -> dict[str, dg.TableSchema]:
    columns = [dg.TableColumn(c.name, c.type, c.description) for c in table.columns]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def partition_result(
    db: Connection, stage: Stage, key: dg.AssetKey, facts: dict[str, Any]
) -> dg.MaterializeResult:
    """`db` holds just the partition."""
    name = stage.table.name
    [summary] = query.rows(
        db,
        f"""SELECT
            count(*) FILTER (error IS NULL) AS rows,
            count(DISTINCT object_id) FILTER (error IS NULL) AS objects,
            count(*) - count(DISTINCT ({", ".join(f'"{column}"' for column in stage.table.key)})) AS repeats,
            count(error) AS errors,
            coalesce(list(DISTINCT object_id || fingerprint), []) AS fingerprints
        FROM raw.{name}""",
    )
    failed = summary["errors"] if stage.after_review else query.count(db, f"failures WHERE stage = '{name}'")
    pending = query.count(db, f"{work_left([name])} WHERE stage = '{name}'")
    metadata = facts | {
        "dagster/partition_row_count": summary["rows"],
        "objects": summary["objects"],
        "failed": failed,
        **preview(db, name, stage.shows),
    }
    if "cost" in stage.table.schema.names:
        [usage] = query.rows(
            db,
            "SELECT sum(images)::BIGINT AS images, sum(input_tokens)::BIGINT AS input_tokens, "
            f"sum(output_tokens)::BIGINT AS output_tokens, sum(cost) AS cost_usd FROM raw.{name}",
        )
        metadata |= usage
    warn = dg.AssetCheckSeverity.WARN
    return dg.MaterializeResult(
        asset_key=key,
        metadata=metadata,
        data_version=dg.DataVersion(digest(sorted(summary["fingerprints"]))),
        check_results=[
            dg.AssetCheckResult(check_name="keys_are_unique", passed=not summary["repeats"]),
            dg.AssetCheckResult(
                check_name="nothing_is_pending",
                passed=not pending,
                severity=warn,
                metadata={"pending": pending},
            ),
            dg.AssetCheckResult(
                check_name="most_objects_succeed",
                passed=failed < max(1, summary["objects"]),
                severity=warn,
                metadata={"failed": failed},
            ),
        ],
    )


def preview(db: Connection, table: str, column: str | None) -> dict[str, Any]:
    """A few objects' views, each beside what `column` says of it, or else its caption so far."""
    kept = f"{table} ANTI JOIN removals USING (object_id)"
    chosen = query.rows(
        db,
        f"SELECT DISTINCT object_id FROM {kept} ORDER BY 1 LIMIT {_PREVIEWED}",
    )
    views = views_of(db, [row["object_id"] for row in chosen], 2)
    ids = among("object_id", views)
    texts = (
        f"SELECT object_id, max({column or 'caption'}) AS text FROM {table if column else 'gated_captions'}"
    )
    rows = db.execute(
        f"SELECT object_id, source_id, text FROM objects LEFT JOIN ({texts} WHERE {ids} GROUP BY ALL) "
        f"USING (object_id) WHERE {ids} ORDER BY source_id"
    ).fetchall()
    lines = ["| Views | Object | Caption |", "|---|---|---|"]
    for object_id, source_id, text in rows:
        pictures = " ".join(f"![view]({_thumbnail(image)})" for image in views[object_id])
        lines.append(f"| {pictures} | {as_markdown(source_id)} | {as_markdown(text)} |")
    return {"preview": dg.MetadataValue.md("\n".join(lines)), PREVIEWED_KEY: " ".join(views)}


@lru_cache(maxsize=2 * _PREVIEWED)
def _thumbnail(image: bytes) -> str:
    """Every stage of a partition shows the same objects."""
    return thumbnail_url(image, _THUMBNAIL)
