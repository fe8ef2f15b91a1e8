"""`trimarf search`."""

from typing import Annotated

import typer

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import print_rows, say


def search(
    wanted: Annotated[
        list[str],
        typer.Argument(metavar="TEXT|IMAGE|MODEL", help="Words, a picture, a 3D file, or an object_id."),
    ],
    lake: LakeOption = "lake",
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many objects to list.")] = 10,
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="Only objects whose captions, fields and traits meet a condition."),
    ] = None,
    form: FormatOption = Format.table,
) -> None:
    """Find objects by their look, their use and their captions, whatever their status."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.search import finding

    opened = open_lake(lake)
    rows = finding.search(opened, " ".join(wanted), limit, where)
    columns = list(rows[0] if rows else finding.COLUMNS)
    if form is Format.table:
        columns = ["source_id", "match", "status", "name", "caption", *opened.settings().fields]
    print_rows(columns, ([row[column] for column in columns] for row in rows), form)
    if where and not rows:
        say("No object meets the condition.")
    elif not rows:
        say("No object has been drawn and embedded under the lake's settings yet: `trimarf run` does that.")
