"""Keeps the `duplicates` table in step with the embeddings."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from trimarf_assets.digest import digest
from trimarf_assets.lake import query
from trimarf_assets.lake.query import CURRENT_VIEWS
from trimarf_assets.lake.schemas import DUPLICATES
from trimarf_assets.lake.store import Lake, among, last_made_from, on_conflict


def duplicates_are_current(lake: Lake) -> bool:
    return _last_made_from(lake) == _made_from(lake)


@on_conflict
def update_duplicates(lake: Lake) -> str:
    """Returns a digest of what the table was made from."""
    made_from = _made_from(lake)
    if _last_made_from(lake) != made_from:
        snapshot = lake.delta(DUPLICATES.name)
        rows = pa.Table.from_pylist(list(_find(lake)), DUPLICATES.schema)
        lake.overwrite(DUPLICATES, rows, None, snapshot, {"made_from": made_from})
    return made_from


def _last_made_from(lake: Lake) -> str | None:
    return last_made_from(lake.delta(DUPLICATES.name))


def _made_from(lake: Lake) -> str:
    return digest(
        [[lake.delta(name).version() for name in DUPLICATES.reads], lake.settings().duplicates.similarity]
    )


def _find(lake: Lake) -> Iterator[dict]:
    from trimarf_assets.agents.duplicates import color_signature, look, near_duplicates

    state = lake.state()
    db = query.connect(lake, state=state)
    db.execute(f"""
        CREATE TEMP TABLE contents AS
        SELECT list(object_id ORDER BY position, object_id) AS copies, min(position) AS position,
            arg_min(batch, position) AS batch
        FROM objects SEMI JOIN ({CURRENT_VIEWS}) USING (object_id) SEMI JOIN point_clouds USING (object_id)
        WHERE NOT missing
        GROUP BY content_hash
    """)
    copies = [
        ids for (ids,) in db.execute("SELECT copies FROM contents ORDER BY position, copies").fetchall()
    ]
    if not copies:
        return
    number = {ids[0]: n for n, ids in enumerate(copies)}
    looks: np.ndarray | None = None
    colors = np.zeros((len(copies), len(color_signature(np.zeros((1, 3))))), np.float32)
    # A partition at a time, so that only one vector an object is ever held.
    for (batch,) in db.execute("SELECT DISTINCT batch FROM contents").fetchall():
        part = query.connect(lake, [batch], state)
        chosen = among(
            "object_id",
            [id_ for (id_,) in part.execute("SELECT object_id FROM objects").fetchall() if id_ in number],
        )
        views = part.sql(f"SELECT object_id, embedding FROM view_embeddings WHERE {chosen}").pl()
        for (object_id,), rows in views.group_by("object_id"):
            vector = look(np.stack(rows["embedding"].to_numpy()))
            looks = np.zeros((len(copies), len(vector)), np.float16) if looks is None else looks
            looks[number[object_id]] = vector
        for object_id, rgb in part.execute(
            f"SELECT object_id, rgb FROM point_clouds WHERE {chosen}"
        ).fetchall():
            colors[number[object_id]] = color_signature(np.frombuffer(rgb, np.uint8).reshape(-1, 3))
    assert looks is not None
    originals, similarities = near_duplicates(looks, colors, state.settings.duplicates.similarity)
    for ids, original, similarity in zip(copies, originals, similarities, strict=True):
        for object_id in ids:
            if object_id != copies[original][0]:
                yield {
                    "object_id": object_id,
                    "original_id": copies[original][0],
                    "similarity": float(similarity),
                }
