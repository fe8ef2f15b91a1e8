"""`trimarf ui`."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say

if TYPE_CHECKING:
    import psutil

_ROUTINE = re.compile(r"[\d :+-]+ - dagster - (DEBUG|INFO) - ")
"""A run prints these whatever `--log-level` says. The instance's level would hide them in the UI too."""
_SECONDS_TO_STOP = 60

PortOption = Annotated[int, typer.Option(min=1, max=65535, help="Dagster's port, on this machine only.")]


def dagster_dev(port: int) -> list[str]:
    """The command. Dagster treats SIGTERM as it does SIGINT, which a background job inherits as ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return [
        *(
            sys.executable,
            "-W",
            "ignore:Function `dev_command` is superseded",
        ),  # by `dg`, which wants a project
        *("-m", "dagster", "dev", "--module-name", "trimarf_assets.definitions"),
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
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    stopping = threading.Event()
    relay = threading.Thread(target=_relay, args=(dagster.stdout, stopping), daemon=True)
    relay.start()
    try:
        with watching_runs(home(opened)):
            raise typer.Exit(dagster.wait())
    except KeyboardInterrupt:
        stopping.set()  # each of its processes is about to print the interrupt's traceback
        with suppress(OSError):  # Ctrl-C may have ended what reads our output, as in `trimarf ui | tee`
            say("Stopping, which can take a minute. The work so far is kept.")
        _stop(dagster)
    finally:
        relay.join(1)


def _relay(lines: Iterable[str], stopping: threading.Event) -> None:
    for line in lines:
        if not (_ROUTINE.match(line) or stopping.is_set()):
            with suppress(OSError):  # Dagster would block if its output were read no further
                print(line, end="", file=sys.stderr, flush=True)


def _stop(dagster: subprocess.Popen) -> None:
    """With its runs, which it would leave to go on spending where nobody sees them."""
    import psutil

    family = _with_descendants(psutil.Process().children())
    try:
        dagster.terminate()
        with suppress(subprocess.TimeoutExpired):
            dagster.wait(_SECONDS_TO_STOP)
        for process in (family := _with_descendants(family)):
            with suppress(psutil.Error):
                process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while (family := _with_descendants(family)) and time.monotonic() < deadline:
            time.sleep(0.2)
    finally:
        for process in family:
            with suppress(psutil.Error):
                process.kill()


def _with_descendants(processes: Iterable["psutil.Process"]) -> set["psutil.Process"]:
    """Those that are alive."""
    import psutil

    found = set()
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found |= {process, *process.children(recursive=True)}
    return found
