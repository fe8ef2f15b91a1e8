"""A lake in a user's own DuckDB connection."""

from pathlib import Path

import duckdb

from trimarf_assets.lake import query, views
from trimarf_assets.lake.followed import FollowedLake
from trimarf_assets.lake.store import literal


def connect(lake: str | Path = "lake") -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB connection with the views of `trimarf sql`. Each query sees the lake as it then is.

    `lake` is a folder or `s3://bucket/prefix`.
    """
    followed = FollowedLake(lake)
    db = query.empty_database(followed)

    def definition(name: str) -> str:
        return query.connect(followed).definition(name)

    # DuckDB works out a table function's arguments each time that it plans a query.
    db.create_function("trimarf_view", definition)
    for name in (*query.SUPPLIED, *views.definitions()):
        varies = name in query.SUPPLIED or name in query.KEPT
        select = f"FROM query(trimarf_view({literal(name)}))" if varies else views.definitions()[name]
        db.execute(views.creation(name, select))
    return db
