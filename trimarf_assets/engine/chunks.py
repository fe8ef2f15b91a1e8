"""A stage's function on a few objects: from frames to what it is given, and from what it gives to a frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa

from trimarf_assets.agents.subject import Subject
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.errors import BadObject
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.settings import Settings
from trimarf_assets.stages import Outcome, Outcomes, Row, Stage

Chunk = Mapping[str, pl.DataFrame]
"""For a few objects, their rows in `objects` and in each table that a stage reads."""


def subjects(stage: Stage, chunk: Chunk, settings: Settings) -> list[Subject]:
    """With their rows in an order that does not depend on how they were read."""
    grouped = {}
    for name in stage.table.reads:
        rows = chunk[name]
        if read := ALL_STAGES.get(name):
            rows = rows.sort(read.table.key)
        grouped[name] = rows.rows_by_key("object_id", named=True, include_key=True)
    if stage.parts:
        stored = chunk[stage.name].rows_by_key("object_id", named=True) if stage.name in chunk else {}
        grouped[stage.name] = defaultdict(list, stored)
    # Names often give the answer away, so a stage sees none unless the user asks for it.
    hint = pl.col("hint") if stage.hinted(settings) else pl.lit(None)
    return [
        Subject(row, {name: rows[row["object_id"]] for name, rows in grouped.items()})
        for row in chunk[OBJECTS.name].select("object_id", "content_hash", hint=hint).iter_rows(named=True)
    ]


def tabulate(stage: Stage, object_ids: Sequence[str], outcomes: Outcomes) -> pl.DataFrame:
    """In the table's types. A `BadObject` becomes its object's one failure row."""
    rows = [
        row | {"object_id": object_id}
        for object_id, outcome in zip(object_ids, outcomes, strict=True)
        for row in _rows(outcome)
    ]
    names = ["object_id", *(column.name for column in stage.table.own), "error_kind", "error"]
    return pl.DataFrame(pa.Table.from_pylist(rows, pa.schema(map(stage.table.schema.field, names))))


def _rows(outcome: Outcome) -> list[Row]:
    if isinstance(outcome, BadObject):
        return [{"error_kind": outcome.kind, "error": outcome.reason}]
    return outcome if isinstance(outcome, list) else [outcome]
