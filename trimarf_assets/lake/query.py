"""A DuckDB connection with a view for each of a lake's tables and SQL models."""

import os
import re
import tempfile
from collections.abc import Callable, Collection
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import derived, fields, views
from trimarf_assets.lake.delta import partition_of
from trimarf_assets.lake.recipe import RECIPE, Recipe
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake, among, literal
from trimarf_assets.machine import allotted_cores

if TYPE_CHECKING:
    import pyarrow as pa

    from trimarf_assets.lake.state import State

CURRENT = "SEMI JOIN stg_wanted USING (object_id, recipe)"
"""Keeps the rows of a stage that its present settings made, or an earlier release's."""
CURRENT_VIEWS = """
    SELECT object_id, embedding FROM view_embeddings
    SEMI JOIN (FROM stg_wanted WHERE stage = 'view_embeddings') USING (object_id, recipe)
"""

KEPT = (
    *("failures", "pending", "object_costs"),
    *("stg_verdicts", "stg_origins", "stg_view_totals", "stg_run_totals", "stg_mesh_facts", "stg_opinions"),
)
"""The models that a large lake keeps as files. Each row of theirs depends on one partition alone."""

# Over a few partitions, reading these once costs less than planning them anew in each view.
_OFTEN_READ = ("raw.objects", "stg_stage_rows", "failures", "stg_verdicts")
# These take long to work out, so they are held for any number of partitions short of the whole lake.
_COSTLY = ("raw.recipe", "stg_current", "stg_due")
_LISTS_TABLES = re.compile(r"\b(show\b|describe\s*;?\s*$|pragma|information_schema|duckdb_|sqlite_|pg_)")


class Connection:
    """A lake, or some of its partitions, in DuckDB. Each table is read as it was when a query first named it.

    Views are made on demand, as making them all takes longer than most queries.
    """

    def __init__(
        self, lake: Lake, batches: Collection[str] | None, recipes: list[Recipe], may_keep: bool
    ) -> None:
        self._lake, self._batches, self.recipes, self._may_keep = lake, batches, recipes, may_keep
        self._layout, self._views = lake.layout, views.definitions(lake.layout)
        self._unmade = {*supplied(lake), *self._views}
        self._listed: dict[str, list[str]] = {}

    def sql(self, text: str) -> duckdb.DuckDBPyRelation:
        return self._prepared(text).sql(text)

    def execute(self, text: str) -> duckdb.DuckDBPyConnection:
        return self._prepared(text).execute(text)

    def register(self, name: str, rows: Any) -> None:
        self._db.register(name, rows)

    def close(self) -> None:
        self._db.close()

    def definition(self, name: str) -> str:
        """The SELECT behind a view."""
        if name == "raw.recipe":
            return views.values(RECIPE, self.recipes)
        if name == "spending":
            from trimarf_assets.lake.replies import SPENDING, open_replies

            return views.values(SPENDING, open_replies(self._lake).spending())
        if name == fields.VIEW:
            return fields.select(self.user_columns)
        if name not in self._views:
            table = name.removeprefix("raw.")
            return views.scan(self._layout.tables[table], self._files(table))
        if self._is_kept(name):
            return f"FROM {views.parquet(self.derived(name, name, partial(self._keep, name)))}"
        return self._views[name]

    @cached_property
    def user_columns(self) -> list[fields.UserColumn]:
        """The columns that `captions` has for fields and manifests."""
        self._make(["raw.sources"])
        headings = self._db.execute("SELECT unnest(headings) FROM (FROM raw.sources ORDER BY source)")
        return fields.user_columns(self.recipes, [heading for (heading,) in headings.fetchall()])

    def derived(
        self, name: str, select: str, write: Callable[[list[str], Path], None], stage: str | None = None
    ) -> list[Path]:
        """`derived_files` for what is made from a query. With `stage`, other stages' settings don't count."""
        inputs = views.with_inputs(select, self._layout)
        tables = (t.name for t in self._layout.tables.values() if f"raw.{t.name}" in inputs and t.partitioned)
        recipes = [each.digest for each in self.recipes if each.stage == stage] or self.recipes
        method = [recipes, select, [self._views.get(view) for view in inputs]]
        return derived.derived_files(self._lake, name, {t: self._files(t) for t in tables}, method, write)

    def within(self, batches: Collection[str]) -> "Connection":
        return Connection(self._lake, batches, self.recipes, may_keep=False)

    def refresh(self) -> None:
        """Read the tables that have changed as they are now, in half the time of connecting again."""
        assert self._batches is not None, "what is held of a whole lake depends on its size"
        listed = self._listed.items()
        changed = [name for name, files in listed if files != self._lake.files(name, self._batches)]
        stale = {"spending", *(self._views if changed else ()), *(f"raw.{name}" for name in changed)}
        for name in stale - self._unmade:
            if self._is_held(name):
                self._db.execute(f"DROP TABLE IF EXISTS {name}")
        self._unmade |= stale
        self._listed = {name: files for name, files in listed if name not in changed}
        vars(self).pop("user_columns", None)

    def _keep(self, name: str, batches: list[str], path: Path) -> None:
        block = Connection(self._lake, batches, self.recipes, may_keep=True)
        select = self._views[name]
        block._make(views.reads(select, self._layout))
        block._db.execute(f"COPY ({select}\n) TO {literal(str(path))} (FORMAT parquet, COMPRESSION lz4)")
        block.close()

    def _is_kept(self, name: str) -> bool:
        is_whole = self._batches is None
        return self._may_keep and name in KEPT and (not is_whole or self._partitions > derived.FEW)

    def _prepared(self, text: str) -> duckdb.DuckDBPyConnection:
        text = text.lower()
        everything = _LISTS_TABLES.search(text)
        if everything or text.lstrip().startswith("describe"):
            self._may_keep = False  # columns are not worth reading a large lake for
        self._make(sorted(self._unmade) if everything else views.NAMES.findall(text.replace('"', "")))
        return self._db

    def _make(self, names: list[str]) -> None:
        for name in names:
            if name in self._unmade:
                self._unmade.remove(name)
                select = self.definition(name)
                if name in self._views:
                    self._make(views.reads(select, self._layout))
                held = f"CREATE TABLE {name} AS {select}"
                self._db.execute(held if self._is_held(name) else views.creation(name, select))

    def _is_held(self, name: str) -> bool:
        if name in _COSTLY and self._batches is not None:
            return True
        return name in (*_OFTEN_READ, *_COSTLY) and self._partitions <= derived.FEW

    def _files(self, name: str) -> list[str]:
        if name not in self._listed:
            self._listed[name] = [] if self._batches == () else self._lake.files(name, self._batches)
        return self._listed[name]

    @cached_property
    def _partitions(self) -> int:
        return len(self._files("objects") if self._batches is None else self._batches)

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        return empty_database(self._lake)


