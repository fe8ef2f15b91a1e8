"""`trimarf ui`."""

import os
import signal
import subprocess
import sys
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say

PortOption = Annotated[int, typer.Option(min=1, max=65535, help="Dagster's port, on this machine only.")]


def dagster_dev(port: int) -> list[str]:
    """The command. Dagster treats SIGTERM as it does SIGINT, which a background job inherits as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return [
        *(sys.executable, "-m", "dagster", "dev", "--module-name", "trimarf_assets.definitions"),
        *("--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"),
    ]


def ui(lake: LakeOption = "lake", port: PortOption = 3000) -> None:
    """Serve Dagster's UI for the lake, with the runs of `trimarf run` in it."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.orchestration.instance import home, lake_instance
    from trimarf_assets.orchestration.liveness import watching_runs

    opened = open_lake(lake)
    with lake_instance(opened):
        say(f"Dagster will be at http://127.0.0.1:{port}. Ctrl-C stops it.")
    dagster = subprocess.Popen(
        dagster_dev(port),
        env=os.environ | {"DAGSTER_HOME": str(home(opened)), "TRIMARF_LAKE": str(opened)},
        stdout=sys.stderr,
    )
    try:
        with watching_runs(home(opened)):
            raise typer.Exit(dagster.wait())
    except KeyboardInterrupt:
        dagster.terminate()
        dagster.wait()
