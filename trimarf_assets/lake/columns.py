"""What each column of a lake's tables and views means.

A table declares its columns. A SQL model describes those that it works out, in its opening comment. One that
it only passes on is followed through the query to where it is described.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import fields, query, views
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.recipe import RECIPE
from trimarf_assets.lake.replies import SPENDING
from trimarf_assets.lake.sql_models import nodes
from trimarf_assets.lake.state import State
from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import Column
from trimarf_assets.lake.traits import CORRECTABLE
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change

Node = dict[str, Any]
Scope = Mapping[str, Node]
"""The named subqueries that a query can read."""

_WORDED_ELSEWHERE = {"stg_opinions": CORRECTABLE, "stg_trait_corrections": CORRECTABLE}
_NEW_QUANTITIES = {"sum", "avg", "count", "count_if"}


class Dictionary:
    """`db` gives the views' columns, and `settings` the questions of the user's fields.

    `escaped` is applied to the user's own words.
    """

    def __init__(
        self, layout: Layout, db: query.Connection, settings: Settings, escaped: Callable[[str], str] = str
    ) -> None:
        self._escaped, self._meaning = escaped, cache(self._find_meaning)
        self._db, self._settings, self._models = db, settings, views.models(layout)
        self._tables = {**layout.tables, SPENDING.name: SPENDING}

    @staticmethod
    def of(lake: Lake) -> "Dictionary":
        """Where there is no lake, for one with no fields and no manifests."""
        if state := lake.state_if_any():
            return Dictionary(lake.layout, query.connect(lake, state=state), state.settings)
        state = State(lake.layout, change(None, (), ()))
        return Dictionary(lake.layout, query.connect(lake, (), state), state.settings)

    def contents(self) -> dict[str, str]:
        """What each mart and table holds. The staging models are left out, as they may change."""
        marts = {name: model for name, model in self._models.items() if model.layer == "marts"}
        return {name: each.description for name, each in (marts | dict(sorted(self._tables.items()))).items()}

    def columns(self, name: str) -> list[Column]:
        """A column that is described nowhere has an empty description."""
        if name.removeprefix("raw.") not in self._tables and name not in self._models:
            raise TrimarfError(
                f"There is no table named {name!r}. Choose from: {', '.join(self.contents())}."
            )
        if name.removeprefix("raw.") == SPENDING.name:
            return list(SPENDING.columns)
        found = self._db.execute(f"DESCRIBE {name}").fetchall()
        return [
            Column(column, type_, self._meaning(name.removeprefix("raw."), column) or "")
            for column, type_, *_ in found
        ]

    def _find_meaning(self, relation: str, column: str) -> str | None:
        if relation == fields.VIEW and column != "object_id":
            return self._users_meaning(column)
        if model := self._models.get(relation):
            own = _WORDED_ELSEWHERE.get(relation, {}) | model.described
            return own.get(column) or self._in_query(model.tree, column, {})
        table = RECIPE if relation == RECIPE.name else self._tables[relation]
        return next((each.description for each in table.columns if each.name == column), None)

    def _users_meaning(self, column: str) -> str | None:
        for name, _, heading in self._db.user_columns:
            if name != column:
                continue
            if heading is None:
                return f"Your field: {self._escaped(self._settings.fields[name].asking(name))}"
            return f"The column {self._escaped(heading)} of the object's manifest."
        return None

    def _in_query(self, node: Node, column: str, scope: Scope) -> str | None:
        scope = {**scope, **{each["key"]: each["value"]["query_node"] for each in node["cte_map"]["map"]}}
        if node["type"] == "SET_OPERATION_NODE":
            return next(
                filter(None, (self._in_query(each, column, scope) for each in node["children"])), None
            )
        origins = (path for item in node["select_list"] for path in _passed_on(item, column))
        return next(filter(None, (self._in_from(node["from_table"], path, scope) for path in origins)), None)

    def _in_from(self, source: Node, path: list[str], scope: Scope) -> str | None:
        """`path` is a column's name, perhaps after its table's."""
        if source["type"] == "JOIN":
            sides = ["left"] if source["join_type"] in ("SEMI", "ANTI") else ["left", "right"]
            return next(filter(None, (self._in_from(source[side], path, scope) for side in sides)), None)
        name, column = source.get("table_name", ""), path[-1]
        if path[:-1] not in ([], [source["alias"] or name]):
            return None
        if source["type"] == "SUBQUERY":
            return self._in_query(source["subquery"]["node"], column, scope)
        if name in scope:
            return self._in_query(scope[name], column, {k: v for k, v in scope.items() if k != name})
        return self._meaning(name, column) if name else None


def _passed_on(item: Node, column: str) -> list[list[str]]:
    """The columns of a query's sources that one item of its SELECT gives out under this name.

    An expression counts if it keeps the name of a column that it reads, unless it adds that column up.
    """
    if item["class"] == "COLUMN_REF":
        return [item["column_names"]] if (item["alias"] or item["column_names"][-1]) == column else []
    if item["class"] == "STAR" and not item["columns"]:
        table = [item["relation_name"]] if item["relation_name"] else []
        return [] if column in item["exclude_list"] else [[*table, column]]
    parts = list(nodes(item))
    if any(part.get("function_name") in _NEW_QUANTITIES for part in parts):
        return []
    if item["alias"]:
        paths = [part["column_names"] for part in parts if "column_names" in part]
        return [path for path in paths if path[-1] == column == item["alias"]]
    stars = [part for part in parts if part.get("columns") is True]  # COLUMNS of a pattern, or of a list
    patterns = (node["literal"]["text"] for star in stars for node in nodes(star) if "literal" in node)
    return [[column]] if any(re.match(pattern, column) for pattern in patterns) else []
