"""`trimarf run` and `trimarf demo`."""

from typing import Annotated

import typer

from trimarf_assets.cli.consent import confirm
from trimarf_assets.cli.options import LakeOption, ProfileOption, SetOption, YesOption
from trimarf_assets.cli.output import inert, say
from trimarf_assets.cli.reports import estimated, run_and_report
from trimarf_assets.cli.sql import print_query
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
    redo: Annotated[
        list[str] | None,
        typer.Option(metavar="STAGE|all", help="Make again the rows that an earlier release's recipe made."),
    ] = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Do one of N shares of the work.")] = None,
) -> None:
    """Caption 3D models. A second run does only what is new or changed."""
    import_quickly("trimarf_assets.orchestration.update")
    from trimarf_assets.cli.progress import waiting
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.engine.shard import Shard
    from trimarf_assets.orchestration.update import Update

    change = Change(open_lake(lake), profile or (), pairs or (), redo=redo or ())
    update = Update.until(change, until, Shard.parse(shard) if shard else None)
    for note in (*change.notes, *update.check_retried(retry or ())):
        say(note)
    if shard and not (sources or limit or dry_run or redo):
        change.lake.settings()  # The catalog is made beforehand, so that not every task lists every source.
    else:
        with waiting("Listing the sources"):
            notes = update.survey(sources or (), limit)
        for note in notes:
            say(note)
    if dry_run:
        for line in change.lines:
            say(line)
        print(inert(estimated(update.estimate(), change.settings)))
        if change.redone:
            print(inert(change.warning))
        return
    if redo and change.redone and not until:
        say(estimated(update.estimate(), change.settings))
    confirm(change, yes)
    run_and_report(update, retry or ())


def demo(
    lake: Annotated[str, typer.Option("--lake", metavar="PATH", help="The lake's folder.")] = "demo-lake",
) -> None:
    """Caption the sample objects, and draw a contact sheet of them."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.evaluation.contact_sheet import contact_sheet
    from trimarf_assets.lake import query

    run([str(RESOURCES / "samples")], lake)
    opened = open_lake(lake)
    db = query.connect(opened)
    print_query(db, "SELECT source_id, name, status, caption FROM captions ORDER BY source_id")
    sheet = opened.report("contact-sheet.png")
    contact_sheet(db, "captions ORDER BY source_id LIMIT 24").save(sheet)
    print(f"\nContact sheet: {sheet}")
