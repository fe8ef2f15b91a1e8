"""`trimarf status` and `trimarf settings`."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Any

from trimarf_assets.cli.options import Format, FormatOption, LakeOption
from trimarf_assets.cli.output import duration, inert, print_rows

if TYPE_CHECKING:
    from trimarf_assets.lake.progress import Partition
    from trimarf_assets.lake.query import Connection

_OUTCOMES = ("accepted", "for review", "filtered", "captioned", "failed", "pending")


def status(lake: LakeOption = "lake") -> None:
    """Say how far the lake has got, how fast, at what cost, and what failed."""
    from trimarf_assets.lake import progress, query
    from trimarf_assets.lake.schemas import STAGES
    from trimarf_assets.lake.store import Lake

    opened = Lake(lake)
    current = opened.settings()
    db, vlm, counts = query.connect(opened, None, current), current.vlm, progress.partitions(opened, current)
    pace = progress.pace(counts.values())
    done, pending, failed = Counter[str](), Counter[str](), Counter[str]()
    kinds: dict[str, list] = {}
    for count in counts.values():
        done.update({stage: own[0] for stage, own in count.done.items()})
        pending.update(count.pending)
        for stage, kind, objects, *example in count.failures:
            failed[stage] += objects
            kinds.setdefault(kind, [kind, 0, *example])[1] += objects
    print(inert(f"{opened}: {tally(outcomes(db, counts))}"))
    print(f"Partitions: {len(counts) - len(progress.unfinished(counts)):,} of {len(counts):,} finished")
    if pace.get("candidate_captions"):  # the stage that takes most of the time
        left = duration(sum(pace.get(stage, 0) * objects for stage, objects in pending.items()))
        print(
            f"Rate: {3600 / sum(pace.values()):,.0f} objects an hour" + (f"; {left} left" if pending else "")
        )
    print(inert(f"VLM: {vlm.model} {f'at {vlm.base_url}' if vlm.base_url else 'on this machine'}"))
    if spent := spending(db):
        print(f"Sent: {spent}" + (f" of a ${vlm.budget:g} budget" if vlm.budget is not None else ""))
    print()
    print_rows(("stage", "done", "pending", "failed"), ((s, done[s], pending[s], failed[s]) for s in STAGES))
    if kinds:
        print()
        print_rows(
            ("failure", "objects", "example", "reason"), sorted(kinds.values(), key=lambda row: -row[1])
        )


def outcomes(db: "Connection", counts: dict[str, "Partition"], objects: str = "objects") -> Counter[str]:
    """What has become of the objects in a relation. Over many partitions: of all theirs, less finely."""
    from trimarf_assets.lake.progress import SMALL

    if len(counts) <= SMALL:
        # What a person approved counts as a caption, even if a later run failed on its object.
        outcome = "coalesce(replace(status, 'review', 'for review'), if(reason IS NULL, 'pending', 'failed'))"
        joined = f"{objects} LEFT JOIN captions USING (object_id) LEFT JOIN failures USING (object_id)"
        return Counter(dict(db.execute(f"SELECT {outcome}, count(*) FROM {joined} GROUP BY ALL").fetchall()))
    failed = sum(failure[2] for count in counts.values() for failure in count.failures)
    pending = sum(max(count.pending.values(), default=0) for count in counts.values())
    return Counter(
        captioned=sum(c.objects for c in counts.values()) - failed - pending, failed=failed, pending=pending
    )


def tally(found: Counter[str]) -> str:
    parts = ", ".join(f"{found[outcome]:,} {outcome}" for outcome in _OUTCOMES if found[outcome])
    return f"{found.total():,} object{'' if found.total() == 1 else 's'}" + (f" ({parts})" if parts else "")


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
