"""Lists of objects as people, spreadsheets and data sets save them, read into one frame."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from trimarf_assets.errors import TrimarfError
from trimarf_assets.text import read_text

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".ndjson")


def read_listing(path: Path, headings: Collection[str]) -> pl.DataFrame:
    """Column names are in lower case without spaces or dashes, text is trimmed, and blank rows are gone.

    A text file whose first line holds none of the `headings` is a plain list, and has the one column `line`.
    """
    try:
        if path.suffix.lower() == ".parquet":
            frame = pl.read_parquet(path, glob=False)
        elif path.suffix.lower() in (".jsonl", ".ndjson"):
            frame = pl.read_ndjson(io.StringIO(read_text(path).strip()), infer_schema_length=None)
        else:
            frame = _read_delimited(read_text(path), headings)
        frame = frame.rename(_heading)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise TrimarfError(f"Can't read {path}: {str(error).strip().splitlines()[0]}") from None
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def column(frame: pl.DataFrame, names: Sequence[str]) -> str | None:
    """The first of these that the frame has."""
    return next((name for name in names if name in frame.columns), None)


def _heading(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _read_delimited(text: str, headings: Collection[str]) -> pl.DataFrame:
    text = re.sub(r"\r\n?", "\n", text).lstrip()
    text = re.sub(r'^"?sep=."?\n', "", text)  # a note that Excel reads and some tools write
    first = text.partition("\n")[0]
    separator = max(",;\t", key=first.count)
    if not any(_heading(cell.strip(' "')) in headings for cell in first.split(separator)):
        lines = (line.strip().strip('"') for line in text.split("\n"))
        return pl.DataFrame(
            {"line": [line for line in lines if not line.startswith("#")]}, {"line": pl.String}
        )
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    names = [name if name.strip() else f"_{number}" for number, name in enumerate(next(rows))]
    columns: list[list[str]] = [[] for _ in names]
    for row in rows:
        if any(cell.strip() for cell in row[len(names) :]):
            raise csv.Error(
                f"line {rows.line_num} has more cells than the heading. Quote cells that hold a {separator}"
            )
        for number, cells in enumerate(columns):
            cells.append(row[number] if number < len(row) else "")
    return pl.DataFrame(
        [pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)]
    )
