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
    trellis = "trellis"
    xmp = "xmp"


def export(
    out: Annotated[str, typer.Argument(metavar="OUT", help="A file or, for most formats, a folder.")],
    form: Annotated[
        ExportFormat | None, typer.Option("--format", help="If left out, OUT's extension decides.")
    ] = None,
    lake: LakeOption = "lake",
    everything: Annotated[
        bool, typer.Option("--all", help="Every caption, whatever its status, and if its file has gone.")
    ] = False,
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help='A condition on `captions` and `traits`, such as "quality > 0.5".'),
    ] = None,
    licenses: Annotated[
        list[str] | None,
        typer.Option("--license", "--licence", metavar="NAME", help="Only this licence. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="BENCHMARK", help="A source, or a file of ids, to leave out with all copies."),
    ] = None,
    one_per_group: Annotated[
        bool, typer.Option("--one-per-group", help="Of the copies of one shape, only one.")
    ] = False,
    nsfw: Annotated[bool, typer.Option("--nsfw", help="Also the objects that are flagged as NSFW.")] = False,
    views: Annotated[bool, typer.Option("--views", help="With the rendered views.")] = False,
    cameras: Annotated[bool, typer.Option("--cameras", help="With each view's camera.")] = False,
    clouds: Annotated[bool, typer.Option("--clouds", help="With the point clouds.")] = False,
    renders: Annotated[
        int, typer.Option(metavar="N", help="Draw so many RGBA views of each object, with depth and normals.")
    ] = 0,
    render_size: Annotated[int, typer.Option(metavar="PIXELS", help="Their width and height.")] = 512,
) -> None:
    """Write the accepted captions as a data set, or as sidecar files."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.export import run
    from trimarf_assets.export.extras import Extras
    from trimarf_assets.export.selection import Filter

    wanted = Filter(everything, where, licenses or (), exclude or (), one_per_group, nsfw)
    extras = Extras(views, cameras, clouds, renders, render_size)
    with Bars() as bars:
        done = run.export(open_lake(lake), out, form, wanted, extras, bars)
    *beside, main = done.paths
    size = sum(done.licenses.values())
    print(inert(f"Exported {size:,} caption{'' if size == 1 else 's'} to {main}"))
    for path in beside:
        print(inert(f"Their sources and licences are in {path}"))
    if form != ExportFormat.xmp and (splits := [f"{n:,} {name}" for name, n in done.splits.items() if name]):
        print(inert(f"Splits: {', '.join(splits)}."))
    advice = " --one-per-group leaves them out." if done.duplicates else ""
    print(f"Duplicates among them: {done.duplicates:,}.{advice}")
    if done.left_out:
        print(run.account(done.left_out))
    for note in done.notes:
        say(note)
    if 0 < (unstated := done.licenses.get(None, 0)) < size:
        say(f"No licence is stated for {unstated:,} of the objects. --license leaves those out.")
