"""Objects' views above their captions, in one picture."""

import math
import textwrap

from PIL import Image, ImageDraw, ImageFont

from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import thumbnail, views_of

_VIEW, _MARGIN, _LINE, _LINES, _CHARACTERS = 190, 10, 18, 5, 54
_INK = {"accepted": "#1a7f37", "review": "#b35900", "filtered": "#6e7781"}


def contact_sheet(db: query.Connection, captions: str, columns: int = 3) -> Image.Image:
    """`captions` is a relation with the columns of that mart."""
    rows = query.rows(db, f"FROM {captions}")
    views = views_of(db, [row["object_id"] for row in rows], 2)
    width, height = 2 * _VIEW + 2 * _MARGIN, _VIEW + _LINE * (_LINES + 1) + 2 * _MARGIN
    sheet = Image.new("RGB", (columns * width, max(1, math.ceil(len(rows) / columns)) * height), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for number, row in enumerate(rows):
        left, top = number % columns * width + _MARGIN, number // columns * height + _MARGIN
        for place, image in enumerate(views[row["object_id"]]):
            sheet.paste(thumbnail(image, _VIEW), (left + place * _VIEW, top))
        title = f"{row['status']}: {' '.join(row['source_id'].split())}"[:_CHARACTERS]
        pen.text((left, top + _VIEW + 4), title, _INK.get(row["status"], "black"), font)
        for line, text in enumerate(textwrap.wrap(row["caption"], _CHARACTERS, max_lines=_LINES), start=1):
            pen.text((left, top + _VIEW + 4 + line * _LINE), text, "black", font)
    return sheet
