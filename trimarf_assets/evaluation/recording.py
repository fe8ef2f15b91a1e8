"""Evaluating a lake, and keeping the figures in it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from trimarf_assets.engine.variants import open_variant
from trimarf_assets.errors import TrimarfError
from trimarf_assets.evaluation.labels import read_labels
from trimarf_assets.evaluation.report import report
from trimarf_assets.evaluation.scoring import Scores, as_rows, score
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import EVALUATIONS
from trimarf_assets.lake.store import Lake
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.models.loading import Encoders
from trimarf_assets.settings import Settings
from trimarf_assets.settings.encoders import ImageText


def evaluate_lake(
    lake: Lake, labels: Path, variants: Sequence[str], judge: str, warn: Callable[[str], None]
) -> tuple[Mapping[str, Scores], Path]:
    """Adds to `evaluations`. Returns the scores of the lake and of each variant, and the report's place."""
    db = query.connect(lake)
    lakes = {"lake": lake} | {name: open_variant(lake, name) for name in variants}
    known, outsider = read_labels(labels, db), None
    if judge != "none":
        try:
            outsider = _outsider(judge, [own.settings() for own in lakes.values()])
        except TrimarfError as error:
            warn(f"No `singled_out`: {error}")  # the other figures need no download
    results = score(lakes, known, outsider)
    context = {"labels": labels.name, "evaluated_at": datetime.now(UTC)}
    rows = [row | context for row in as_rows(results)]
    lake.append(EVALUATIONS, pa.Table.from_pylist(rows, EVALUATIONS.schema))
    page = lake.report("evaluation.html")
    page.write_text(report(results, db, labels.name), encoding="utf-8")
    return results, page


def _outsider(model: str, settings: Sequence[Settings]) -> ImageTextEncoder:
    if any(model in (own.image_text.model, own.cloud_encoder.model) for own in settings):
        raise TrimarfError(f"{model} helps to make these captions, so it can't judge them.")
    return Encoders(settings[0].model_copy(update={"image_text": ImageText(model=model)})).image_text
