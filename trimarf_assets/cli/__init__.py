"""The `trimarf` command. Each command imports what it needs when it runs, so that light ones start fast."""

import atexit
import io
import os
import signal
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from trimarf_assets.cli import (
    ask,
    calibrate,
    cluster,
    doctor,
    edit,
    evaluate,
    export,
    fetch,
    remove,
    review,
    run,
    search,
    sql,
    status,
    teach,
    train,
    ui,
    variant,
)
from trimarf_assets.cli.output import say
from trimarf_assets.machine import own_process

_JOBS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Caption objects": [run.demo, run.run, status.status, status.settings, doctor.doctor, ui.ui],
    "Use the captions": [sql.sql, sql.columns, sql.views, search.search, export.export, ask.ask],
    "Correct and measure them": [review.review, evaluate.evaluate, calibrate.calibrate, variant.app],
    "Make variants": [edit.edit, edit.generate],
    "Train the models": [teach.teach, train.train],
    "Look after a large lake": [fetch.fetch, cluster.app, remove.remove],
}


def _name(command: Callable[..., None] | typer.Typer) -> str:
    return str(command.info.name) if isinstance(command, typer.Typer) else command.__name__


class _ByJob(TyperGroup):
    """Typer groups commands only when it draws with rich, whose import would double the time of `--help`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    (name.ljust(width), self.commands[name].get_short_help_str(200))
                    for name in map(_name, commands)
                )


app = typer.Typer(
    cls=_ByJob,
    help="Captions for 3D objects, in a Delta lake.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, and so keys
)
for command in chain(*_JOBS.values()):
    if isinstance(command, typer.Typer):
        app.add_typer(command)
    else:
        app.command()(command)


def main() -> None:
    """The whole of a process."""
    ending: list[SystemExit] = []
    atexit.register(_skip_teardown, ending)  # before the libraries' hooks, so that it runs after them
    try:
        dispatch()
    except SystemExit as ended:
        ending.append(ended)
        raise


def _skip_teardown(ending: list[SystemExit]) -> None:
    """Python would spend over a second freeing torch's and Dagster's objects one by one."""
    if ending and "torch" in sys.modules and isinstance(code := ending[0].code, int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


def dispatch() -> None:
    own_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # commit what is done, as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would write a redirected CSV in its code page
    try:
        app()
    except Exception as error:
        from trimarf_assets.lake.faults import FAULTS, one_line

        if not isinstance(error, FAULTS):
            raise
        for note in getattr(error, "__notes__", ()):
            say(note)
        say(f"Error: {one_line(error)}")
        sys.exit(1)
