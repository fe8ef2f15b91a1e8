"""Tables of the stages that read 3D files."""

from trimarf_assets.lake.table import BOOL, BYTES, FLOAT, FLOATS, INT, TEXT, TEXTS, Column, stage_table

RENDERS = stage_table(
    "renders",
    "Views of each object, with their cameras and facts about the mesh.",
    Column("view", TEXT, "The camera's name."),
    Column("image", BYTES, "The encoded RGB picture."),
    Column("coverage", FLOAT, "The share of the picture that the object fills."),
    Column("blank", BOOL, "Whether the view shows too little to describe. No model sees such a view."),
    Column("camera_pose", FLOATS, "Camera to world, 4 × 4 by rows, looking along -Z."),
    Column("camera_yfov", FLOAT, "Vertical field of view in radians."),
    Column("transform", FLOATS, "From the file's coordinates to the normalised scene, 4 × 4 by rows."),
    Column("faces", INT, "Triangles after instancing."),
    Column("extents", FLOATS, "Width, height and depth when upright, in the file's units."),
    Column("materials", INT, "How many materials the object uses."),
    Column("animated", BOOL, "Whether the file holds an animation."),
    Column("has_color", BOOL, "False where the file gives no colour, so that the grey is ours."),
    Column("missing_textures", TEXTS, "Colour textures that the file names but that could not be read."),
    Column("up_axis", TEXT, "The file's axis that points up in the views, such as `z` or `-y`."),
    Column(
        "up_guessed", BOOL, "Whether that axis was worked out from the shape, for want of a declared one."
    ),
    Column("left_out", TEXTS, "What the file holds but the views omit: `helpers`, `strays`, `ground`."),
    Column("background", INT, "The grey level behind the object: white, or dark behind a pale object."),
    reads=("objects",),
    key=("view",),
)

POINT_CLOUDS = stage_table(
    "point_clouds",
    "Coloured points sampled evenly from each object's surface.",
    Column("xyz", BYTES, "(n, 3) little-endian float32, centred in the unit ball, Y up."),
    Column("rgb", BYTES, "(n, 3) uint8, sRGB."),
    Column("has_color", BOOL, "False where the file gives no colour, so that the grey is ours."),
    reads=("objects",),
)
