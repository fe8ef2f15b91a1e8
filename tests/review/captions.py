"""Giving a finished test lake other captions, without a run."""

import shutil

import pyarrow as pa

from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.lake import query


def recaption(lake, where, **columns):
    opened, table = open_lake(lake), STAGES["gated_captions"].table
    rows = query.rows(query.connect(opened), f"FROM raw.gated_captions WHERE {where}")
    changed = pa.Table.from_pylist([row | columns for row in rows], table.schema)
    opened.replace_objects(table, rows[0]["batch"], changed)


def with_other_captions(lake, place):
    """A copy in which all but the vase are called a thing."""
    recaption(shutil.copytree(lake, place), "name <> 'vase'", caption="A thing.")
    return str(place)
