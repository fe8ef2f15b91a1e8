"""Trains the head that finds up and front, and measures it on makers that it has not seen.

    python tools/train_orientation.py FOLDER... --cache FOLDER [--measure-only]

The folders hold the files that orientation_labels.csv lists, which are recognised by their content.
docs/orientation.md says where they come from. The cache keeps each file's trial views and their embeddings.
"""

import argparse
import csv
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from loky import ProcessPoolExecutor
from torch import nn
from torch.nn import functional

from trimarf_assets.agents.orientation import WEIGHTS, Head, Orientation, orient, shipped_head, tally
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.upright import SIDES, direction, rotation
from trimarf_assets.models.loading import Encoders
from trimarf_assets.settings.changes import change
from trimarf_assets.settings.geometry import Axis, Limits, Mesh

LABELS = Path(__file__).with_name("orientation_labels.csv")
"""Every file stands along Y. `front` is an axis, `none`, or empty if unclear. `lying` lists wrong up axes."""

Example = dict[str, Any]
"""A label, with `trials`: its rows of `trial_views`, each with its embedding as `look`."""

_LOOK_PENALTY = 0.07
_SHAPE_WEIGHTS = (0.2, 0.4, 0.3, 0.3)
"""How much the measures count beside the embeddings, in each of the four votes."""


def draw(path: Path, ups: list[Axis]) -> list[dict]:
    """In a process of its own, as OpenGL and torch clash."""
    from trimarf_assets.geometry import trials
    from trimarf_assets.geometry.loading import open_scene

    with open_scene(ModelFile(path.parent, path.name), Stance("y"), trials.TEXTURE_SIDE, Limits()) as scene:
        return trials.tried(scene, ups)


def gather(labels: list[dict], folders: list[Path], cache: Path) -> list[Example]:
    paths = [
        path for folder in folders for kind in ("obj", "glb", "gltf") for path in folder.rglob(f"*.{kind}")
    ]
    files = {hashlib.sha256(path.read_bytes()).hexdigest()[:12]: path.resolve() for path in paths}
    cache.mkdir(parents=True, exist_ok=True)
    new = [label for label in labels if label["sha256"] in files and not (cache / label["sha256"]).exists()]
    with ProcessPoolExecutor() as pool:
        ups = [["y", *label["lying"].split()] for label in new]
        for label, rows in zip(
            new, pool.map(draw, [files[label["sha256"]] for label in new], ups), strict=True
        ):
            looks = Encoders(change(None, [], [])).orientation.embed_trials([row["image"] for row in rows])
            rows = [row | {"look": look} for row, look in zip(rows, looks, strict=True)]
            joblib.dump(rows, cache / label["sha256"])
    found = [label for label in labels if (cache / label["sha256"]).exists()]
    print(f"Found {len(found)} of {len(labels)} files.")
    return [label | {"trials": joblib.load(cache / label["sha256"])} for label in found]


