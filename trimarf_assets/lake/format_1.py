"""What a lake of format 1 does not record: which settings its user chose, and how its rows are marked."""

import json
from typing import Any

from trimarf_assets.digest import digest
from trimarf_assets.lake.layout import Layout
from trimarf_assets.lake.recipe import Earlier
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import flatten
from trimarf_assets.settings.origins import Chosen, chosen, with_present_defaults
from trimarf_assets.shipped import RESOURCES

_READS = {
    "renders": [],
    "point_clouds": [],
    "view_embeddings": ["renders"],
    "cloud_embeddings": ["point_clouds"],
    "candidate_captions": ["renders", "view_embeddings"],
    "caption_scores": ["candidate_captions", "point_clouds", "renders", "view_embeddings"],
    "bandit_selections": ["caption_scores"],
    "gated_captions": ["bandit_selections", "cloud_embeddings"],
    "review_flags": ["gated_captions", "renders"],
}


def chosen_in(stored: dict[str, Any]) -> Chosen:
    return chosen(flatten(stored), json.loads((RESOURCES / "formats" / "defaults-1.json").read_bytes()))


def recipes_of(stored: dict[str, Any], settings: Settings, layout: Layout) -> list[Earlier]:
    """`stored` are the settings as the lake has them, and `settings` what the upgrade makes of them."""
    unchanged = with_present_defaults(values := flatten(stored), "default", values)
    shaping, digests, hinted = _shaping(stored), dict[str, str](), False
    found = []
    for name in (*_READS, "descriptions"):
        if name == "candidate_captions":
            hinted = stored["naming"]["enabled"] and stored["naming"]["hints"]
        if name in _READS:
            inputs = [digests[read] for read in _READS[name]]
            digests[name] = digest([name, stored["versions"].get(name, 1), shaping[name], inputs])
        if stage := layout.stages.get(name):
            is_old = stage.version > 1 or stage.digest(unchanged) != stage.digest(settings)
            threshold = stored["gate"]["threshold"]
            found.append(Earlier(name, digests.get(name), hinted, is_old, threshold, list(_READS)))
    return found


def _shaping(stored: dict[str, Any]) -> dict[str, Any]:
    def weights(model: dict[str, Any]) -> str:
        return model["revision"] or model["model"]

    def without(section: str, *names: str) -> dict[str, Any]:
        return {name: value for name, value in stored[section].items() if name not in names}

    vlm, gate, uni3d = stored["vlm"], stored["gate"], stored["cloud_encoder"]["uni3d"]
    remote = json.dumps([vlm["model"], vlm["revision"], vlm["logprobs"]])
    points = f"+{weights(uni3d)}/{uni3d['file']}" if uni3d else ""
    threshold = gate["threshold"] if gate.get("calibrated_from") is None else gate["calibrated_from"]
    return {
        "renders": {"mesh": stored["mesh"], "views": stored["views"]},
        "point_clouds": {"mesh": stored["mesh"], "cloud": stored["cloud"]},
        "view_embeddings": {"image_text": weights(stored["image_text"])},
        "cloud_embeddings": {"cloud_encoder": weights(stored["cloud_encoder"]) + points},
        "candidate_captions": {
            "vlm": remote if vlm["base_url"] else weights(vlm),
            "naming": stored["naming"] if stored["naming"]["enabled"] else None,
            "dialogue": stored["dialogue"],
        },
        "caption_scores": {
            "sentence": weights(stored["sentence"]),
            "eps": stored["sentence"]["eps"],
            "scoring": stored["scoring"],
        },
        "bandit_selections": {
            "selection": without("selection", "priors", "learning_rate"),
            "fusion": without("fusion", *([] if stored["fusion"]["method"] == "merge" else ["merge"])),
        },
        "gated_captions": {"gate": {"enabled": gate["enabled"], "threshold": threshold}},
        "review_flags": {"review": stored["review"]},
    }
