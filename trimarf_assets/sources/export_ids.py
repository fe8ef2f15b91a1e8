"""The `id` that an object has in exports. It is given when the object enters the lake, and never changes."""

from trimarf_assets.lake.store import literal
from trimarf_assets.sources.addresses import IS_REMOTE, without_query
from trimarf_assets.sources.objaverse import SKETCHFAB

NAMING = "object_id, source_id, uri, path, sha256, position, export_id"
"""The columns that an id is made from."""
# Cap3D knows an object of Objaverse-XL by its Sketchfab uid, or else by its digest.
_WANTED = f"""
    CASE
        WHEN export_id IS NOT NULL THEN export_id
        WHEN NOT {IS_REMOTE} AND source_id = uri THEN path
        WHEN NOT starts_with(source_id, 'https://') THEN {without_query("source_id")}
        WHEN regexp_full_match(source_id, {literal(SKETCHFAB.pattern)}) THEN string_split(source_id, '/')[-1]
        ELSE coalesce(sha256, {without_query("source_id")})
    END
"""


def contested(objects: str) -> str:
    """A SELECT of the ids that several objects want, each with the object that has it or came first."""
    return f"""
        SELECT hash({_WANTED}) AS contested,
            arg_min(object_id, (export_id IS NULL, position, object_id)) AS holder
        FROM {objects} GROUP BY ALL HAVING count(*) > 1
    """


def with_export_ids(objects: str, contested: str) -> str:
    """A SELECT of the objects, each with an `export_id` of its own. `contested` names a table of those."""
    return f"""
        SELECT * EXCLUDE (wanted, contested, holder)
            REPLACE (if(object_id <> holder, wanted || '-' || left(object_id, 8), wanted) AS export_id)
        FROM (SELECT *, {_WANTED} AS wanted FROM {objects}) LEFT JOIN {contested} ON contested = hash(wanted)
    """
