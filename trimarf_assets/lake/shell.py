"""A lake's views in plain SQL, for a DuckDB that has no Python and no Delta extension."""

import glob
import json

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import fields, query, views
from trimarf_assets.lake.recipe import RECIPE
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.lake.table import Table

# The Delta protocol: a table is its last checkpoint's files, with each later commit's added and removed.
_LIVE_FILES = """
    WITH checkpoints AS (
        SELECT left(parse_filename(filename), 20)::BIGINT AS version, "add".path
        FROM (
            SELECT '' AS filename, {{path: ''}} AS "add" WHERE false
            UNION ALL BY NAME
            FROM read_parquet({checkpoints}, filename = true, hive_partitioning = false, allow_empty = true)
        )
    ),
    commits AS (
        SELECT left(parse_filename(filename), 20)::BIGINT AS version, action::JSON AS action
        FROM (SELECT filename, unnest(string_split(content, chr(10))) AS action FROM read_text({commits}))
        WHERE action <> ''
    ),
    base AS (SELECT coalesce(max(version), -1) AS version FROM checkpoints),
    actions AS (
        SELECT version, path, true AS added FROM checkpoints SEMI JOIN base USING (version)
        UNION ALL
        SELECT version, coalesce(action ->> '$.add.path', action ->> '$.remove.path'),
            json_exists(action, '$.add')
        FROM commits WHERE version > (FROM base)
    )
    SELECT parse_filename(path) FROM actions WHERE path IS NOT NULL
    GROUP BY path HAVING arg_max(added, (version, added))
"""
# A lake that has not been upgraded stores no recipes for this layout, so the script brings its own.
_RECIPES = """
    SELECT CASE
        WHEN layout = {layout} THEN recipes
        WHEN number = {number} THEN {known}
        ELSE error('The lake has changed. Run trimarf views again.')
    END
    FROM raw.settings ORDER BY number DESC LIMIT 1
"""


def script(lake: Lake) -> str:
    """Statements that make the views. They read the Delta logs at each query, so they stay current."""
    if lake.place.is_remote:
        raise TrimarfError("A shell needs an extension for S3. Use trimarf_assets.connect in Python.")
    layout, folder, known = lake.layout, glob.escape(str(lake)), literal(json.dumps(lake.recipes()))
    number = (lake.last_settings() or {})["number"]
    recipes = _RECIPES.format(layout=literal(layout.signature), number=number, known=known)
    selects = {f"raw.{name}": _stored(table, f"{folder}/{name}") for name, table in layout.tables.items()}
    selects["raw.recipe"] = views.from_json(RECIPE, f"({recipes})")
    selects |= views.definitions(layout) | {fields.VIEW: query.connect(lake).definition(fields.VIEW)}
    made = "".join(f"{views.creation(name, selects[name])};\n\n" for name in selects)
    return f"CREATE SCHEMA IF NOT EXISTS raw;\n\n{made}"


def _stored(table: Table, folder: str) -> str:
    """Every Parquet file in the folder, less those that the log does not count."""
    live = _LIVE_FILES.format(
        checkpoints=literal(f"{folder}/_delta_log/*.checkpoint*.parquet"),
        commits=literal(f"{folder}/_delta_log/{'[0-9]' * 20}.json"),
    )
    files = literal(f"{folder}/{'batch=*/' if table.partitioned else ''}*.parquet")
    return f"""
        SELECT {views.stored_columns(table)}
        FROM (
            SELECT *, '' AS filename FROM ({views.values(table, [])})
            UNION ALL BY NAME
            FROM read_parquet(
                {files}, filename = true, hive_partitioning = false, allow_empty = true, union_by_name = true
            )
        )
        WHERE parse_filename(filename) IN ({live})
    """
