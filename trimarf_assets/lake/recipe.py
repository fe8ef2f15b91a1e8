"""The digest of the settings behind each stage, which with an object's content makes its fingerprint."""

import hashlib
import json
from typing import Any

from trimarf_assets.lake.schemas import MESH_STAGES, STAGES, upstream_of
from trimarf_assets.settings import Settings


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def stage_digests(settings: Settings) -> dict[str, str]:
    """Each digest covers those of the stage's inputs, so a change reaches everything downstream."""
    digests: dict[str, str] = {}
    for name, table in STAGES.items():
        inputs = [digests[read] for read in sorted(table.reads) if read in STAGES]
        digests[name] = digest([name, settings.versions.get(name, 1), _shaping(settings, name), inputs])
    return digests


def recipe_rows(settings: Settings) -> list[dict[str, Any]]:
    """What the SQL models need to know of the settings: the table `raw.recipe`."""
    return [
        {
            "stage": name,
            "step": step,
            "digest": digest,
            "hinted": is_hinted(settings, name),
            "reads_file": STAGES[name] in MESH_STAGES,
            "threshold": settings.gate.threshold,
        }
        for step, (name, digest) in enumerate(stage_digests(settings).items(), start=1)
    ]


def is_hinted(settings: Settings, stage: str) -> bool:
    """Whether a stage's rows depend on the file's name, so that copies can't share them."""
    return settings.uses_hints and "candidate_captions" in upstream_of(stage)


def _shaping(settings: Settings, stage: str) -> Any:
    if stage == "renders":
        return settings.model_dump(mode="json", include={"mesh", "views"})
    if stage == "point_clouds":
        return settings.model_dump(mode="json", include={"mesh", "cloud"})
    return settings.shaping(stage)
