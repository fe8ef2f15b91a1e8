"""The columns that users add to `captions`: their fields, and their manifests' other columns."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from trimarf_assets.lake.recipe import Recipe
from trimarf_assets.lake.store import literal, quoted
from trimarf_assets.lake.table import TEXT
from trimarf_assets.reserved import RESERVED

VIEW = "stg_fields"
STAGE = "field_answers"

OUTLINE = """-- One typed column for each of the user's fields, and for their manifests' other columns.
-- The lake's settings and sources give its columns. Without any it is empty, so take a LEFT JOIN.
SELECT object_id FROM objects LEFT JOIN stg_answers USING (object_id)
"""
"""What the view is in any lake, for Dagster's lineage."""


class UserColumn(NamedTuple):
    name: str
    type: str
    heading: str | None = None
    """In the manifests. None for a field."""


def user_columns(recipes: Iterable[Recipe], headings: Iterable[str]) -> list[UserColumn]:
    [parts] = [each.parts for each in recipes if each.stage == STAGE and each.is_present]
    columns = [UserColumn(part["name"], part["type"]) for part in json.loads(parts or "[]")]
    taken = {*RESERVED, *(column.name.lower() for column in columns)}
    for heading in dict.fromkeys(headings):
        name = heading
        while name in taken:
            name = f"manifest_{name}"
        taken.add(name)
        columns.append(UserColumn(name, TEXT, heading))
    return columns


def select(columns: Sequence[UserColumn]) -> str:
    """The SELECT behind the view. It reads only the tables that it needs."""
    answers = ", ".join(
        f"TRY_CAST(any_value(value) FILTER (field = {literal(name)}) AS {type_}) AS {quoted(name)}"
        for name, type_, heading in columns
        if heading is None
    )
    carried = ", ".join(
        f"objects.metadata ->> {literal(_pointer(heading))} AS {quoted(name)}"
        for name, _, heading in columns
        if heading is not None
    )
    answered = f"SELECT object_id, {answers} FROM stg_answers GROUP BY object_id"
    if answers and carried:
        joined = f"objects LEFT JOIN ({answered}) AS answered USING (object_id)"
        return f"SELECT object_id, answered.* EXCLUDE (object_id), {carried} FROM {joined}"
    if carried:
        return f"SELECT object_id, {carried} FROM objects"
    return answered if answers else "SELECT NULL::VARCHAR AS object_id WHERE false"


def _pointer(key: str) -> str:
    """A JSON pointer (RFC 6901), in which any key can be spelt."""
    return "/" + key.replace("~", "~0").replace("/", "~1")
