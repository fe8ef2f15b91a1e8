"""`trimarf sql`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import print_rows
from trimarf_assets.errors import TrimarfError
from trimarf_assets.imports import import_quickly
from trimarf_assets.shipped import QUERIES
from trimarf_assets.text import read_text

if TYPE_CHECKING:
    from trimarf_assets.lake.query import Connection


def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY|FILE", help="SQL, a file of it, or a ready query's name.")
    ],
    lake: LakeOption = "lake",
    form: FormatOption = Format.table,
) -> None:
    """Query the lake with DuckDB."""
    import_quickly("trimarf_assets.lake.query")
    import duckdb

    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.lake.query import connect

    text = _text_of(query)
    try:
        print_query(connect(open_lake(lake)), text, form)
    except duckdb.Error as error:
        raise TrimarfError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None


def views(lake: LakeOption = "lake") -> None:
    """Print the lake's views, for `duckdb -init FILE`."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.lake.shell import script

    print(script(open_lake(lake)))


def columns(
    table: Annotated[
        str | None, typer.Argument(metavar="[TABLE]", help="A table or a view. Without one, lists them all.")
    ] = None,
    lake: LakeOption = "lake",
    form: FormatOption = Format.table,
) -> None:
    """List the tables and views, or the columns of one, with their meanings."""
    from trimarf_assets.engine.lakes import open_lake
    from trimarf_assets.lake.columns import Dictionary

    dictionary = Dictionary.of(open_lake(lake))
    if table is None:
        print_rows(("table", "holds"), iter(dictionary.contents().items()), form)
    else:
        rows = ((column.name, column.type, column.description) for column in dictionary.columns(table))
        print_rows(("column", "type", "meaning"), rows, form)


def print_query(db: "Connection", text: str, form: Format = Format.table) -> None:
    """Streams the last statement's rows."""
    result = db.sql(text)
    if result is not None:
        print_rows(result.columns, result.iter_rows(), form)


def _text_of(query: str) -> str:
    ready = {path.stem: path for path in sorted(QUERIES.glob("*.sql"))}
    # Unlike pathlib's, this test takes a query that is too long for a file name.
    path = Path(query) if os.path.isfile(query) else ready.get(query.removesuffix(".sql"))  # noqa: PTH113
    if path is None and (query.endswith(".sql") or len(query.split()) < 2):
        raise TrimarfError(f"{query!r} is no query and no file. The ready queries: {', '.join(ready)}.")
    return read_text(path) if path else query
