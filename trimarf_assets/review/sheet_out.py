"""The queue as a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import thumbnail, views_of
from trimarf_assets.lake.store import Lake
from trimarf_assets.review import listing
from trimarf_assets.text import for_spreadsheet

_WIDTHS = {"source_id": 22, "decision": 10, "caption": 60, "name": 20, "reasons": 20, "uri": 40, "key": 20}
_PICTURE, _MOST_PICTURES = 160, 20_000


def mark(text: str | None) -> str:
    """Tells whether a text was changed, by anything more than a spreadsheet does to it."""
    return digest(" ".join(legible(text or "").strip().lstrip("'").split()))[:8]


def legible(text: str) -> str:
    """Without the control characters that an .xlsx file can't hold."""
    return re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", text)


def write_sheet(lake: Lake, path: Path, wanted: listing.Filter, limit: int) -> tuple[int, int]:
    """Returns how many rows were written, and how many wait."""
    kind = path.suffix.lower()
    if kind not in (".xlsx", ".csv"):
        raise TrimarfError(f"The queue is written as .xlsx or .csv, and {path.name} is neither.")
    if kind == ".xlsx" and limit > _MOST_PICTURES:
        raise TrimarfError(f"An .xlsx file takes at most {_MOST_PICTURES:,} rows, as each has a picture.")
    if path.exists():
        raise TrimarfError(f"{path} exists, and may hold someone's decisions. Give a new name.")
    rows = listing.page(lake, wanted, limit)
    path.write_bytes(_workbook(lake, rows) if kind == ".xlsx" else _csv(rows))
    return len(rows), listing.total(lake, wanted)


def _cells(row: dict) -> list[str]:
    """The key says what the row was when it left. Its letter keeps it from being read as a number."""
    key = "-".join(
        ["k", row["object_id"], *(mark(row[name]) for name in ("content_hash", "caption", "name"))]
    )
    own = row | {"decision": "", "reasons": ", ".join(row["reasons"]), "key": key}
    return [legible(own[name]) for name in _WIDTHS]


def _csv(rows: list[dict]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_WIDTHS, *(map(for_spreadsheet, _cells(row)) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # Excel reads UTF-8 only after this mark


def _workbook(lake: Lake, rows: list[dict]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.drawing.image import Image
    from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet: Any = book.active
    sheet.title, sheet.freeze_panes = "Review", "B2"
    for number, texts in enumerate([list(_WIDTHS), *map(_cells, rows)], start=1):
        for column, text in enumerate(["" if number > 1 else "view", *texts], start=1):
            cell = sheet.cell(number, column, text or None)
            # Never a formula, now or once edited.
            cell.data_type, cell.number_format = "s" if text else "n", "@"
            cell.alignment, cell.font = Alignment(vertical="center", wrap_text=True), Font(bold=number == 1)
        if number > 1:
            sheet.row_dimensions[number].height = _PICTURE * 0.75  # in points
    for letter, width in zip("ABCDEFGH", (_PICTURE / 7, *_WIDTHS.values()), strict=True):
        sheet.column_dimensions[letter].width = width
    choices = DataValidation(type="list", formula1='"accept,reject"', sqref=f"C2:C{len(rows) + 2}")
    sheet.add_data_validation(choices)
    for number, picture in _pictures(lake, rows):
        image = Image(picture)
        # Held within its cell, so that it follows the row when the sheet is sorted.
        size = (_PICTURE - 4) * 9525  # in English metric units
        image.anchor = TwoCellAnchor(
            "twoCell", AnchorMarker(0, 0, number, 0), AnchorMarker(0, size, number, size)
        )
        sheet.add_image(image)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def _pictures(lake: Lake, rows: list[dict]) -> Iterator[tuple[int, io.BytesIO]]:
    """With each one's row, counted from 1. A partition is read at a time."""
    numbers = {row["object_id"]: number for number, row in enumerate(rows, start=1)}
    for batch, own in groupby(sorted(rows, key=lambda row: row["batch"]), lambda row: row["batch"]):
        for object_id, images in views_of(
            query.connect(lake, [batch]), [r["object_id"] for r in own], 1
        ).items():
            for image in filter(None, images):
                thumbnail(image, 2 * _PICTURE).save(picture := io.BytesIO(), "JPEG", quality=80)
                yield numbers[object_id], picture
