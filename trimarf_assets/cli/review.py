"""`trimarf review`."""

from pathlib import Path
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say
from trimarf_assets.errors import TrimarfError

_SHEET_ROWS = 2000


def review(
    lake: LakeOption = "lake",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On this machine only. 0 takes any free one.")
    ] = 3001,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decides. By default, your login name.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="LAKE|VARIANT", help="Also rate captions blindly beside this one's.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--export", metavar="FILE", help="Write the queue to a new .xlsx or .csv, and stop."),
    ] = None,
    back: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Record that file's decisions, and stop.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="With --export: the most rows.")] = _SHEET_ROWS,
    reason: Annotated[str, typer.Option(metavar="WORD", help="With --export: only this reason.")] = "",
    source: Annotated[str, typer.Option(metavar="NAME", help="With --export: only this source.")] = "",
) -> None:
    """Accept, correct or reject captions, in a local page or a spreadsheet."""
    import getpass

    from trimarf_assets.engine.lakes import follow_lake

    opened, reviewer = follow_lake(lake), (reviewer or "").strip() or getpass.getuser()
    if out and back:
        raise TrimarfError("Give --export or --import, and not both.")
    if out:
        from trimarf_assets.review.listing import Filter
        from trimarf_assets.review.sheet_out import write_sheet

        written, waiting = write_sheet(opened, out, Filter(reason=reason, source=source), limit)
        say(f"Wrote {written:,} of the {waiting:,} captions that wait to {out}, most doubtful first.")
        say(
            "Put accept or reject under `decision`, or change the caption. Then: trimarf review --import FILE"
        )
    elif back:
        from trimarf_assets.review.sheet_in import read_sheet

        recorded, named, skipped = read_sheet(opened, back, reviewer)
        for line in (*named, *skipped):
            say(line)
        left = f", and skipped {len(skipped):,}" if skipped else ""
        print(f"Recorded {recorded:,} decision{'' if recorded == 1 else 's'}{left}.")
    else:
        from trimarf_assets.review.server import serve

        ready = "The review page is at {}\nWhoever has this address can decide as you. Ctrl-C stops it."
        serve(opened, reviewer, against, port, lambda url: say(ready.format(url)))
