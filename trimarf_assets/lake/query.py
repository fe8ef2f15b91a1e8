"""A DuckDB connection with a view for each of a lake's tables and SQL models."""

import glob
import json
import re
import tempfile
import uuid
from collections.abc import Callable, Collection
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from trimarf_assets.lake import sql_models
from trimarf_assets.lake.recipe import is_hinted, stage_digests
from trimarf_assets.lake.replies import SPENDING, open_replies
from trimarf_assets.lake.schemas import MESH_STAGES, STAGES, TABLES
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.lake.table import BOOL, BYTES, FLOAT, INT, TEXT, TIME, Table
from trimarf_assets.machine import allotted_cores
from trimarf_assets.settings import Settings

CURRENT = "SEMI JOIN stg_wanted USING (object_id, fingerprint)"
"""Keeps the rows of a stage that the lake's present settings made."""

_SQL_TYPES = {
    TEXT: "VARCHAR",
    INT: "BIGINT",
    FLOAT: "DOUBLE",
    BOOL: "BOOLEAN",
    BYTES: "BLOB",
    TIME: "TIMESTAMPTZ",
    pa.float32(): "FLOAT",
}


# Over a few partitions, reading these once costs less than planning them anew in each view.
_OFTEN_READ, _FEW = ("raw.objects", "stg_wanted", "stg_stage_rows", "failures"), 20
_NAMES = re.compile(r"(?:raw\.)?\w+")
_STRINGS = re.compile(r"'[^']*'")
_LISTS_TABLES = re.compile(r"\b(show\b|describe\s*;?\s*$|pragma|information_schema|duckdb_|sqlite_|pg_)")


class Connection:
    """A lake, or some of its partitions, in DuckDB. Each table is read as it was when a query first named it.

    The schema `raw` holds the tables as stored. The plain names leave out failure rows, and rows about a
    file's former content. Views are made on demand, as making them all takes longer than most queries.
    """

    def __init__(self, lake: Lake, batches: Collection[str] | None, settings: Settings) -> None:
        self._lake, self._batches = lake, batches
        self._unmade: dict[str, Callable[[], str]] = {
            "raw.recipe": partial(_recipe, settings),
            "spending": lambda: _values(SPENDING, open_replies(lake).spending()),
        }
        for name in TABLES:
            self._unmade[f"raw.{name}"] = partial(self._stored, name)
            self._unmade[name] = partial(_current, name)
        self._unmade |= {name: model.without_comments for name, model in sql_models.models().items()}

    def sql(self, text: str) -> duckdb.DuckDBPyRelation:
        return self._prepared(text).sql(text)

    def execute(self, text: str) -> duckdb.DuckDBPyConnection:
        return self._prepared(text).execute(text)

    def register(self, name: str, rows: Any) -> None:
        self._db.register(name, rows)

    def close(self) -> None:
        self._db.close()

    def _prepared(self, text: str) -> duckdb.DuckDBPyConnection:
        """Any word that is a view's name counts: making one too many does no harm."""
        text = text.lower()
        self._make(
            list(self._unmade) if _LISTS_TABLES.search(text) else _NAMES.findall(text.replace('"', ""))
        )
        return self._db

    def _make(self, names: list[str]) -> None:
        for name in names:
            if definition := self._unmade.pop(name, None):
                select = definition()
                if not name.startswith("raw."):
                    self._make(_NAMES.findall(_STRINGS.sub("", select)))
                kind = "TABLE" if name in _OFTEN_READ and self._partitions <= _FEW else "VIEW"
                self._db.execute(f"CREATE {kind} {name} AS {select}")

    def _stored(self, name: str) -> str:
        return scan(TABLES[name], self._files(name))

    def _files(self, name: str) -> list[str]:
        return [] if self._batches == () else self._lake.files(name, self._batches)

    @cached_property
    def _partitions(self) -> int:
        return len(self._files("objects") if self._batches is None else self._batches)

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        spill = Path(tempfile.gettempdir(), f"trimarf-{uuid.uuid4().hex}")  # else it is the working folder
        config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(spill)}
        db = duckdb.connect(config=config | ({"threads": cores} if (cores := allotted_cores()) else {}))
        if self._lake.place.is_remote:
            from trimarf_assets.lake.s3 import ForDuckDB

            db.register_filesystem(ForDuckDB())
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET parquet_metadata_cache = true")
        return db.execute("CREATE SCHEMA raw")


def connect(
    lake: Lake, batches: Collection[str] | None = None, settings: Settings | None = None
) -> Connection:
    """`settings` asks what would be pending under those in place of the lake's own.

    With `batches=()` every table is empty, and the lake need not exist.
    """
    return Connection(lake, batches, settings or lake.settings())


def choose(db: Connection, object_ids: Collection[str] | pa.ChunkedArray | None) -> Connection:
    """Add the view `chosen`, of the ids of those objects or of all."""
    if object_ids is None:
        db.execute("CREATE OR REPLACE TEMP VIEW chosen AS SELECT object_id FROM objects")
    else:
        ids = object_ids if isinstance(object_ids, pa.ChunkedArray) else pa.array(list(object_ids), TEXT)
        db.register("chosen", pa.table({"object_id": ids}))
    return db


def _current(name: str) -> str:
    if name not in STAGES:
        return f"FROM raw.{name}"
    return (
        f"SELECT * EXCLUDE (error_kind, error) FROM raw.{name} "
        "SEMI JOIN raw.objects USING (object_id, content_hash) WHERE error IS NULL"
    )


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
    return db.sql(sql).to_arrow_table().to_pylist()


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
