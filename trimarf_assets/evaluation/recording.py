"""Evaluating a lake, and keeping the figures in it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from trimarf_assets.engine.variants import open_variant
from trimarf_assets.evaluation.labels import read_labels
from trimarf_assets.evaluation.report import report
from trimarf_assets.evaluation.scoring import Scores, as_rows, score
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import EVALUATIONS
from trimarf_assets.lake.store import Lake


def evaluate_lake(lake: Lake, labels: Path, variants: Sequence[str]) -> tuple[Mapping[str, Scores], Path]:
    """Adds to `evaluations`. Returns the scores of the lake and of each variant, and the report's place."""
    db = query.connect(lake)
    lakes = {"lake": lake} | {name: open_variant(lake, name) for name in variants}
    results = score(lakes, read_labels(labels, db))
    context = {"labels": labels.name, "evaluated_at": datetime.now(UTC)}
    rows = [row | context for row in as_rows(results)]
    lake.append(EVALUATIONS, pa.Table.from_pylist(rows, EVALUATIONS.schema))
    page = lake.report("evaluation.html")
    page.write_text(report(results, db, labels.name), encoding="utf-8")
    return results, page
