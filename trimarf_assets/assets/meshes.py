"""The two stages that read 3D files, in worker processes."""

from collections.abc import Callable
from typing import Any

import polars as pl

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.workers import MeshJob
from trimarf_assets.orchestration.stage import Chunk, Stage, stage
from trimarf_assets.orchestration.tools import Tools

Result = list[dict[str, Any]] | BadObject


@stage()
def renders(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    mesh, views = tools.settings.mesh, tools.settings.views
    return _from_files(renders, chunk, tools, lambda jobs: tools.mesh_workers.render(jobs, mesh, views))


@stage()
def point_clouds(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    mesh, cloud = tools.settings.mesh, tools.settings.cloud
    return _from_files(point_clouds, chunk, tools, lambda jobs: tools.mesh_workers.sample(jobs, mesh, cloud))


def _from_files(
    made: Stage, chunk: Chunk, tools: Tools, work: Callable[[list[MeshJob]], list[Result]]
) -> pl.DataFrame:
    objects = {row["object_id"]: row for row in chunk["objects"].to_dicts()}
    with tools.fetcher.files(list(objects.values())) as files:
        jobs = {
            id_: MeshJob(file, int(objects[id_]["content_hash"][:7], 16), objects[id_]["up"])
            for id_, file in files.items()
            if isinstance(file, ModelFile)
        }
        results: dict[str, Result] = {id_: file for id_, file in files.items() if isinstance(file, BadObject)}
        results |= zip(jobs, work(list(jobs.values())), strict=True)
    rows = []
    for id_, result in results.items():
        # A file that changed since it was catalogued stays pending, or its rows would bear the wrong hash.
        if tools.fetcher.is_unchanged(objects[id_]):
            own = (
                [{"error_kind": result.kind, "error": result.reason}]
                if isinstance(result, BadObject)
                else result
            )
            rows += [columns | {"object_id": id_} for columns in own]
    return pl.DataFrame(rows, schema=pl.Schema(made.table.schema))
