"""The stage that samples each object's surface."""

from trimarf_assets.lake.table import BOOL, BYTES
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["objects", "orientations"],
    settings=lambda s: [s.mesh, s.cloud],
    workers=lambda s: s.cloud,
    version=2,
    columns={
        "xyz": (BYTES, "(n, 3) little-endian float32, centred in the unit ball, Y up, facing +Z."),
        "rgb": (BYTES, "(n, 3) uint8, sRGB."),
        "has_color": (BOOL, "False where the file gives no colour, so that the grey is ours."),
    },
)
def point_clouds(objects: Objects, tools: Tools) -> Outcomes:
    """Coloured points sampled evenly from each object's surface."""
    return tools.meshes(objects, tools.settings.cloud)
