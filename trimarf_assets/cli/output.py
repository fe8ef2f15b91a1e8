"""Results on standard output, as a table, CSV or JSON, and messages on standard error."""

import base64
import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from trimarf_assets.cli.options import Format
from trimarf_assets.text import for_spreadsheet

TABLE_ROWS = 1000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

Rows = Iterable[Sequence[Any]]


def say(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


def inert(text: str) -> str:
    """With control characters spelled out, so that a file name or a caption can't steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"


def print_rows(columns: Sequence[str], rows: Rows, form: Format = Format.table) -> None:
    {Format.table: _table, Format.csv: _csv, Format.json: _json}[form](columns, rows)


def _table(columns: Sequence[str], rows: Rows) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    headers = (Column(Text(inert(name)), overflow="fold") for name in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    shown = list(islice(rows, TABLE_ROWS + 1))
    for row in shown[:TABLE_ROWS]:
        table.add_row(*(Text(inert(_for_people(value))) for value in row))
    # In a pipe, a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)
    if len(shown) > TABLE_ROWS:
        say(f"These are the first {TABLE_ROWS:,} rows. --format csv or json prints them all.")


def _for_people(value: Any) -> str:
    match value:
        case None:
            return ""
        case bytes():
            return f"<{len(value):,} bytes>"
        case float():
            return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
        case list():
            return ", ".join(map(_for_people, value))
    return str(value)


def _csv(columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return for_spreadsheet(value)
    plain = _plain(value)
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, list | dict | bool) else plain


def _json(columns: Sequence[str], rows: Rows) -> None:
    sys.stdout.write("[")
    for number, row in enumerate(rows):
        record = json.dumps(dict(zip(columns, map(_plain, row), strict=True)), ensure_ascii=False)
        sys.stdout.write(f"{',' if number else ''}\n{record}")
    sys.stdout.write("\n]\n")


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            return float(value) if value % 1 else int(value)
        case bytes():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [_plain(item) for item in value]
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
