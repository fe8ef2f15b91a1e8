"""`trimarf evaluate`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import print_rows, say

if TYPE_CHECKING:
    from trimarf_assets.evaluation.scoring import Scores


def evaluate(
    labels: Annotated[
        str,
        typer.Argument(metavar="LABELS", help="A manifest, a folder of class folders, or LVIS annotations."),
    ],
    lake: LakeOption = "lake",
    variants: Annotated[
        list[str] | None,
        typer.Option("--variant", metavar="NAME", help="Score it beside the lake. Repeatable."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Measure the lake's captions against labels. Writes the table `evaluations` and an HTML report."""
    import pyarrow as pa

    from trimarf_assets.evaluation.labels import read_labels
    from trimarf_assets.evaluation.report import report
    from trimarf_assets.evaluation.scoring import as_rows, score
    from trimarf_assets.lake import query
    from trimarf_assets.lake.schemas import EVALUATIONS
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.lake.variants import open_variant
    from trimarf_assets.sources.spec import existing_path

    opened, path = Lake(lake), existing_path(labels)
    db = query.connect(opened)
    lakes = {"lake": opened} | {name: open_variant(opened, name) for name in variants or ()}
    results = score(lakes, read_labels(path, db))
    rows = as_rows(results)
    context = {"labels": path.name, "evaluated_at": datetime.now(UTC)}
    opened.append(EVALUATIONS, pa.Table.from_pylist([row | context for row in rows], EVALUATIONS.schema))
    page = opened.report("evaluation.html")
    page.write_text(report(results, db, path.name), encoding="utf-8")
    if form is Format.table:
        print_scores(results)
    else:
        print_rows(list(rows[0]), (list(row.values()) for row in rows), form)
    say(f"Report: {page}")


def print_scores(results: Mapping[str, "Scores"]) -> None:
    from trimarf_assets.evaluation.scoring import side_by_side

    print_rows(("metric", *results), side_by_side(results))
    objects = len(next(iter(results.values())).objects)
    print(f"\n{objects:,} objects, with 95% intervals. * By an encoder that helps to choose the captions.")