def train(examples: list[Example]) -> Head:
    """Each half learns alone. Together, they lean on the measures, which carry over less well."""
    torch.manual_seed(0)
    rings = [(number, up) for number, each in enumerate(examples) for up in ["y", *each["lying"].split()]]
    owner, is_upright = torch.tensor([n for n, _ in rings]), torch.tensor([up == "y" for _, up in rings])
    fronts = [example["front"] for example in examples]
    side = torch.tensor([SIDES["y"].index(front) if front in SIDES["y"] else -1 for front in fronts])
    has, is_known = side >= 0, torch.tensor([bool(front) for front in fronts])

    def loss(votes: torch.Tensor) -> torch.Tensor:
        upright, has_front, sides = tally(votes)
        margins = upright[is_upright][owner[~is_upright]] - upright[~is_upright]
        return (
            functional.softplus(-margins).mean()
            + functional.binary_cross_entropy_with_logits(
                has_front[is_upright][is_known], has[is_known].float()
            )
            + functional.cross_entropy(sides[is_upright][has], side[has])
        )

    def standardised(
        column: str,
    ) -> tuple[torch.Tensor, Callable[[nn.Linear], tuple[np.ndarray, np.ndarray]]]:
        """(rings, 4, n) values, and what makes a layer that learnt on them take the raw ones."""
        raw = torch.tensor(np.array([row[column] for each in examples for row in each["trials"]], np.float32))
        mean, spread = raw.mean(0), raw.std(0) + 0.02 * raw.std(0).mean()

        def for_raw(layer: nn.Linear) -> tuple[np.ndarray, np.ndarray]:
            weight = layer.weight.detach() / spread
            return weight.T.numpy(), (layer.bias.detach() - weight @ mean).numpy()

        return ((raw - mean) / spread).unflatten(0, (-1, 4)), for_raw

    looks, for_raw_looks = standardised("look")
    linear = nn.Linear(looks.shape[-1], 4)
    nn.init.zeros_(linear.weight)
    _descend(linear, lambda: loss(linear(looks)) + _LOOK_PENALTY * linear.weight.square().sum(), 1e-3, 0)
    measures, for_raw_measures = standardised("measures")
    first, last = nn.Linear(measures.shape[-1], 96), nn.Linear(96, 4)
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(0.5), last)
    _descend(network, lambda: loss(network(measures + 0.7 * torch.randn_like(measures))), 1e-2, 1)

    (look, bias), weights = for_raw_looks(linear), np.array(_SHAPE_WEIGHTS, np.float32)
    out, out_bias = last.weight.detach().T.numpy() * weights, last.bias.detach().numpy() * weights
    return Head(look, *for_raw_measures(first), out, bias + out_bias)


def _descend(model: nn.Module, loss: Callable[[], torch.Tensor], rate: float, decay: float) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps := 150)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()


def guess(
    example: Example, head: Head, stored: tuple[Axis, Axis], usual: Axis | None, centred: bool = False
) -> Orientation:
    """For the object saved with the `stored` up and +Z side, in a format whose up is `usual`, or declared."""
    to_file = rotation(*stored).T
    names = {tuple(direction(axis)): axis for axis in SIDES}
    rows = [
        row
        | {key: names[tuple(to_file @ direction(row[key]))] for key in ("up", "front")}
        | {"image": number, "up_guessed": bool(usual), "on_zero": row["on_zero"] and not centred}
        for number, row in enumerate(example["trials"])
    ]
    tried = ("y", "z") if usual else stored[:1]
    rows = [row | {"usual_up": row["up"] == usual} for row in rows if row["up"] in tried]
    return orient(rows, {row["image"]: row["look"] for row in rows}, Mesh(), head)


def measure(examples: list[Example], head: Head) -> dict[str, list[bool]]:
    found: dict[str, list[bool]] = {}

    def note(what: str, outcome: bool) -> None:
        found.setdefault(what, []).append(outcome)

    for example in examples:
        for centred, place in enumerate(("at its own origin", "centred")):
            for up in ("y", "z"):
                for usual in ("y", "z"):
                    result = guess(example, head, (up, SIDES[up][0]), usual, bool(centred))
                    note(
                        f"Upright, stored along the {'usual' if up == usual else 'other'} axis, {place}",
                        result.up_axis == up,
                    )
        for turns, axis in enumerate(SIDES["y"]):
            result = guess(example, head, ("y", axis), None)
            if example["front"] == "none":
                note("Has no front, and is not turned", result.front in (None, "z"))
            elif example["front"]:
                front = SIDES["y"][(SIDES["y"].index(example["front"]) + turns) % 4]
                note("Front right, after each quarter turn", result.front == front)
                if front == "z":
                    note("Faces front already, and is not turned", result.front in (None, "z"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--measure-only", action="store_true", help="keep the shipped head")
    options = parser.parse_args()
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = [row for row in csv.DictReader(file) if row["split"] == "test" or not options.measure_only]
    examples = gather(labels, options.folders, options.cache)
    if not options.measure_only:
        np.savez(WEIGHTS, **vars(train([example for example in examples if example["split"] != "test"])))
    unseen = [example for example in examples if example["split"] == "test"]
    for what, outcomes in measure(unseen, shipped_head()).items():
        print(f"{what}: {np.mean(outcomes):.1%} of {len(outcomes)} cases")


if __name__ == "__main__":
    main()
