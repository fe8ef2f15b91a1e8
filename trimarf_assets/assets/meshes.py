"""The two stages that read 3D files, in worker processes."""

import polars as pl

from trimarf_assets.lake.mesh_tables import POINT_CLOUDS, RENDERS
from trimarf_assets.orchestration.mesh_rows import mesh_rows
from trimarf_assets.orchestration.stage import Chunk, stage
from trimarf_assets.orchestration.tools import Tools


@stage()
def renders(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return mesh_rows(RENDERS, chunk["objects"], tools)


@stage()
def point_clouds(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    return mesh_rows(POINT_CLOUDS, chunk["objects"], tools)