def empty_database(lake: Lake) -> duckdb.DuckDBPyConnection:
    """In memory, able to read the lake's files, and never downloading an extension."""
    spill = Path(tempfile.gettempdir(), f"trimarf-{os.urandom(16).hex()}")  # else it is the working folder
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": str(spill)}
    db = duckdb.connect(config=config | ({"threads": cores} if (cores := allotted_cores()) else {}))
    if lake.place.is_remote:
        from trimarf_assets.lake.s3 import ForDuckDB

        db.register_filesystem(ForDuckDB(lake.place.bucket))
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET parquet_metadata_cache = true")
    return db.execute("CREATE SCHEMA raw")


def frugal(db: Connection, memory: str, scratch: Path | None = None) -> Connection:
    """Beyond that memory it spills to disk. One thread, as each holds a row group of its own."""
    db.execute(f"""
        SET memory_limit = '{memory}'; SET threads = 1;
        SET parquet_metadata_cache = false; SET enable_external_file_cache = false
    """)
    if scratch:
        db.execute(f"SET temp_directory = {literal(str(scratch))}")
    return db


def supplied(lake: Lake) -> list[str]:
    """The views that hold the lake's data, under those of `views.definitions`."""
    return [*(f"raw.{name}" for name in lake.layout.tables), "raw.recipe", "spending"]


def connect(lake: Lake, batches: Collection[str] | None = None, state: "State | None" = None) -> Connection:
    """`state` asks what would be pending under other settings, or spares reading the lake's own again.

    With `batches=()` and a state every table is empty, and the lake need not exist.
    """
    recipes = state.recipes if state else lake.recipes()
    return Connection(lake, batches, recipes, may_keep=batches is None and (not state or state.is_stored))


def partitions(lake: Lake) -> list[str]:
    return sorted(set(map(partition_of, lake.files(OBJECTS.name))))


def choose(db: Connection, object_ids: "Collection[str] | pa.ChunkedArray | None") -> Connection:
    """Add the view `chosen`, of the ids of those objects or of all."""
    import pyarrow as pa

    if object_ids is None:
        db.execute("CREATE OR REPLACE TEMP VIEW chosen AS SELECT object_id FROM objects")
    else:
        ids = object_ids if isinstance(object_ids, pa.ChunkedArray) else pa.array(list(object_ids), "string")
        db.register("chosen", pa.table({"object_id": ids}))
    return db


def objects_named(db: Connection, name: str) -> list[dict]:
    """The rows of `objects` with that `object_id` or `source_id`, earliest first. They are of one content."""
    matches = " OR ".join(among(column, [name]) for column in ("object_id", "source_id"))
    found = rows(db, f"FROM objects WHERE {matches} ORDER BY position")
    if (contents := len({row["content_hash"] for row in found})) > 1:
        raise TrimarfError(f"{name!r} names {contents} different objects. Give an object_id.")
    return found


def rows(db: Connection, sql: str) -> list[dict]:
    return db.sql(sql).to_arrow_table().to_pylist()


def count(db: Connection, relation: str) -> int:
    return db.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0]
