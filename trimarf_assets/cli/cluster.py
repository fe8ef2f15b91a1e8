"""`trimarf cluster`: Dagster on Celery, with Postgres and Redis."""

import os
import shlex
import sys
from enum import StrEnum
from importlib.util import find_spec
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say
from trimarf_assets.cli.ui import PortOption, dagster_dev
from trimarf_assets.errors import TrimarfError

app = typer.Typer(
    name="cluster", help="Run the stages on Celery workers, on one machine or many.", no_args_is_help=True
)


class Queue(StrEnum):
    cpu = "cpu"
    model = "model"


@app.command()
def up(
    lake: LakeOption = "lake",
    port: PortOption = 3000,
    workers: Annotated[bool, typer.Option(help="Start a worker for each queue too.")] = True,
) -> None:
    """Start Postgres, Redis, Dagster and two workers on this machine, until Ctrl-C."""
    _require_the_extra()
    from honcho.manager import Manager
    from honcho.printer import Printer

    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.orchestration.liveness import watching_runs
    from trimarf_assets.orchestration.services import services

    with services(open_lake(lake)) as (environment, file):
        say(
            f"Dagster will be at http://127.0.0.1:{port}. "
            f"For another worker, first: source {shlex.quote(str(file))}"
        )
        os.environ.update(environment)  # Dagster's settings name the database by its variable
        manager = Manager(Printer(sys.stderr))
        commands = {"dagster": dagster_dev(port)} | {
            queue.value: _worker(queue) for queue in Queue if workers
        }
        for name, command in commands.items():
            manager.add_process(name, shlex.join(command))
        with watching_runs(file.parent):
            manager.loop()
    raise typer.Exit(0 if manager.returncode in (130, 143) else manager.returncode)


@app.command()
def worker(
    queue: Annotated[Queue, typer.Argument(help="`cpu` downloads and draws; `model` runs the models.")],
) -> None:
    """Take steps from a queue of the broker in TRIMARF_BROKER. Models stay loaded between steps."""
    _require_the_extra()
    for name in ("TRIMARF_BROKER", "TRIMARF_POSTGRES", "TRIMARF_LAKE"):
        if not os.environ.get(name):
            raise TrimarfError(f"A worker needs {name} in its environment.")
    os.execv(sys.executable, _worker(queue))


def _worker(queue: Queue) -> list[str]:
    # Solo, because the children of Celery's own pool may not start the mesh workers.
    return [
        *(
            sys.executable,
            "-m",
            "celery",
            "--quiet",
            "--app",
            "trimarf_assets.orchestration.worker",
            "worker",
        ),
        *("--queues", queue.value, "--pool", "solo", "--hostname", f"{queue.value}-{os.getpid()}@%h"),
        *("--without-gossip", "--without-mingle"),
    ]


def _require_the_extra() -> None:
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "honcho"))):
        raise TrimarfError("This needs the extra `cluster`: in a checkout, `uv sync --extra cluster`.")
