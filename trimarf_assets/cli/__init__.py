"""The `trimarf` command. Each command imports what it needs when it runs, so that light ones start fast."""

import io
import signal
import sys

import typer

from trimarf_assets.cli import (
    ask,
    calibrate,
    cluster,
    doctor,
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

app = typer.Typer(
    help="Captions for 3D objects, in a Delta lake.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, and so keys
)
for command in (
    *(
        run.demo,
        run.run,
        sql.sql,
        sql.columns,
        sql.views,
        status.status,
        status.settings,
        ui.ui,
        doctor.doctor,
    ),
    *(review.review, search.search, export.export, ask.ask, train.train, teach.teach),
    *(evaluate.evaluate, calibrate.calibrate, fetch.fetch, remove.remove),
):
    app.command()(command)
app.add_typer(variant.app, name="variant")
app.add_typer(cluster.app, name="cluster")


def main() -> None:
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
