"""The SQL of a lake's views, but for the lists of files that change from commit to commit."""

import glob
import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from trimarf_assets.lake import sql_models
from trimarf_assets.lake.schemas import STAGES, TABLES
from trimarf_assets.lake.store import literal
from trimarf_assets.lake.table import Table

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
        ON present.object_id = gated.object_id AND present.fingerprint = gated.fingerprint
        AND gated.threshold IS NOT NULL
"""


@cache
def definitions() -> dict[str, str]:
    """The views that stand on the schema `raw`, which holds the tables as stored.

    The plain name of a stage leaves out failure rows, and rows about a file's former content.
    """
    current = (
        "SELECT * EXCLUDE (error_kind, error) FROM raw.{} "
        "SEMI JOIN raw.objects USING (object_id, content_hash) WHERE error IS NULL"
    )
    plain = {name: (current if name in STAGES else "FROM raw.{}").format(name) for name in TABLES}
    plain["gated_captions"] = _AT_THE_PRESENT_THRESHOLD.format(plain["gated_captions"])
    # A paragraph follows a caption, and lapses when that is edited or rejected.
    accepted = "SELECT object_id, caption FROM captions WHERE status = 'accepted'"
    plain["descriptions"] = (
        f"FROM ({current.format('descriptions')}) SEMI JOIN ({accepted}) USING (object_id, caption)"
    )
    return plain | {name: model.without_comments() for name, model in sql_models.models().items()}


def reads(select: str) -> list[str]:
    """Any word that is a view's name counts: one too many does no harm, and a parser would take longer."""
    names = NAMES.findall(_STRINGS.sub("", select))
    return [name for name in dict.fromkeys(names) if name in definitions() or name.startswith("raw.")]


def with_inputs(names: Iterable[str]) -> list[str]:
    """These views and all that they stand on."""
    found = list(names)
    for name in found:  # it grows as it is read
        found += [read for read in reads(definitions().get(name, "")) if read not in found]
    return found


def creation(name: str, select: str) -> str:
    """Else DuckDB would plan a view when it is made, and again in each view that is made from it."""
    return f"CREATE OR REPLACE VIEW {name} WITH (defer_binding) AS\n{select.strip()}"


def parquet(files: Iterable[object]) -> str:
    """Not hive_partitioning, which would take any `a=b` folder above the lake for a column."""
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false)"


def stored_columns(table: Table) -> str:
    """Delta keeps the partition in a file's path, and not in the file."""
    partition = r"regexp_extract(filename, 'batch=([^/\\]+)[/\\][^/\\]+$', 1) AS batch"
    return ", ".join(partition if column.name == "batch" else f'"{column.name}"' for column in table.columns)


def scan(table: Table, files: Sequence[str]) -> str:
    """A SELECT over a table's Parquet files."""
    return f"SELECT {stored_columns(table)} FROM {parquet(files)}" if files else values(table, [])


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
