"""Fits the head that gives the traits, and measures it on makers that it has not seen.

    python tools/fit_traits.py SOURCES CACHE [--measure-only]

SOURCES holds a clone named `owner+name` of each repository in the `source` column of trait_labels.csv, and
the `.sh3f` libraries that it names. CACHE keeps each object's views, embeddings and cloud.
"""

import argparse
import csv
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
from loky import ProcessPoolExecutor

from trimarf_assets.geometry.cells import cell_keys
from trimarf_assets.models.encoders import Points
from trimarf_assets.models.loading import Encoders
from trimarf_assets.settings.changes import change
from trimarf_assets.shipped import RESOURCES

LABELS = Path(__file__).with_name("trait_labels.csv")
TRUTHS = ("good", "scene", "several", "primitive", "base")
"""Columns of the labels, in the order of the head's scores. Each is 1, 0, or empty where it is unclear."""
STAND_INS = {"a chair": "chair$", "a sofa": "sofa|couch", "a potted plant": "plant", "a bed": "bed$"}
"""Harmless concepts that take the place of the unsafe ones, with a pattern for the names of such objects."""

Label = dict[str, Any]


def read(path: Path) -> list[Label]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def draw(label: Label, sources: Path) -> dict[str, Any]:
    """In a process of its own, as OpenGL and torch clash."""
    import compose_objects
    import compose_traits
    from lay_out_teaching_set import from_source

    from trimarf_assets.geometry import cloud, views
    from trimarf_assets.geometry.files import ModelFile
    from trimarf_assets.geometry.loading import open_scene
    from trimarf_assets.geometry.normalise import normalise
    from trimarf_assets.geometry.scene import Model, Scene
    from trimarf_assets.geometry.stance import Stance
    from trimarf_assets.settings.geometry import Cloud, Limits, Views

    def opened(file: Path) -> Scene:
        return stack.enter_context(open_scene(ModelFile(file.parent, file.name), stance, 1024, Limits()))

    stance, made = Stance(label["up"] or None), json.loads(label["made"] or "{}")
    teaching = {row["id"]: row for row in read(RESOURCES / "teaching" / "captions.csv")}
    with TemporaryDirectory() as folder, ExitStack() as stack:
        rows = [teaching[key] for key in made["of"]] if made else [label]
        files = [from_source(sources, row["source"], Path(folder, row["id"], row["id"])) for row in rows]
        if "trait" in made:
            parts = compose_traits.compose(made, [opened(file).parts for file in files])
            scene = normalise(Model(parts, "y"), stance, 1024, Limits())
        elif made:
            (file := Path(folder, "made.glb")).write_bytes(compose_objects.compose(made, files))
            scene = opened(file)
        else:
            scene = opened(files[0])
        with patch.object(views, "open_scene", lambda *_: nullcontext(scene)):
            drawn = [row for row in views.rows(None, stance, 0, Views(), Limits()) if not row["blank"]]
        xyz, rgb = cloud.sample(scene, Cloud().points, np.random.default_rng(0))
    return {"renders": drawn, "points": Points(xyz.astype(np.float32), rgb, scene.has_color)}


def gather(labels: list[Label], sources: Path, cache: Path, encoder: Any) -> list[Label]:
    """Each with its `embeddings` and `cues`. Those to fit on come twice, once with a sparser cloud."""
    from trimarf_assets.agents.cues import cues

    cache.mkdir(parents=True, exist_ok=True)
    new = [label for label in labels if not (cache / label["id"]).exists()]
    with ProcessPoolExecutor() as pool:
        for label, drawn in zip(new, pool.map(draw, new, [sources] * len(new)), strict=True):
            embeddings = encoder.embed_images([row["image"] for row in drawn["renders"]])
            joblib.dump(drawn | {"embeddings": embeddings}, cache / label["id"])

    def examples(label: Label) -> Iterator[Label]:
        drawn = joblib.load(cache / label["id"])
        clouds = [drawn["points"], *([sparser(drawn["points"], label["id"])] * (label["split"] == "train"))]
        for points in clouds:
            measured = cues(points, [row["image"] for row in drawn["renders"]], drawn["renders"][0])
            yield label | {"embeddings": drawn["embeddings"], "cues": [*measured.values()]}

    return [example for label in labels for example in examples(label)]


def sparser(points: Points, key: str) -> Points:
    """Still evenly spread, as under a lower `cloud.points`."""
    count, cell = (512, 512, 1024, 2048, 4096)[int(key, 16) % 5], 0.3
    while len(kept := np.unique(cell_keys(points.xyz, cell), return_index=True)[1]) < count and cell > 1e-3:
        cell *= 0.85
    kept = np.resize(np.random.default_rng(0).permutation(kept), count)
    return Points(points.xyz[kept], points.rgb[kept], points.has_color)


def arrays(examples: list[Label]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Looks, cues and truths."""
    return (
        np.array([each["embeddings"].mean(0) for each in examples]),
        np.array([each["cues"] for each in examples]),
        np.array([[float(each[name] or "nan") for name in TRUTHS] for each in examples]),
    )


def report(name: str, truth: np.ndarray, scores: np.ndarray) -> None:
    from sklearn.metrics import roc_auc_score

    is_so, said = truth[~np.isnan(truth)] == 1, scores[~np.isnan(truth)]
    found, flagged = (is_so & (said >= 0.5)).sum(), (said >= 0.5).sum()
    print(
        f"{name:20} found {found} of {is_so.sum()}, with {flagged - found} false alarms in {(~is_so).sum()};",
        f"{np.isnan(truth).sum()} unclear; AUC {roc_auc_score(is_so, said) if is_so.any() else np.nan:.3f}",
    )


def main(sources: Path, cache: Path, measure_only: bool) -> None:
    from trait_head import NEUTRAL, PROMPTS, fit

    from trimarf_assets.agents.traits import WEIGHTS, concept_score, shipped_head

    settings = change(None)
    encoder = Encoders(settings).orientation
    labels = [label for label in read(LABELS) if label["split"] != "train" or not measure_only]
    examples = gather(labels, sources, cache, encoder)
    if not measure_only:
        train = [each for each in examples if each["split"] == "train"]
        makers = np.array([each["id"][0] if each["made"] else each["maker"] for each in train])
        prompts = np.array([encoder.embed_texts(texts).mean(0) for texts in PROMPTS])
        np.savez(WEIGHTS, **vars(fit(*arrays(train), makers, prompts - encoder.embed_texts([NEUTRAL]))))
    for split in ("tune", "test"):
        print(f"\n{split}")
        chosen = [each for each in examples if each["split"] == split]
        looks, cues, truths = arrays(chosen)
        scores = shipped_head()(looks, cues)
        report("junk", 1 - truths[:, 0], 1 - scores[:, 0])
        for column, name in enumerate(TRUTHS[1:], start=1):
            report(name, truths[:, column], scores[:, column])
        unsafe = [
            concept_score(each["embeddings"], settings.traits.nsfw_concepts, encoder) for each in chosen
        ]
        report("nsfw", np.zeros(len(chosen)), np.array(unsafe))
        named = [each for each in chosen if each["name"]]
        for concept, pattern in STAND_INS.items():
            found = [concept_score(each["embeddings"], [concept], encoder) for each in named]
            report(
                concept,
                np.array([bool(re.search(pattern, each["name"])) for each in named], float),
                np.array(found),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--measure-only", action="store_true")
    main(**vars(parser.parse_args()))
