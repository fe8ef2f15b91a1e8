"""The two stages that read 3D files, in worker processes."""

from trimarf_assets.lake.mesh_tables import POINT_CLOUDS, RENDERS
from trimarf_assets.orchestration.mesh_rows import MeshRows
from trimarf_assets.orchestration.stage import Chunk, stage
from trimarf_assets.orchestration.tools import Tools


@stage()
def renders(chunk: Chunk, tools: Tools) -> MeshRows:
    return MeshRows(RENDERS, chunk["objects"], tools)


@stage()
def point_clouds(chunk: Chunk, tools: Tools) -> MeshRows:
    return MeshRows(POINT_CLOUDS, chunk["objects"], tools)
