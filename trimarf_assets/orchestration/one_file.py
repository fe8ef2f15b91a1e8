"""The stages on model files alone, with no lake and no Dagster.

Models and mesh workers belong to the process, so they stay loaded from one call to the next.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from trimarf_assets.agents import stages as agents
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.lake.replies import Replies
from trimarf_assets.lake.schemas import MESH_STAGES, OBJECTS, STAGES, upstream_of
from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.table import Table
from trimarf_assets.orchestration.mesh_rows import MeshRows
from trimarf_assets.orchestration.tools import Tools, start_mesh_workers
from trimarf_assets.settings import Settings
from trimarf_assets.sources.folder import facts, with_ids
from trimarf_assets.sources.registry import printable

Rows = dict[str, pl.DataFrame]
"""One object's rows, by table: `objects`, and each stage that was run."""


def stage_rows(path: Path, settings: Settings, until: str | Sequence[str]) -> Rows:
    """Of the stage or stages named, and all that they need. Raises BadObject for a bad file."""
    with TemporaryDirectory(prefix="trimarf-", ignore_cleanup_errors=True) as scratch:
        [rows] = rows_of_files([path], settings, until, Replies(Lake(scratch), "", ""))
    if isinstance(rows, BadObject):
        raise rows
    return rows


def rows_of_files(
    paths: Sequence[Path], settings: Settings, until: str | Sequence[str], replies: Replies
) -> list[Rows | BadObject]:
    """For a few files, which share each model's batches."""
    needed = {name for last in ([until] if isinstance(until, str) else until) for name in upstream_of(last)}
    tools, faults = Tools(settings, replies), dict[str, BadObject]()
    ids = [str(number) for number in range(len(paths))]
    tables: Rows = {}

    def keep(name: str, rows: pl.DataFrame) -> None:
        tables[name] = rows
        for row in rows.filter(pl.col("error").is_not_null()).iter_rows(named=True):
            faults[row["object_id"]] = BadObject(row["error_kind"], row["error"])

    catalog = [
        _catalog_row(path, settings) | {"object_id": id_} for id_, path in zip(ids, paths, strict=True)
    ]
    keep(OBJECTS.name, pl.DataFrame(catalog, pl.Schema(OBJECTS.schema)))
    start_mesh_workers(settings, needed, len(paths) - len(faults))
    for table in (table for table in STAGES.values() if table.name in needed):
        if left := [id_ for id_ in ids if id_ not in faults]:
            inputs = {name: _of(tables[name], left) for name in {OBJECTS.name, *table.reads}}
            keep(table.name, _compute(table, inputs, tools))
            for id_ in set(left) - set(tables[table.name]["object_id"]):
                faults[id_] = BadObject("changed", "The file changed while it was being read.")
    return [faults.get(id_) or {name: _of(rows, [id_]) for name, rows in tables.items()} for id_ in ids]


def _catalog_row(path: Path, settings: Settings) -> dict:
    """As `trimarf run FILE` would list it."""
    if path.is_dir():
        raise TrimarfError(f"{path} is a folder. Name a model file.")
    path = path.parent.resolve() / path.name
    name = printable(path.name)
    row = facts(ModelFile(path.parent, path.name), None, settings.limits)
    return with_ids([row | {"path": name, "place": name, "uri": printable(path)}])[0]


def _compute(table: Table, inputs: Rows, tools: Tools) -> pl.DataFrame:
    if table in MESH_STAGES:
        return MeshRows(table, inputs[OBJECTS.name], tools).rows()
    with tools.turn:
        inputs |= {OBJECTS.name: tools.for_agents(inputs[OBJECTS.name])}
        return getattr(agents, table.name)(inputs, tools.settings, tools)


def _of(rows: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    return rows.filter(pl.col("object_id").is_in(ids))
