"""`trimarf run` and `trimarf demo`."""

from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption, YesOption
from trimarf_assets.cli.output import say
from trimarf_assets.cli.shard import Shard
from trimarf_assets.cli.sql import print_query
from trimarf_assets.cli.train import following_until, materialise
from trimarf_assets.imports import import_quickly
from trimarf_assets.shipped import RESOURCES


def run(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="A folder, a file, a manifest, s3://bucket/prefix, or objaverse-xl, objaverse or abo with "
            "[:KEY=VALUE,...]. With none, the lake's sources so far.",
        ),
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
    retry: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Try failures of this kind again, such as dead_link."),
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Do one of N shares of the work.")] = None,
) -> None:
    """Caption 3D models. A second run does only what is new or changed."""
    import_quickly("trimarf_assets.cli.update")
    from trimarf_assets.cli.progress import waiting
    from trimarf_assets.cli.update import Update, confirm, stages_until
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.orchestration.configure import Change
    from trimarf_assets.sources.catalog import Difference
    from trimarf_assets.sources.spec import parse
    from trimarf_assets.sources.survey import Survey

    opened, stages = Lake(lake), stages_until(until)
    specs = [parse(source) for source in sources or ()]
    update = Update(opened, stages, Shard.parse(shard) if shard else None)
    change = Change(opened, profile or (), pairs or ())
    following = following_until(until, change.settings, is_partial=bool(shard or dry_run))
    if shard and not (specs or limit or dry_run):
        opened.settings()  # The catalog is made beforehand, so that not every task lists every source.
        surveyed = None
    else:
        with waiting("Listing the sources"):
            surveyed = Difference(Survey(opened, change.settings, specs, limit))
        for source in () if specs else surveyed.survey.vanished:
            say(f"The source {source.root} is gone. Its rows are kept.")
        if dry_run:
            from trimarf_assets.cli.estimate import print_estimate

            print_estimate(change, surveyed, stages)
            return
    confirm(change, yes)
    change.apply()
    update.run(surveyed, [str(spec) for spec in specs], limit, retry or ())
    if following:
        materialise(opened, following, update.chosen)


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
