"""`default`, the baselines and the ablations on the corpus's held-out half.

python -m benchmarks.quality CORPUS LAKE [--group baselines] [--sample 40]

It goes on from whatever the lake already holds. The held-out half is every second object by path, starting
with the second; the default model was trained on some objects of both, so `held_out.csv` is its fair test.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

import typer
import yaml

from benchmarks.bench import Figure, rows
from benchmarks.commands import trimarf
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.evaluation.metrics import names_it
from trimarf_assets.lake import query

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


def halves(corpus: Path) -> dict[str, list[dict]]:
    """The manifest's rows of labelled objects, with their synonyms."""
    synonyms = yaml.safe_load(Path(__file__).with_name("synonyms.yaml").read_text(encoding="utf-8"))
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        objects = sorted(
            (row for row in csv.DictReader(file) if row["set"] == "objects"), key=lambda r: r["path"]
        )
    return {
        half: [
            row | {"synonyms": synonyms.get(row["label"], [])} for row in objects[first::2] if row["label"]
        ]
        for first, half in enumerate(("tuning", "held-out"))
    }


def named(corpus: Path, lake: Path) -> Iterator[Figure]:
    """Type accuracy on as much of each half as the lake holds. An object without a caption is a miss."""
    found = rows(lake, "SELECT objects.sha256, caption FROM objects LEFT JOIN captions USING (object_id)")
    captions = {row["sha256"]: row["caption"] or "" for row in found}
    for half, objects in halves(corpus).items():
        present = [row for row in objects if row["sha256"] in captions]
        if right := [names_it(captions[row["sha256"]], row["label"], row["synonyms"]) for row in present]:
            yield f"named, of {len(right)} objects of the {half} half", 100 * sum(right) / len(right), "%"


def main(
    corpus: Path, lake: Path, group: list[str] | None = None, sample: int = 40, score: bool = True
) -> None:
    """Each GROUP of variants runs on SAMPLE objects of the half."""
    held_out = halves(corpus)["held-out"]
    files = [corpus / row["path"] for row in held_out]
    trimarf("run", *files, "--lake", lake, *([] if score else ["--until=point_clouds"]))
    if group and query.count(query.connect(open_lake(lake)), "objects") > len(held_out):
        raise SystemExit("Variants sample the whole lake, so it must hold the held-out half alone.")
    labels = open_lake(lake).report("held-out.csv")
    with labels.open("w", encoding="utf-8", newline="") as file:
        lines = [(row["sha256"], row["label"], "|".join(row["synonyms"])) for row in held_out]
        csv.writer(file).writerows([("sha256", "label", "synonyms"), *lines])
    for variants in [{}, *(GROUPS[name] for name in group or ())]:
        for name, settings in variants.items():
            trimarf("variant", "try", name, "--lake", lake, "--sample", sample, "--yes", *settings)
        if score:
            trimarf("evaluate", labels, "--lake", lake, *(f"--variant={name}" for name in variants))


if __name__ == "__main__":
    typer.run(main)
