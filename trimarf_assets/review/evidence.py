"""What a reviewer is shown of one object: its views, its cloud, and the captions that lost."""

import base64
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import data_url, thumbnail_url, views_of
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.review.listing import Text
from trimarf_assets.review.rivals import rivals


class OneObject(BaseModel):
    object_id: Text
    batch: Text
    content_hash: Text

    def where(self) -> str:
        return f"object_id = {literal(self.object_id)} AND content_hash = {literal(self.content_hash)}"


def evidence(lake: Lake, wanted: OneObject, least_truth: float) -> dict[str, Any]:
    """Reads one partition's tables as stored, so it takes as long in a large lake as in a small one."""
    db = query.connect(lake, [wanted.batch])

    def rows(table: str, rest: str = "") -> list[dict]:
        return query.rows(db, f"FROM raw.{table} WHERE {wanted.where()} AND error IS NULL {rest}")

    views = rows("renders", "ORDER BY view LIKE 'front%' DESC, view")
    clouds, gated = rows("point_clouds"), rows("gated_captions")
    scores = rows("caption_scores", "ORDER BY score DESC, view, sample")
    return pictures(views) | {
        "missing_textures": views[0]["missing_textures"] if views else [],
        "cloud": {key: base64.b64encode(clouds[0][key]).decode() for key in ("xyz", "rgb")}
        if clouds
        else None,
        "ours": {key: gated[0][key] for key in ("caption", "name")} if gated else None,
        "rivals": rivals(gated[0], scores, views[0], least_truth) if gated and views else [],
    }


def pictures(renders: list[dict]) -> dict[str, Any]:
    return {
        "views": [{"view": row["view"], "image": data_url(row["image"])} for row in renders if row["image"]],
        "background": renders[0]["background"] if renders else 255,
    }


def thumbnails(
    lake: Lake, batches: Collection[str], object_ids: Collection[str], size: int
) -> dict[str, str]:
    views = views_of(query.connect(lake, batches), object_ids, most=1)
    return {id_: thumbnail_url(images[0], size) for id_, images in views.items() if any(images)}
