"""The SQL models and tests of `dbt_like/`, with the dependencies that DuckDB's parser finds in them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import duckdb

from trimarf_assets.lake.store import literal
from trimarf_assets.shipped import SQL_MODELS


@dataclass(frozen=True)
class SqlFile:
    name: str
    layer: str
    sql: str

    @cached_property
    def reads(self) -> frozenset[str]:
        return _tables_in(self.sql)

    def without_comments(self) -> str:
        return "\n".join(line for line in self.sql.splitlines() if not line.lstrip().startswith("--"))

    @property
    def description(self) -> str:
        """The comment that opens the file."""
        comment = takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        return " ".join(line.removeprefix("--").strip() for line in comment)


@cache
def models() -> dict[str, SqlFile]:
    return {file.name: file for layer in ("staging", "marts") for file in _read_folder(SQL_MODELS / layer)}


@cache
def tests() -> dict[str, list[SqlFile]]:
    """By model: `tests/MODEL/NAME.sql` is a query that must return no rows."""
    return {name: _read_folder(SQL_MODELS / "tests" / name) for name in models()}


def _read_folder(folder: Path) -> list[SqlFile]:
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.sql"))}
    return [SqlFile(name, folder.name, sql) for name, sql in texts.items()]


def _tables_in(sql: str) -> frozenset[str]:
    [(text,)] = _parser().cursor().execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()
    tree = json.loads(text)
    if tree["error"]:
        raise ValueError(f"{tree['error_message']} in:\n{sql}")
    nodes = list(_nodes(tree))
    local = {entry["key"] for node in nodes if "cte_map" in node for entry in node["cte_map"]["map"]}
    return frozenset(node["table_name"] for node in nodes if node.get("type") == "BASE_TABLE") - local


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect()


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)
