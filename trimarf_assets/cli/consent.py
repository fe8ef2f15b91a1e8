"""Asking before something that costs money or can't be undone."""

import sys
from typing import TYPE_CHECKING

import typer

from trimarf_assets.cli.output import say
from trimarf_assets.errors import TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.engine.configure import Change


def ask(warning: str, yes: bool) -> None:
    say(warning)
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go ahead?", err=True))):
        raise TrimarfError("Nothing was changed. Add --yes to go ahead.")


def confirm(change: "Change", yes: bool) -> None:
    """Say which settings change, and ask if the VLM would redo its work."""
    for line in change.lines:
        say(line)
    if change.redone:
        ask(change.warning, yes)
