"""`trimarf export`."""

from enum import StrEnum
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import inert, say


class ExportFormat(StrEnum):
    cap3d = "cap3d"
    parquet = "parquet"
    jsonl = "jsonl"
    webdataset = "webdataset"
    huggingface = "huggingface"


def export(
    out: Annotated[
        str, typer.Argument(metavar="OUT", help="A file or, for webdataset and huggingface, a folder.")
    ],
    form: Annotated[
        ExportFormat | None, typer.Option("--format", help="If left out, OUT's extension decides.")
    ] = None,
    lake: LakeOption = "lake",
    everything: Annotated[
        bool, typer.Option("--all", help="Every caption, whatever its status, and if its file has gone.")
    ] = False,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help='A condition on `captions`, such as "score > 0.5".')
    ] = None,
    licenses: Annotated[
        list[str] | None,
        typer.Option("--license", "--licence", metavar="NAME", help="Only this licence. Repeatable."),
    ] = None,
    views: Annotated[bool, typer.Option("--views", help="With the rendered views.")] = False,
    cameras: Annotated[bool, typer.Option("--cameras", help="With each view's camera.")] = False,
    clouds: Annotated[bool, typer.Option("--clouds", help="With the point clouds.")] = False,
) -> None:
    """Write the accepted captions as a data set."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.export import run
    from trimarf_assets.export.extras import Extras
    from trimarf_assets.export.selection import Filter

    wanted, extras = Filter(everything, where, licenses or ()), Extras(views, cameras, clouds)
    with Bars() as bars:
        done = run.export(open_lake(lake), out, form, wanted, extras, bars)
    *beside, main = done.paths
    size = sum(done.licenses.values())
    print(inert(f"Exported {size:,} caption{'' if size == 1 else 's'} to {main}"))
    for path in beside:
        print(inert(f"Their sources and licences are in {path}"))
    if done.left_out:
        print(run.account(done.left_out))
    if 0 < (unstated := done.licenses.get(None, 0)) < size:
        say(f"No licence is stated for {unstated:,} of the objects. --license leaves those out.")
