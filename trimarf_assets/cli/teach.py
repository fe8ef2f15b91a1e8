"""`trimarf teach`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say
from trimarf_assets.errors import TrimarfError
from trimarf_assets.shipped import RESOURCES


def teach(
    out: Annotated[Path, typer.Argument(file_okay=False, help="Where the adapter and the verifier go.")],
    lake: LakeOption = "lake",
    labels: Annotated[
        Path,
        typer.Option(
            exists=True,
            file_okay=False,
            show_default="the shipped ones",
            help="A folder with captions.csv, and perhaps judged.csv.",
        ),
    ] = RESOURCES / "teaching",
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the captions.")] = 1,
    start: Annotated[
        str | None,
        typer.Option(metavar="ADAPTER", help="Go on from this adapter. `auto` is the shipped one."),
    ] = None,
) -> None:
    """Teach the default VLM to caption, from labelled captions of objects that the lake has rendered."""
    if not find_spec("peft"):
        raise TrimarfError("Teaching needs the `perception` extra: uv sync --extra perception")
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.settings.method import ADAPTER
    from trimarf_assets.teaching.rebuilding import rebuild

    adapter = ADAPTER if start == "auto" else Path(start).expanduser() if start else None
    with Bars() as bars:
        rebuild(open_lake(lake), labels, out, epochs, adapter, bars, say)
