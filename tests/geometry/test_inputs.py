"""Small files built after public bug reports. They lie beside the corpus, with their right results."""

import ast
import csv
import os
from pathlib import Path

import numpy as np
import pytest

from tests.geometry.builders import cloud, hues, pixels, silhouette
from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile, list_models
from trimarf_assets.geometry.workers import MeshJob
from trimarf_assets.settings.geometry import Cloud, Mesh, Views

pytestmark = pytest.mark.corpus


def measured(folder, workers):
    jobs = [MeshJob(ModelFile(folder, path), 0) for path in list_models(folder)]
    views, clouds = workers.render(jobs, Mesh(), Views(size=128)), workers.sample(jobs, Mesh(), Cloud())
    if failures := [result.reason for result in (*views, *clouds) if isinstance(result, BadObject)]:
        return {"failures": failures}
    if not jobs:
        return {"objects": 0}
    rows = views[0]
    shown = hues(np.concatenate([pixels(row)[silhouette(row)] for row in rows]))
    return {
        **rows[0],
        **shown,
        **{f"max_{name}": share for name, share in shown.items()},
        "size": hues(np.concatenate([pixels(row).reshape(-1, 3) for row in rows]))["red"],
        "cloud_red": hues(cloud(clouds[0][0])[1])["red"],
        "objects": len(jobs),
    }


def meets(name, found, wanted):
    if found is None:
        return False
    if isinstance(wanted, float):
        return found <= wanted if name.startswith("max_") else found >= wanted
    return found == pytest.approx(wanted, abs=0.01)


def test_every_case_gives_its_right_result(workers):
    root = Path(os.environ["TRIMARF_CORPUS"]).with_name("inputs")
    with (root / "expected.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    wrong = {}
    for case in cases:
        found = measured(root / case["case"], workers)
        for check in ast.parse(f"f({case['check']})", mode="eval").body.keywords:
            if not meets(check.arg, found.get(check.arg), ast.literal_eval(check.value)):
                wrong[case["case"], check.arg] = found.get(check.arg, found.get("failures"))
    assert cases and not wrong, str(wrong)
