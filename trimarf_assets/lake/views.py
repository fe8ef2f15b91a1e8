"""The SQL of a lake's views, but for the lists of files that change from commit to commit."""

import glob
import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from trimarf_assets.lake import fields, sql_models
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.sql_models import SqlFile
from trimarf_assets.lake.store import literal
from trimarf_assets.lake.table import USAGE, Column, Table

NAMES = re.compile(r"(?:raw\.)?\w+")
_STRINGS = re.compile(r"'[^']*'")

# Calibration moves the threshold and leaves the rows be. One that other settings made keeps its own.
_AT_THE_PRESENT_THRESHOLD = """
    SELECT gated.* REPLACE (
        coalesce(present.threshold, gated.threshold) AS threshold,
        coalesce(gated.similarity >= present.threshold, gated.passed) AS passed
    )
    FROM ({}) AS gated
    LEFT JOIN (FROM stg_wanted WHERE stage = 'gated_captions') AS present
        ON present.object_id = gated.object_id AND present.recipe = gated.recipe
        AND gated.threshold IS NOT NULL
"""
_ABOUT_STAGE_ROWS = """-- The bookkeeping columns of every stage's rows, failure rows included.
--
-- stage: The stage's table.
-- made_for_caption: For a stage after review, the accepted caption that the row was made for.
"""


@cache
def models(layout: Layout) -> dict[str, SqlFile]:
    """Those of `dbt_like/`, and the two that are made from the stages' declarations and the user's fields."""
    made = {"stg_stage_rows": _stage_rows(layout), fields.VIEW: fields.OUTLINE}
    return {name: SqlFile(name, "staging", sql) for name, sql in made.items()} | sql_models.models()


@cache
def definitions(layout: Layout) -> dict[str, str]:
    """The views that stand on the schema `raw`, which holds the tables as stored.

    The plain name of a stage leaves out failure rows, and rows about a file's former content.
    """
    plain = {name: f"FROM raw.{name}" for name in layout.tables}
    for name, stage in layout.stages.items():
        plain[name] = (
            f"SELECT * EXCLUDE (error_kind, error) FROM raw.{name} "
            "SEMI JOIN raw.objects USING (object_id, content_hash) WHERE error IS NULL"
        )
        if stage.after_review:
            plain[name] = f"FROM ({plain[name]}) SEMI JOIN stg_accepted USING (object_id, caption)"
    plain["gated_captions"] = _AT_THE_PRESENT_THRESHOLD.format(plain["gated_captions"])
    return plain | {name: model.without_comments() for name, model in models(layout).items()}


def _stage_rows(layout: Layout) -> str:
    selects = []
    for name, stage in layout.stages.items():
        usage = (c.name if c in stage.table.columns else f"NULL::{c.type} AS {c.name}" for c in USAGE)
        selects.append(
            f"SELECT '{name}' AS stage, object_id, recipe, inputs, fingerprint, result, error_kind, error,\n"
            f"    {'caption' if stage.after_review else 'NULL::VARCHAR'} AS made_for_caption,\n"
            f"    seconds, {', '.join(usage)}, run_id, updated_at\n"
            f"FROM raw.{name}\n"
        )
    return _ABOUT_STAGE_ROWS + "UNION ALL\n".join(selects)


def reads(select: str, layout: Layout) -> list[str]:
    """Any word that is a view's name counts: one too many does no harm, and a parser would take longer."""
    names = dict.fromkeys(NAMES.findall(_STRINGS.sub("", select)))
    return [name for name in names if name in definitions(layout) or name.startswith("raw.")]


def with_inputs(select: str, layout: Layout) -> list[str]:
    """The views that a query names, and all that they stand on."""
    found = reads(select, layout)
    for name in found:  # it grows as it is read
        found += [read for read in reads(definitions(layout).get(name, ""), layout) if read not in found]
    return found


def creation(name: str, select: str) -> str:
    """Else DuckDB would plan a view when it is made, and again in each view that is made from it."""
    return f"CREATE OR REPLACE VIEW {name} WITH (defer_binding) AS\n{select.strip()}"


def parquet(files: Iterable[object], table: Table | None = None) -> str:
    """With `table`, a column that an older file lacks is read as null."""
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    columns = [
        f"'{c.name}': {{name: '{c.name}', type: '{c.type}', default_value: NULL}}"
        for c in (table.columns if table else ())
        if c.name != "batch"
    ]
    schema = f", schema = MAP {{{', '.join(columns)}}}" if columns else ""
    # Not hive_partitioning, which would take any `a=b` folder above the lake for a column.
    return f"read_parquet([{paths}], hive_partitioning = false{schema})"


def stored_columns(table: Table) -> str:
    def read(column: Column) -> str:
        if column.name == "batch":  # Delta keeps the partition in a file's path, and not in the file
            return r"regexp_extract(filename, 'batch=([^/\\]+)[/\\][^/\\]+$', 1) AS batch"
        name = f'"{column.name}"'
        return f"coalesce({name}, {column.stands_in}) AS {name}" if column.stands_in else name

    return ", ".join(map(read, table.columns))


def scan(table: Table, files: Sequence[str]) -> str:
    """A SELECT over a table's Parquet files."""
    return f"SELECT {stored_columns(table)} FROM {parquet(files, table)}" if files else values(table, [])


def values(table: Table, rows: Sequence[Sequence[Any]]) -> str:
    """A SELECT of these rows, in the table's types."""
    if rows:
        return from_json(table, literal(json.dumps(rows)))
    nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
    return f"SELECT {nulls} WHERE false"


def from_json(table: Table, expression: str) -> str:
    """A SELECT over the JSON that an expression gives, which is a list of rows that are lists."""
    columns = ", ".join(
        f'(row ->> {number})::{column.type} AS "{column.name}"' for number, column in enumerate(table.columns)
    )
    return f"SELECT {columns} FROM unnest({expression}::JSON::JSON[]) AS given(row)"
