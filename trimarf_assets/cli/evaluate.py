"""`trimarf evaluate`."""

from collections.abc import Mapping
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
    judge: Annotated[
        str,
        typer.Option(metavar="MODEL", help="The SigLIP or CLIP model for `singled_out`, or `none`."),
    ] = "google/siglip2-base-patch16-224",
    form: FormatOption = Format.table,
) -> None:
    """Measure the lake's captions against labels. Writes the table `evaluations` and an HTML report."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.evaluation.recording import evaluate_lake
    from trimarf_assets.evaluation.scoring import as_rows
    from trimarf_assets.sources.spec import existing_path

    results, page = evaluate_lake(open_lake(lake), existing_path(labels), variants or (), judge, say)
    if form is Format.table:
        print_scores(results)
    else:
        rows = as_rows(results)
        print_rows(list(rows[0]), (list(row.values()) for row in rows), form)
    say(f"Report: {page}")


def print_scores(results: Mapping[str, "Scores"]) -> None:
    from trimarf_assets.evaluation.scoring import side_by_side

    print_rows(("metric", *results), side_by_side(results))
    objects = len(next(iter(results.values())).objects)
    print(f"\n{objects:,} objects, with 95% intervals. * By an encoder that helps to choose the captions.")
