"""`trimarf remove`."""

from functools import partial
from typing import Annotated

import typer

from trimarf_assets.cli.consent import ask
from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import inert, say


def remove(
    objects: Annotated[
        list[str], typer.Argument(metavar="OBJECT...", help="An object_id, source_id, uri or sha256.")
    ],
    lake: LakeOption = "lake",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Take objects down: out of every table, cache and old version, for good. Source files are left alone."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.removal import Removal
    from trimarf_assets.orchestration.deployment import Deployment
    from trimarf_assets.orchestration.instance import lake_instance
    from trimarf_assets.orchestration.previews import forget_objects
    from trimarf_assets.orchestration.refresh import refresh

    opened = open_lake(lake)
    removal = Removal(opened, objects)
    listed = "".join(f"\n  {row['uri']}" for row in removal.objects)
    ask(
        f"This erases for good what the lake holds about:{listed}\n"
        "The lake's old versions and reports go too. Your source files are left alone.",
        yes,
    )
    with lake_instance(opened) as (instance, _):
        removal.apply(partial(forget_objects, instance))
        refresh(instance, Deployment(), opened)
    print(inert("\n".join(removal.ids)))
    for copy in removal.copies:
        say(f"An exact copy remains: {copy['uri']}")
    for result in removal.made:
        say(f"An object that was made from it remains: {result['uri']}")
