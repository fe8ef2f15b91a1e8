"""Stored views, fetched and shrunk for people to look at."""

import base64
import io
from collections.abc import Collection

from PIL import Image

from trimarf_assets.lake.query import Connection
from trimarf_assets.lake.store import among


def views_of(db: Connection, object_ids: Collection[str], most: int) -> dict[str, list[bytes]]:
    """Each object's first few views that are not blank."""
    sql = f"SELECT object_id, image FROM renders WHERE {among('object_id', object_ids)} AND NOT blank"
    views: dict[str, list[bytes]] = {object_id: [] for object_id in object_ids}
    for object_id, image in db.execute(f"{sql} ORDER BY view LIKE 'front%' DESC, view DESC").fetchall():
        views[object_id].append(image)
    return {object_id: images[:most] for object_id, images in views.items()}


def thumbnail(image: bytes, size: int) -> Image.Image:
    with Image.open(io.BytesIO(image)) as picture:
        return picture.convert("RGB").resize((size, size), Image.Resampling.LANCZOS)


def thumbnail_url(image: bytes, size: int) -> str:
    thumbnail(image, size).save(buffer := io.BytesIO(), "JPEG", quality=80)
    return data_url(buffer.getvalue())


def data_url(image: bytes) -> str:
    with Image.open(io.BytesIO(image)) as picture:
        return f"data:{picture.get_format_mimetype()};base64,{base64.b64encode(image).decode()}"
