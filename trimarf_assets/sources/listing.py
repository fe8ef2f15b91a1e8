"""Lists of objects as people, spreadsheets and data sets save them, read into one frame."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import polars as pl

from trimarf_assets.errors import TrimarfError
from trimarf_assets.text import read_text

_TITLE_LINES = 10


def read_listing(
    path: Path, headings: Collection[str], is_comment: Callable[[str], bool] = lambda line: True
) -> pl.DataFrame:
    """Column names are in lower case without spaces or dashes, text is trimmed, and blank rows are gone.

    A text file whose first lines hold none of the `headings` is a plain list, and has the one column `line`.
    There, `is_comment` is asked about each line that starts with `#`.
    """
    try:
        if path.suffix.lower() == ".parquet":
            frame = pl.read_parquet(path, glob=False)
        elif path.suffix.lower() in (".jsonl", ".ndjson"):
            frame = pl.read_ndjson(read_text(path).strip().encode(), infer_schema_length=None)
        else:
            frame = _read_delimited(read_text(path), headings, is_comment)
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


def _read_delimited(text: str, headings: Collection[str], is_comment: Callable[[str], bool]) -> pl.DataFrame:
    lines = re.split(r"\r\n?|\n", text)
    # A title, or Excel's `sep=` note, may stand above the headings.
    for start, line in enumerate(lines[:_TITLE_LINES]):  # noqa: B007
        separator = max(",;\t|", key=line.count)
        if any(_heading(cell.strip(' "')) in headings for cell in line.split(separator)):
            break
    else:
        plain = (line.strip().strip('"') for line in lines)
        entries = [line for line in plain if not (line.startswith("#") and is_comment(line))]
        return pl.DataFrame({"line": entries}, {"line": pl.String})
    body = io.StringIO("\n".join(lines[start:]))
    rows = csv.reader(body, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    names = [name if name.strip() else f"_{number}" for number, name in enumerate(next(rows))]
    columns: list[list[str]] = [[] for _ in names]
    for row in rows:
        if any(cell.strip() for cell in row[len(names) :]):
            raise csv.Error(
                f"line {start + rows.line_num} has more cells than the heading. "
                f"Quote cells that hold a {separator}"
            )
        for number, cells in enumerate(columns):
            cells.append(row[number] if number < len(row) else "")
    return pl.DataFrame(
        [pl.Series(name, cells, pl.String) for name, cells in zip(names, columns, strict=True)]
    )
