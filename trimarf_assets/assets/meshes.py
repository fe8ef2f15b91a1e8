"""The two stages that read 3D files, in worker processes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from trimarf_assets.errors import BadObject, Postponed
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.workers import MeshJob
from trimarf_assets.orchestration.stage import Chunk, Stage, stage
from trimarf_assets.orchestration.tools import Tools
from trimarf_assets.sources.folder import facts

Results = list[list[dict[str, Any]] | BadObject]


@stage()
def renders(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    mesh, views = tools.settings.mesh, tools.settings.views
    return _from_files(renders, chunk, tools, lambda jobs: tools.mesh_workers.render(jobs, mesh, views))


@stage()
def point_clouds(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    mesh, cloud = tools.settings.mesh, tools.settings.cloud
    return _from_files(point_clouds, chunk, tools, lambda jobs: tools.mesh_workers.sample(jobs, mesh, cloud))


def _from_files(
    made: Stage, chunk: Chunk, tools: Tools, work: Callable[[list[MeshJob]], Results]
) -> pl.DataFrame:
    objects = chunk["objects"].to_dicts()
    jobs = [
        MeshJob(ModelFile(Path(o["location"]), o["path"]), int(o["content_hash"][:7], 16)) for o in objects
    ]
    rows = []
    for row, job, result in zip(objects, jobs, work(jobs), strict=True):
        if not job.file.root.is_dir():
            raise Postponed(f"The source {job.file.root} is gone. If it moved, run on its new place.")
        # A file that changed since it was catalogued stays pending, or its rows would bear the wrong hash.
        if facts(job.file, row, tools.settings.limits)["content_hash"] == row["content_hash"]:
            own = (
                [{"error_kind": result.kind, "error": result.reason}]
                if isinstance(result, BadObject)
                else result
            )
            rows += [columns | {"object_id": row["object_id"]} for columns in own]
    return pl.DataFrame(rows, schema=pl.Schema(made.table.schema))
