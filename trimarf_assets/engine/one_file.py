"""The stages on model files alone, with no lake and no Dagster.

Models and mesh workers belong to the process, so they stay loaded from one call to the next.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from trimarf_assets.engine.chunks import subjects, tabulate
from trimarf_assets.engine.lakes import STAGES, open_lake
from trimarf_assets.engine.planner import needed_for
from trimarf_assets.engine.tools import Toolbox, start_mesh_workers
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.lake.replies import Replies
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.settings import Settings
from trimarf_assets.sources.folder import with_ids
from trimarf_assets.sources.inspector import facts, printable

Rows = dict[str, pl.DataFrame]
"""One object's rows, by table: `objects`, and each stage that was run."""


def stage_rows(path: Path, settings: Settings, until: Sequence[str]) -> Rows:
    """Of the stages named, and all that they need. Raises BadObject for a bad file."""
    with TemporaryDirectory(prefix="trimarf-", ignore_cleanup_errors=True) as scratch:
        [rows] = rows_of_files([path], settings, until, Replies(open_lake(scratch), "", ""))
    if isinstance(rows, BadObject):
        raise rows
    return rows


def rows_of_files(
    paths: Sequence[Path], settings: Settings, until: Sequence[str], replies: Replies
) -> list[Rows | BadObject]:
    """For a few files, which go through each model together."""
    catalog = [catalog_row(path, settings) | {"object_id": str(n)} for n, path in enumerate(paths)]
    return rows_of_objects(catalog_of(catalog), settings, until, replies)


def rows_of_objects(
    catalog: pl.DataFrame, settings: Settings, until: Sequence[str], replies: Replies
) -> list[Rows | BadObject]:
    """For a few rows of `objects`. Every stage is made afresh, and none is stored."""
    needed, ids = needed_for(*until), catalog["object_id"].to_list()
    tools, faults = Toolbox(settings, replies), dict[str, BadObject]()
    tables: Rows = {}

    def keep(name: str, rows: pl.DataFrame) -> None:
        tables[name] = rows
        for row in rows.filter(pl.col("error").is_not_null()).iter_rows(named=True):
            faults[row["object_id"]] = BadObject(row["error_kind"], row["error"])

    keep(OBJECTS.name, catalog)
    start_mesh_workers(settings, needed, len(ids) - len(faults))
    for stage in (STAGES[name] for name in needed):
        if left := [id_ for id_ in ids if id_ not in faults]:
            objects = subjects(stage, {name: _of(rows, left) for name, rows in tables.items()}, settings)
            keep(stage.name, tabulate(stage, left, stage.compute(objects, tools)))
            for id_ in set(left) - set(tables[stage.name]["object_id"]):
                faults[id_] = BadObject("changed", "The file changed while it was being read.")
    return [faults.get(id_) or {name: _of(rows, [id_]) for name, rows in tables.items()} for id_ in ids]


def catalog_row(path: Path, settings: Settings) -> dict:
    """As `trimarf run FILE` would list it."""
    if path.is_dir():
        raise TrimarfError(f"{path} is a folder. Name a model file.")
    path = path.parent.resolve() / path.name
    name = printable(path.name)
    row = facts(ModelFile(path.parent, path.name), None, settings.limits)
    return with_ids([row | {"path": name, "place": name, "uri": printable(path)}])[0]


def catalog_of(rows: Sequence[dict]) -> pl.DataFrame:
    return pl.DataFrame(rows, pl.Schema(OBJECTS.schema))


def _of(rows: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    return rows.filter(pl.col("object_id").is_in(ids))
