"""`trimarf doctor`."""

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import inert


def doctor(lake: LakeOption = "lake") -> None:
    """Check rendering, disk space and models. Exits 1 if a run would fail."""
    from trimarf_assets.engine.health import check_health
    from trimarf_assets.engine.lakes import open_lake

    healthy = True
    for name, passed, found in check_health(open_lake(lake)):
        healthy &= passed
        print(inert(f"{'ok' if passed else 'FAIL':<5} {name:<10} {found}"), flush=True)
    raise typer.Exit(0 if healthy else 1)
