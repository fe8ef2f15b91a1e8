"""`trimarf calibrate`."""

from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import print_rows, say

_AT_ONCE = (
    "The threshold holds at once for every caption of the present recipe, and the priors for new work. "
    "Nothing is redone."
)


def calibrate(
    lake: LakeOption = "lake",
    labels: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Also measure on the captions that these labels show wrong."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the findings and change nothing.")
    ] = False,
) -> None:
    """Set the gate's threshold, and the bandit's priors, from the lake's captions and review decisions."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.evaluation.labels import read_labels
    from trimarf_assets.evaluation.threshold import calibrate_lake, save
    from trimarf_assets.lake import query
    from trimarf_assets.sources.spec import existing_path

    opened = open_lake(lake)
    before = opened.settings().gate.threshold
    found = calibrate_lake(
        opened, read_labels(existing_path(labels), query.connect(opened)) if labels else {}
    )
    threshold, fit = found.threshold, found.fit
    print(f"Threshold: {threshold} (was {'not set' if before is None else before})")
    print(f"Matched pairs: {fit.matched.mean:.3f} ± {fit.matched.deviation:.3f}")
    print(f"Mismatched pairs: {fit.mismatched.mean:.3f} ± {fit.mismatched.deviation:.3f}")
    if found.priors:
        print("Priors: " + ", ".join(f"{view} {prior:.3f}" for view, prior in sorted(found.priors.items())))
    print()
    print_rows(("bad pairs", "count", "FNR", "FPR", "AUC", "KS"), found.errors())
    if not dry_run:
        save(opened, found)
        say("Saved. " + ("`trimarf run` can now gate the captions." if before is None else _AT_ONCE))
