"""`trimarf fetch`."""

from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say


def fetch(
    lake: LakeOption = "lake",
    objects: Annotated[
        bool, typer.Option(help="Download the pending objects too, not only the models.")
    ] = True,
) -> None:
    """Download what a run will need, for machines that share this one's caches but are offline."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.prefetch import fetch_models, fetch_objects

    change = Change(open_lake(lake))
    fetch_models(change.settings)
    say("The models are here.")
    if objects and change.before:
        with Bars() as bars:
            fetch_objects(change.lake, bars)
