"""`trimarf train`, and the end of `trimarf run --until` for the assets that follow the captions."""

from typing import Annotated

import typer

from trimarf_assets.cli.consent import confirm
from trimarf_assets.cli.options import Format, FormatOption, LakeOption, SetOption, YesOption
from trimarf_assets.cli.output import print_rows
from trimarf_assets.cli.reports import run_and_report


def train(
    lake: LakeOption = "lake",
    pairs: SetOption = None,
    yes: YesOption = False,
    evaluate: Annotated[
        bool, typer.Option("--evaluate", help="Then measure it on the objects that it never saw.")
    ] = False,
    form: FormatOption = Format.table,
) -> None:
    """Train the adapter that lets `ask` read point clouds. An interrupted training goes on."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.planner import TRAINING
    from trimarf_assets.orchestration.update import Update

    opened = open_lake(lake)
    opened.settings()
    update = Update(Change(opened, (), pairs or ()), TRAINING)
    confirm(update.change, yes)
    run_and_report(update)
    if evaluate:
        from trimarf_assets.evaluation.adapter import evaluate_adapter

        with Bars() as bars:
            figures = evaluate_adapter(opened, bars)
        rows = [(*key, each.value, each.low, each.high, each.objects) for key, each in figures.items()]
        print_rows(("metric", "given", "value", "low", "high", "cases"), rows, form)
