"""The digest of the settings behind each stage, which with an object's content makes its fingerprint."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

from trimarf_assets.lake.schemas import MESH_STAGES, STAGES, upstream_of
from trimarf_assets.lake.table import BOOL, FLOAT, INT, TEXT, Column, Table

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings

RECIPE = Table(
    "recipe",
    "What the SQL models need to know of the settings.",
    (
        Column("stage", TEXT, "The stage's table."),
        Column("step", INT, "Its place in the order of the stages."),
        Column("digest", TEXT, "Of the settings that shape it and its inputs."),
        Column("hinted", BOOL, "Whether its rows depend on the file's name."),
        Column("reads_file", BOOL, "Whether it needs the 3D file."),
        Column("threshold", FLOAT, "The gate's."),
    ),
    key=("stage",),
)


def recipe_rows(settings: "Settings") -> list[list[Any]]:
    return [
        [name, step, own, is_hinted(settings, name), STAGES[name] in MESH_STAGES, settings.gate.threshold]
        for step, (name, own) in enumerate(stage_digests(settings).items(), start=1)
    ]


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def stage_digests(settings: "Settings") -> dict[str, str]:
    """Each digest covers those of the stage's inputs, so a change reaches everything downstream."""
    digests: dict[str, str] = {}
    for name, table in STAGES.items():
        inputs = [digests[read] for read in sorted(table.reads) if read in STAGES]
        digests[name] = digest([name, settings.versions.get(name, 1), _shaping(settings, name), inputs])
    return digests


def is_hinted(settings: "Settings", stage: str) -> bool:
    """Whether a stage's rows depend on the file's name, so that copies can't share them."""
    return settings.uses_hints and "candidate_captions" in upstream_of(stage)


def _shaping(settings: "Settings", stage: str) -> Any:
    if stage == "renders":
        return settings.model_dump(mode="json", include={"mesh", "views"})
    if stage == "point_clouds":
        return settings.model_dump(mode="json", include={"mesh", "cloud"})
    return settings.shaping(stage)
