"""The stage that tries each object in the ways that it may stand and face."""

from trimarf_assets.lake.table import BOOL, BYTES, TEXT, VECTOR
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["objects"],
    settings=lambda s: [s.turning],
    workers=lambda s: s.turning,
    key=["up", "front"],
    columns={
        "up": (TEXT, "The file's axis that is tried as up."),
        "front": (TEXT, "The file's axis that is tried as the front."),
        "image": (BYTES, "A small picture of that side. Null where there is nothing to guess."),
        "measures": (VECTOR, "Numbers that describe the shape when it is turned so."),
        "on_zero": (BOOL, "Whether the object then rests on the file's zero."),
        "usual_up": (BOOL, "Whether `up` is the declared axis or, without one, the format's usual axis."),
        "up_guessed": (BOOL, "Whether no up axis is declared."),
    },
)
def trial_views(objects: Objects, tools: Tools) -> Outcomes:
    """Four small views of each object for each axis that may be up."""
    return tools.meshes(objects, tools.settings.turning)
