"""A DuckDB connection with a view for each of a lake's tables and SQL models."""

import glob
import json
from collections.abc import Collection

import duckdb
import pyarrow as pa

from trimarf_assets.lake import replies, sql_models
from trimarf_assets.lake.recipe import is_hinted, stage_digests
from trimarf_assets.lake.schemas import MESH_STAGES, STAGES, TABLES
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.lake.table import BOOL, BYTES, FLOAT, INT, TEXT, TIME, Table
from trimarf_assets.settings import Settings

Connection = duckdb.DuckDBPyConnection

_SQL_TYPES = {
    TEXT: "VARCHAR",
    INT: "BIGINT",
    FLOAT: "DOUBLE",
    BOOL: "BOOLEAN",
    BYTES: "BLOB",
    TIME: "TIMESTAMPTZ",
    pa.float32(): "FLOAT",
}


def connect(
    lake: Lake, batches: Collection[str] | None = None, settings: Settings | None = None
) -> Connection:
    """A snapshot of the lake, or of some of its partitions.

    `settings` asks what would be pending under those in place of the lake's own. The schema `raw` holds
    the tables as stored. The plain names leave out failure rows, and rows about a file's former content.
    """
    settings = settings or lake.settings()
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; CREATE SCHEMA raw")
    for name, table in TABLES.items():
        db.execute(f"CREATE VIEW raw.{name} AS {scan(table, lake.files(name, batches))}")
        if name in STAGES:
            db.execute(
                f"CREATE VIEW {name} AS SELECT * EXCLUDE (error_kind, error) FROM raw.{name} "
                "SEMI JOIN raw.objects USING (object_id, content_hash) WHERE error IS NULL"
            )
        else:
            db.execute(f"CREATE VIEW {name} AS FROM raw.{name}")
    db.execute(f"CREATE VIEW raw.recipe AS {_recipe(settings)}")
    db.execute(f"CREATE VIEW spending AS {_values(replies.SPENDING, replies.spending(lake))}")
    for model in sql_models.models().values():
        db.execute(f"CREATE VIEW {model.name} AS {model.sql}")
    return db


def choose(db: Connection, object_ids: Collection[str] | None) -> Connection:
    """Add the view `chosen`, of the ids of those objects or of all."""
    if object_ids is None:
        return db.execute("CREATE OR REPLACE TEMP VIEW chosen AS SELECT object_id FROM objects")
    return db.register("chosen", pa.table({"object_id": pa.array(list(object_ids), pa.string())}))


def scan(table: Table, files: list[str]) -> str:
    """A SELECT over a table's Parquet files."""
    if not files:
        return _values(table, [])
    paths = ", ".join(literal(glob.escape(file)) for file in files)
    # Not hive_partitioning, which would take any `a=b` folder above the lake for a column.
    partition = r"regexp_extract(filename, 'batch=([^/\\]+)[/\\][^/\\]+$', 1) AS batch"
    columns = ", ".join(partition if name == "batch" else f'"{name}"' for name in table.schema.names)
    return f"SELECT {columns} FROM read_parquet([{paths}], hive_partitioning = false)"


def sql_type(type_: pa.DataType) -> str:
    return f"{_SQL_TYPES[type_.value_type]}[]" if pa.types.is_list(type_) else _SQL_TYPES[type_]


def rows(db: Connection, sql: str) -> list[dict]:
    return db.execute(sql).to_arrow_table().to_pylist()


def count(db: Connection, relation: str) -> int:
    return db.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0]


def _values(table: Table, values: list[tuple]) -> str:
    """A SELECT of the table's types, over rows that are given as JSON so that it is one short expression."""
    columns = ", ".join(
        f'(row ->> {number})::{sql_type(column.type)} AS "{column.name}"'
        for number, column in enumerate(table.columns)
    )
    return f"SELECT {columns} FROM unnest({literal(json.dumps(values))}::JSON::JSON[]) AS given(row)"


def _recipe(settings: Settings) -> str:
    stages = ", ".join(
        f"('{name}', {step}, '{digest}', {is_hinted(settings, name)}, {STAGES[name] in MESH_STAGES})"
        for step, (name, digest) in enumerate(stage_digests(settings).items(), start=1)
    )
    return f"FROM (VALUES {stages}) AS recipe(stage, step, digest, hinted, reads_file)"
