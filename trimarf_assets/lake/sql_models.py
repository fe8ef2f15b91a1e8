"""The SQL models and tests of `dbt_like/`, with the dependencies that DuckDB's parser finds in them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import duckdb

from trimarf_assets.lake.store import literal
from trimarf_assets.shipped import SQL_MODELS

_COLUMN = re.compile(r"^(\w+): (.*(?:\n +.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class SqlFile:
    name: str
    layer: str
    sql: str

    @cached_property
    def reads(self) -> frozenset[str]:
        found = list(nodes(self.tree))
        local = {entry["key"] for node in found if "cte_map" in node for entry in node["cte_map"]["map"]}
        return frozenset(node["table_name"] for node in found if node.get("type") == "BASE_TABLE") - local

    @cached_property
    def tree(self) -> dict[str, Any]:
        """The query, as DuckDB parses it."""
        [(text,)] = _parser().cursor().execute(f"SELECT json_serialize_sql({literal(self.sql)})").fetchall()
        parsed = json.loads(text)
        if parsed["error"]:
            raise ValueError(f"{parsed['error_message']} in:\n{self.sql}")
        return parsed["statements"][0]["node"]

    def without_comments(self) -> str:
        return "\n".join(line for line in self.sql.splitlines() if not line.lstrip().startswith("--"))

    @property
    def description(self) -> str:
        """The first paragraph of the comment that opens the file."""
        return " ".join(self._comment.partition("\n\n")[0].split())

    @cached_property
    def described(self) -> dict[str, str]:
        """The rest of that comment: `name: meaning` for each column that the model itself works out."""
        found = _COLUMN.findall(self._comment.partition("\n\n")[2])
        return {name: " ".join(meaning.split()) for name, meaning in found}

    @property
    def _comment(self) -> str:
        lines = takewhile(lambda line: line.startswith("--"), self.sql.splitlines())
        return "\n".join(line.removeprefix("--").removeprefix(" ") for line in lines)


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


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect()


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(child)
