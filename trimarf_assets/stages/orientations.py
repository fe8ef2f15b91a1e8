"""The stage that settles each object's up and front."""

from dataclasses import asdict

from trimarf_assets.lake.table import BOOL, FLOAT, TEXT
from trimarf_assets.stages import Objects, Outcomes, Tools, stage


@stage(
    reads=["trial_views"],
    settings=lambda s: [s.turning],
    shows=["up_axis", "front", "front_status"],
    columns={
        "up_axis": (TEXT, "The file's axis that points up, such as `z` or `-y`."),
        "up_guessed": (BOOL, "Whether that axis was guessed, for want of a declared one."),
        "front": (TEXT, "The file's axis that the front faces. Where it is null, the file's facing is kept."),
    },
    notes={
        "front_status": (
            TEXT,
            "`found`, `none` or `unsure`; `given` or `file` where nothing was guessed.",
        ),
        "up_confidence": (FLOAT, "How likely a guessed up axis is, from 0 to 1."),
        "front_confidence": (FLOAT, "How likely the best of the four sides is, from 0 to 1."),
    },
)
def orientations(objects: Objects, tools: Tools) -> Outcomes:
    """Which of each file's axes point up and to the front. Views and clouds are turned to match."""
    from trimarf_assets.agents.orientation import orient, shipped_head

    trials = [subject.rows("trial_views") for subject in objects]
    images = [row["image"] for rows in trials for row in rows if row["image"]]
    looks = dict(zip(images, tools.orientation.embed_trials(images), strict=True)) if images else {}
    return [asdict(orient(rows, looks, tools.settings.turning, shipped_head())) for rows in trials]
