"""The stored embeddings of some objects, as arrays in a given order."""

from collections.abc import Sequence

import numpy as np

from trimarf_assets.lake import query
from trimarf_assets.lake.query import CURRENT, Connection


def mean_embeddings(db: Connection, table: str, object_ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Each object's mean row of the table. Objects whose rows are missing or out of date are left out."""
    query.choose(db, object_ids)
    rows = db.sql(
        f"SELECT object_id, embedding FROM {table} {CURRENT} SEMI JOIN chosen USING (object_id)"
    ).pl()
    return {
        str(key): np.stack(own["embedding"].to_list()).mean(0) for (key,), own in rows.group_by("object_id")
    }
