"""`default`, the baselines and the ablations on the corpus's held-out half.

python -m benchmarks.quality CORPUS LAKE [--group baselines] [--sample 40]

It goes on from whatever the lake already holds. The held-out half is every second object by path, starting
with the second; the recipe was tuned on the others.
"""

import csv
from pathlib import Path

import typer
import yaml

from benchmarks.commands import trimarf
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake

_STRATEGIES = ("max_score", "max_confidence", "weighted_vote", "concatenation", "thompson", "epsilon_greedy")
_PAPER = "--profile=paper"
GROUPS = {
    "baselines": {name: [f"--profile={name}"] for name in ("paper", "cap3d", "scoreagg", "single_view")},
    # These reuse the candidates of `paper`, so they ask nothing of the VLM.
    "selection": {
        "paper": [_PAPER],
        **{name: [_PAPER, f"--set=selection.strategy={name}"] for name in _STRATEGIES},
        "alpha-0": [_PAPER, "--set=scoring.alpha=0"],
        "alpha-1": [_PAPER, "--set=scoring.alpha=1"],
        "logit-scale": [_PAPER, "--set=scoring.logit_scale=true"],
    },
    "ablations": {
        "no-gate": ["--set=gate.enabled=false"],
        "no-checks": ["--set=scoring.verify=false"],
        "front-view": ["--set=views.set=front"],
        "eight-views": ["--set=views.set=oblique8"],
        "occluded": ["--set=views.occlusion=0.3"],
    },
}


def main(
    corpus: Path, lake: Path, group: list[str] | None = None, sample: int = 40, score: bool = True
) -> None:
    """Each GROUP of variants runs on SAMPLE objects of the half."""
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        objects = sorted(
            (row for row in csv.DictReader(file) if row["set"] == "objects"), key=lambda r: r["path"]
        )
    held_out = [row for row in objects[1::2] if row["label"]]
    files = [corpus / row["path"] for row in held_out]
    trimarf("run", *files, "--lake", lake, *([] if score else ["--until=point_clouds"]))
    if group and query.count(query.connect(Lake(lake)), "objects") > len(held_out):
        raise SystemExit("Variants sample the whole lake, so it must hold the held-out half alone.")
    labels = Lake(lake).report("held-out.csv")
    synonyms = yaml.safe_load(Path(__file__).with_name("synonyms.yaml").read_text(encoding="utf-8"))
    with labels.open("w", encoding="utf-8", newline="") as file:
        rows = [(row["sha256"], row["label"], "|".join(synonyms.get(row["label"], []))) for row in held_out]
        csv.writer(file).writerows([("sha256", "label", "synonyms"), *rows])
    for variants in [{}, *(GROUPS[name] for name in group or ())]:
        for name, settings in variants.items():
            trimarf("variant", "try", name, "--lake", lake, "--sample", sample, "--yes", *settings)
        if score:
            trimarf("evaluate", labels, "--lake", lake, *(f"--variant={name}" for name in variants))


if __name__ == "__main__":
    typer.run(main)
