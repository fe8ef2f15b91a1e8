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
    form: FormatOption = Format.table,
) -> None:
    """Find objects by meaning, whatever their status."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.search import finding

    rows = finding.search(open_lake(lake), " ".join(wanted), limit)
    columns = finding.COLUMNS[:5] if form is Format.table else finding.COLUMNS
    print_rows(columns, ([row[column] for column in columns] for row in rows), form)
    if not rows:
        say("No object has been drawn and embedded under the lake's settings yet: `trimarf run` does that.")
