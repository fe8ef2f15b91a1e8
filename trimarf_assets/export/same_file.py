"""A file that a folder and a manifest both list is two objects, but can have only one sidecar."""

from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import TURN
from trimarf_assets.lake.store import literal, quoted

IS_SPOKEN_FOR = "object_id IN (SELECT object_id FROM same_file WHERE turn > 1)"
"""After `merged_captions`: another object stands for this one's file."""

# An object that has left the file comes last. Of the others, one that a person decided on comes first.
_SAME_FILE = f"""
    CREATE TEMP TABLE same_file AS
    WITH listed_twice AS (
        SELECT object_id, {TURN} AS entered FROM objects
        WHERE uri IN (SELECT uri FROM objects GROUP BY uri HAVING count(*) > 1)
    ),
    corrected AS (SELECT object_id, list(name) AS names FROM stg_corrections WHERE kind = 'field' GROUP BY 1)
    SELECT object_id, uri, coalesce(names, []) AS corrected,
        row_number() OVER (PARTITION BY uri ORDER BY missing, decision IS NULL, entered) AS turn
    FROM stg_captions JOIN listed_twice USING (object_id) LEFT JOIN corrected USING (object_id)
"""


def merged_captions(db: query.Connection) -> str:
    """`captions`, where the objects of one file share their licence, fields and manifests' columns.

    Each of those is the first that any of them has, unless a person corrected it.
    """
    db.execute(_SAME_FILE)
    names = ["license", *(column.name for column in db.user_columns)]
    firsts = ", ".join(
        f"arg_min(own.{quoted(name)}, ({literal(name)} NOT IN same_file.corrected, same_file.turn))"
        f" AS {quoted(name)}"
        for name in names
    )
    replaced = ", ".join(
        f"coalesce(merged.{column}, own.{column}) AS {column}" for column in map(quoted, names)
    )
    return f"""(
        SELECT own.* REPLACE ({replaced}) FROM captions AS own LEFT JOIN (
            SELECT own.uri, {firsts} FROM captions AS own JOIN same_file USING (object_id)
            WHERE NOT own.missing GROUP BY own.uri
        ) AS merged USING (uri)
    )"""
