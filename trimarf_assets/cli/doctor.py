"""`trimarf doctor`."""

import typer

from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption
from trimarf_assets.cli.output import inert


def doctor(lake: LakeOption = "lake", profile: ProfileOption = None, pairs: SetOption = None) -> None:
    """Check this machine, and caption a sample object. Stores no settings. Exits 1 if a run would fail."""
    from trimarf_assets.engine.health import check_health
    from trimarf_assets.engine.lakes import open_lake

    healthy = True
    for name, passed, found in check_health(open_lake(lake), profile or (), pairs or ()):
        healthy &= passed
        print(inert(f"{'ok' if passed else 'FAIL':<5} {name:<10} {found}"), flush=True)
    raise typer.Exit(0 if healthy else 1)
