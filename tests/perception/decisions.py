from datetime import UTC, datetime

import pyarrow as pa

from tests.lakes import sql
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake.schemas import REVIEW_DECISIONS


def decide(lake, source_id, decision, caption=None, name=None):
    [(object_id, content)] = sql(
        lake, f"SELECT object_id, content_hash FROM objects WHERE source_id = '{source_id}'"
    )
    row = {
        "decision_id": source_id,
        "object_id": object_id,
        "content_hash": content,
        "decision": decision,
        "caption": caption,
        "name": name,
        "decided_at": datetime.now(UTC),
    }
    open_lake(lake).append(REVIEW_DECISIONS, pa.Table.from_pylist([row], REVIEW_DECISIONS.schema))
