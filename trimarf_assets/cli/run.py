"""`trimarf run` and `trimarf demo`."""

from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption, YesOption
from trimarf_assets.cli.output import say
from trimarf_assets.cli.sql import print_query
from trimarf_assets.shipped import RESOURCES


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE...", help="Folders or files. With none, the lake's sources so far."),
    ] = None,
    lake: LakeOption = "lake",
    profile: ProfileOption = None,
    pairs: SetOption = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N models.")] = None,
    until: Annotated[str | None, typer.Option(metavar="ASSET", help="Stop once this asset is made.")] = None,
    yes: YesOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate time and cost; write nothing.")
    ] = False,
) -> None:
    """Caption 3D models. A second run does only what is new or changed."""
    from trimarf_assets.cli.update import Update, confirm, stages_until
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.orchestration.configure import Change
    from trimarf_assets.sources.catalog import Survey
    from trimarf_assets.sources.registry import existing_path

    opened, stages = Lake(lake), stages_until(until)
    paths = [existing_path(source) for source in sources or ()]
    update = Update(opened, stages)
    change = Change(opened, profile or (), pairs or ())
    survey = Survey(opened, paths, limit)
    for source in () if paths else survey.vanished:
        say(f"The source {source.root} is gone. Its rows are kept.")
    if dry_run:
        from trimarf_assets.cli.estimate import print_estimate

        print_estimate(opened, change, survey, stages)
        return
    confirm(change, yes)
    change.apply()
    update.sources(survey, paths, limit)


def demo(
    lake: Annotated[str, typer.Option("--lake", metavar="PATH", help="The lake's folder.")] = "demo-lake",
) -> None:
    """Caption the sample objects, and draw a contact sheet of them."""
    from trimarf_assets.evaluation.contact_sheet import contact_sheet
    from trimarf_assets.lake import query
    from trimarf_assets.lake.store import Lake

    run([str(RESOURCES / "samples")], lake)
    opened = Lake(lake)
    db = query.connect(opened)
    print_query(db, "SELECT source_id, name, status, caption FROM captions ORDER BY source_id")
    sheet = opened.report("contact-sheet.png")
    contact_sheet(db, "captions ORDER BY source_id LIMIT 24").save(sheet)
    print(f"\nContact sheet: {sheet}")
