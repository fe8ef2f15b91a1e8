"""The stage that draws each object."""

from trimarf_assets.lake.table import BOOL, BYTES, FLOAT, FLOATS, INT, TEXT, TEXTS
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["objects", "orientations"],
    settings=lambda s: [s.mesh, s.views],
    workers=lambda s: s.views,
    key=["view"],
    version=2,
    columns={
        "view": (TEXT, "The camera's name."),
        "image": (BYTES, "The encoded RGB picture."),
        "blank": (BOOL, "Whether the view shows too little to describe. No model sees such a view."),
        "has_color": (BOOL, "False where the file gives no colour, so that the grey is ours."),
        "missing_textures": (TEXTS, "Colour textures that the file names but that could not be read."),
    },
    notes={
        "faces": (INT, "Triangles after instancing."),
        "textured": (BOOL, "False where it has no texture and no vertex colours, only plain shaders."),
        "coverage": (FLOAT, "The share of the picture that the object fills."),
        "camera_pose": (FLOATS, "Camera to world, 4 × 4 by rows, looking along -Z."),
        "camera_yfov": (FLOAT, "Vertical field of view in radians."),
        "transform": (FLOATS, "From the file's coordinates to the normalised scene, 4 × 4 by rows."),
        "extents": (FLOATS, "Width, height and depth as drawn, in the file's units."),
        "size_m": (FLOAT, "The longest of those in metres. Null where the file has no unit."),
        "materials": (INT, "How many materials the object uses."),
        "animated": (BOOL, "Whether the file holds an animation."),
        "rigged": (BOOL, "Whether a mesh is bound to a skeleton."),
        "pbr": (BOOL, "Whether a material has a map of metalness and roughness, or of specular colour."),
        "transparent": (BOOL, "Whether a tenth or more of the surface is see-through."),
        "up_axis": (TEXT, "The file's axis that points up in the views, such as `z` or `-y`."),
        "up_guessed": (BOOL, "Whether that axis was guessed, for want of a declared one."),
        "left_out": (TEXTS, "What the file holds but the views omit, such as `staging` or `ground`."),
        "background": (INT, "The grey level behind the object: white, or dark behind a pale object."),
    },
)
def renders(objects: Objects, tools: Tools) -> Outcomes:
    """Views of each object, with their cameras and facts about the mesh."""
    return tools.meshes(objects, tools.settings.views)
