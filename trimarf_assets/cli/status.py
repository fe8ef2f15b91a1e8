"""`trimarf status` and `trimarf settings`."""

import json
from typing import TYPE_CHECKING, Any

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import inert, print_rows
from trimarf_assets.cli.sql import print_query

if TYPE_CHECKING:
    from trimarf_assets.lake.query import Connection

_STAGES = """
    SELECT
        stage,
        count(wanted.object_id) FILTER (done.object_id IS NOT NULL) AS done,
        count(pending.object_id) AS pending,
        (SELECT count(*) FROM failures WHERE failures.stage = recipe.stage) AS failed
    FROM raw.recipe
    LEFT JOIN stg_wanted AS wanted USING (stage)
    LEFT JOIN (SELECT DISTINCT object_id, stage, fingerprint FROM stg_stage_rows WHERE error IS NULL) AS done
        USING (object_id, stage, fingerprint)
    LEFT JOIN pending USING (object_id, stage)
    GROUP BY recipe.stage, recipe.step ORDER BY recipe.step
"""
_FAILURES = """
    SELECT kind AS failure, count(*) AS objects, min(source_id) AS example,
        arg_min(reason, source_id) AS reason
    FROM failures GROUP BY kind ORDER BY objects DESC, kind
"""


def status(lake: LakeOption = "lake") -> None:
    """Say how far the lake has got, and what failed."""
    from trimarf_assets.lake import query
    from trimarf_assets.lake.store import Lake

    opened = Lake(lake)
    db, vlm = query.connect(opened), opened.settings().vlm
    print(inert(f"{opened}: {tally(db)}"))
    print(inert(f"VLM: {vlm.model} {f'at {vlm.base_url}' if vlm.base_url else 'on this machine'}"))
    if spent := spending(db):
        print(f"Sent: {spent}" + (f" of a ${vlm.budget:g} budget" if vlm.budget is not None else ""))
    print()
    print_query(db, _STAGES)
    if query.count(db, "failures"):
        print()
        print_query(db, _FAILURES)


def tally(db: "Connection", objects: str = "objects") -> str:
    """What has become of the objects in a relation, on one line."""
    counts = dict(
        db.execute(f"""
            SELECT CASE WHEN reason IS NOT NULL THEN 'failed' ELSE coalesce(status, 'pending') END, count(*)
            FROM {objects} LEFT JOIN captions USING (object_id) LEFT JOIN failures USING (object_id)
            GROUP BY ALL
        """).fetchall()
    )
    words = {"accepted": "accepted", "review": "for review", "filtered": "filtered", "failed": "failed"}
    parts = [
        f"{counts[key]:,} {word}" for key, word in (words | {"pending": "pending"}).items() if key in counts
    ]
    total = sum(counts.values())
    return f"{total:,} object{'' if total == 1 else 's'}" + (f" ({', '.join(parts)})" if parts else "")


def spending(db: "Connection", where: str = "true") -> str:
    """What was sent to an endpoint, on one line. Empty if nothing was."""
    [(requests, images, tokens, cost)] = db.execute(
        "SELECT sum(requests), sum(images), sum(input_tokens + output_tokens), sum(cost) "
        f"FROM spending WHERE {where}"
    ).fetchall()
    if not requests:
        return ""
    price = "price unknown" if cost is None else f"${cost:.4f}"
    return f"{requests:,} requests, {images:,} images, {tokens:,} tokens, {price}"


def settings(lake: LakeOption = "lake", form: FormatOption = Format.table) -> None:
    """List the lake's settings, or the defaults where there is no lake yet."""
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.settings.changes import change, flatten, meaning

    values = flatten((Lake(lake).settings_if_any() or change(None)).model_dump(mode="json"))
    shown = _brief if form is Format.table else lambda value: value
    print_rows(
        ("key", "value", "meaning"), ((key, shown(v), meaning(key)) for key, v in values.items()), form
    )


def _brief(value: Any) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:59]}…"
