"""The rows of the two stages that read 3D files, made in worker processes."""

from typing import Any

import polars as pl

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.workers import MeshJob
from trimarf_assets.lake.mesh_tables import RENDERS
from trimarf_assets.lake.table import Table
from trimarf_assets.orchestration.tools import Tools

Result = list[dict[str, Any]] | BadObject


def mesh_rows(table: Table, catalog: pl.DataFrame, tools: Tools) -> pl.DataFrame:
    """For some rows of `objects`."""
    objects = {row["object_id"]: row for row in catalog.to_dicts()}
    with tools.fetcher.files(list(objects.values())) as files:
        jobs = {
            id_: MeshJob(file, int(objects[id_]["content_hash"][:7], 16), objects[id_]["up"])
            for id_, file in files.items()
            if isinstance(file, ModelFile)
        }
        results: dict[str, Result] = {id_: file for id_, file in files.items() if isinstance(file, BadObject)}
        results |= zip(jobs, _work(table, list(jobs.values()), tools), strict=True)
    rows = [
        columns | {"object_id": id_}
        for id_, result in results.items()
        # A file that changed since it was catalogued stays pending, or its rows would bear the wrong hash.
        if tools.fetcher.is_unchanged(objects[id_])
        for columns in _as_rows(result)
    ]
    return pl.DataFrame(rows, schema=pl.Schema(table.schema))


def _work(table: Table, jobs: list[MeshJob], tools: Tools) -> list[Result]:
    settings = tools.settings
    if table is RENDERS:
        return tools.mesh_workers.render(jobs, settings.mesh, settings.views)
    return tools.mesh_workers.sample(jobs, settings.mesh, settings.cloud)


def _as_rows(result: Result) -> list[dict[str, Any]]:
    return [{"error_kind": result.kind, "error": result.reason}] if isinstance(result, BadObject) else result
