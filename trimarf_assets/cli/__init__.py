"""The `trimarf` command. Each command imports what it needs when it runs, so that light ones start fast."""

import io
import signal
import sys

import typer

from trimarf_assets.cli import calibrate, doctor, evaluate, run, sql, status, ui, variant
from trimarf_assets.errors import TrimarfError

app = typer.Typer(
    help="Captions for 3D objects, in a Delta lake.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, and so keys
)
for command in (
    *(run.demo, run.run, sql.sql, status.status, status.settings, ui.ui, doctor.doctor),
    *(evaluate.evaluate, calibrate.calibrate),
):
    app.command()(command)
app.add_typer(variant.app, name="variant")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # commit what is done, as on Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would write a redirected CSV in its code page
    try:
        app()
    except (TrimarfError, OSError) as error:
        from trimarf_assets.cli.output import say

        say(f"Error: {error}")
        sys.exit(1)
