"""Tables of the optional assets that teach a VLM to read point clouds."""

from trimarf_assets.lake.table import FLOAT, FLOATS, INT, OBJECT_ID, TEXT, TIME, Column, Table

INSTRUCTIONS = Table(
    "instructions",
    "Questions and answers about accepted objects, and about scenes that are composed of them.",
    (
        Column("example_id", TEXT, "Unique."),
        OBJECT_ID,
        Column("split", TEXT, "`train` or `test`. An object, its copies and its near-duplicates share one."),
        Column("task", TEXT, "`classification`, `caption`, `description`, `qa` or `grounding`."),
        Column("topic", TEXT, "For `qa`, what is asked: `color`, `shape`, `material` or `parts`."),
        Column("question", TEXT, "The user's turn."),
        Column("answer", TEXT, "The assistant's turn. Null for `grounding`, whose answer is `box`."),
        Column("scene", TEXT, "For `grounding`, the scene. Its rows are its objects."),
        Column("placement", FLOATS, "The object's x, z, turn about Y in radians, and scale in that scene."),
        Column("box", FLOATS, "The object's least x, y, z and greatest x, y, z in that scene."),
    ),
    key=("example_id",),
    reads=("captions", "descriptions", "point_clouds"),
)

ADAPTERS = Table(
    "adapters",
    "Each finished training of the point-cloud adapter. `trimarf ask` uses the last.",
    (
        Column(
            "adapter_id", TEXT, "Digest of its data and settings. The weights are weights/ID.safetensors."
        ),
        Column("vlm", TEXT, "The frozen VLM."),
        Column("vlm_revision", TEXT, "The commit of its weights."),
        Column("data_versions", TEXT, "The Delta version of each table that was read, as JSON."),
        Column("settings", TEXT, "The settings of the training, as JSON."),
        Column("objects", INT, "Objects that it was trained on."),
        Column("examples", INT, "Their rows in `instructions`."),
        Column("warmup_losses", FLOATS, "The loss at each step of the point encoder's warm-up."),
        Column("losses", FLOATS, "The loss at each step through the VLM: mean -log p of an answer's token."),
        Column("seconds", FLOAT, "The wall time of those steps."),
        Column("trained_at", TIME, "When it was finished."),
    ),
    key=("adapter_id",),
    reads=("instructions", "renders", "point_clouds", "cloud_embeddings"),
)
