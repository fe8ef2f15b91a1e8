import csv
import os
from pathlib import Path

import pytest

from tests.lakes import sql, trimarf
from trimarf_assets.evaluation.metrics import names_it

pytestmark = pytest.mark.corpus


def test_real_models_name_most_of_a_few_real_objects(tmp_path):
    corpus = Path(os.environ["TRIMARF_CORPUS"])
    with (corpus / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(
            (row for row in csv.DictReader(file) if row["set"] == "objects"), key=lambda row: row["path"]
        )
    labels = {row["sha256"]: row["label"] for row in rows[:12:2]}
    trimarf("run", *(corpus / row["path"] for row in rows[:12:2]), "--lake", tmp_path / "lake").succeeds()
    captions = sql(tmp_path / "lake", "SELECT sha256, caption FROM captions JOIN objects USING (object_id)")
    assert len(captions) == len(labels)
    assert sum(names_it(caption, labels[sha256]) for sha256, caption in captions) >= len(labels) / 2
