"""A lake in a user's own DuckDB connection."""

import duckdb

from trimarf_assets.lake import fields, query, views
from trimarf_assets.lake.followed import FollowedLake
from trimarf_assets.lake.store import literal


def live_database(followed: FollowedLake) -> duckdb.DuckDBPyConnection:
    """In memory, with the views of `trimarf sql`. Each query sees the lake as it then is."""
    db = query.empty_database(followed)

    def definition(name: str) -> str:
        return query.connect(followed).definition(name)

    # DuckDB works out a table function's arguments each time that it plans a query.
    db.create_function("trimarf_view", definition)
    fixed = views.definitions(followed.layout)
    for name in (*query.supplied(followed), *fixed):
        varies = name not in fixed or name in (*query.KEPT, fields.VIEW)
        select = f"FROM query(trimarf_view({literal(name)}))" if varies else fixed[name]
        db.execute(views.creation(name, select))
    return db
