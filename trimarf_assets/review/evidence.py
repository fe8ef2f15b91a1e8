"""What a reviewer is shown of one object: its views, its cloud, and the captions that lost."""

import base64
from collections.abc import Collection, Iterator
from typing import Any

from trimarf_assets.lake import query
from trimarf_assets.lake.pictures import data_url, thumbnail_url, views_of
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.review.decisions import renamed

_RIVALS, _OTHER_NAMES = 9, 3
"""One for each digit key."""


def evidence(lake: Lake, batch: str, object_id: str, content_hash: str) -> dict[str, Any]:
    """Reads one partition's tables as stored, so it takes as long in a large lake as in a small one."""
    db = query.connect(lake, [batch])
    own = f"object_id = {literal(object_id)} AND content_hash = {literal(content_hash)} AND error IS NULL"

    def rows(columns: str, table: str, rest: str = "") -> list[dict]:
        return query.rows(db, f"SELECT {columns} FROM raw.{table} WHERE {own} {rest}")

    views = rows(
        "view, image, missing_textures, background", "renders", "ORDER BY view LIKE 'front%' DESC, view"
    )
    clouds = rows("xyz, rgb", "point_clouds")
    scores = rows("text, view, score, name", "caption_scores", "ORDER BY score DESC, view, sample")
    gated = rows("caption, name, other_names", "gated_captions")
    return {
        "views": [{"view": row["view"], "image": data_url(row["image"])} for row in views if row["image"]],
        "missing_textures": views[0]["missing_textures"] if views else [],
        "background": views[0]["background"] if views else 255,
        "cloud": {key: base64.b64encode(data).decode() for key, data in clouds[0].items()}
        if clouds
        else None,
        "rivals": _rivals(gated[0], scores) if gated else [],
    }


def thumbnails(
    lake: Lake, batches: Collection[str], object_ids: Collection[str], size: int
) -> dict[str, str]:
    views = views_of(query.connect(lake, batches), object_ids, most=1)
    return {id_: thumbnail_url(images[0], size) for id_, images in views.items() if any(images)}


def _rivals(gated: dict, scores: list[dict]) -> list[dict]:
    """The caption under each runner-up name, as most wrong captions are wrong names. Then the candidates."""
    rivals: dict[str, dict] = {}
    described = (
        {"caption": r["text"], "name": r["name"], "view": r["view"], "score": r["score"]} for r in scores
    )
    for rival in (*_renamed(gated), *described):
        if rival["caption"] != gated["caption"]:
            rivals.setdefault(rival["caption"], rival)
    return list(rivals.values())[:_RIVALS]


def _renamed(gated: dict) -> Iterator[dict]:
    for name in (gated["other_names"] or [])[:_OTHER_NAMES]:
        if caption := renamed(gated["caption"], gated["name"], name):
            yield {"caption": caption, "name": name, "view": None, "score": None}
