"""`trimarf calibrate`."""

import json
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import print_rows, say

_AT_ONCE = "The threshold holds for every caption at once, and the priors for new work. Nothing is redone."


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
    from scipy.stats import ks_2samp

    from trimarf_assets.evaluation.labels import read_labels
    from trimarf_assets.evaluation.metrics import auc
    from trimarf_assets.evaluation.threshold import calibrate_lake
    from trimarf_assets.lake import query
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.orchestration.configure import Change
    from trimarf_assets.sources.spec import existing_path

    opened = Lake(lake)
    gate = opened.settings().gate
    before = gate.threshold
    found = calibrate_lake(
        opened, read_labels(existing_path(labels), query.connect(opened)) if labels else {}
    )
    threshold, fit = round(found.fit.threshold, 4), found.fit
    print(f"Threshold: {threshold} (was {'not set' if before is None else before})")
    print(f"Matched pairs: {fit.matched.mean:.3f} ± {fit.matched.deviation:.3f}")
    print(f"Mismatched pairs: {fit.mismatched.mean:.3f} ± {fit.mismatched.deviation:.3f}")
    if found.priors:
        print("Priors: " + ", ".join(f"{view} {prior:.3f}" for view, prior in sorted(found.priors.items())))
    print()
    print_rows(
        ("bad pairs", "count", "FNR", "FPR", "AUC", "KS"),
        (
            (
                kind,
                len(bad),
                (good < threshold).mean(),
                (bad >= threshold).mean(),
                auc(good, bad),
                ks_2samp(good, bad, method="asymp").statistic,
            )
            for kind, (good, bad) in found.pairs.items()
        ),
    )
    if not dry_run:
        pairs = [
            f"gate.threshold={threshold}",
            f"gate.calibrated_from={json.dumps(gate.identity()['threshold'])}",
            *(f"selection.priors.{v}={p}" for v, p in found.priors.items()),
        ]
        Change(opened, pairs=pairs).apply()
        say("Saved. " + ("`trimarf run` can now gate the captions." if before is None else _AT_ONCE))
