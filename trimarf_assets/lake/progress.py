"""Each partition's counts of `pending`, `failures` and finished rows, without reading a large lake again.

A large lake keeps the counts in a file. Each is stored with a digest of the files and settings that it was
made from, so an entry that is out of date is only ever counted again, never believed.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from trimarf_assets.lake import query
from trimarf_assets.lake.recipe import digest, stage_digests
from trimarf_assets.lake.schemas import OBJECTS, STAGES
from trimarf_assets.lake.store import Lake, partition_of
from trimarf_assets.settings import Settings

SMALL = 20
"""Partitions. Up to this many are counted afresh, and nothing is written."""
_AT_ONCE = 100
_RECENT = 200

_STAGES = """
    SELECT batch, stage, count(DISTINCT object_id), coalesce(sum(seconds), 0), epoch(max(updated_at))
    FROM stg_stage_rows JOIN stg_wanted USING (object_id, stage, fingerprint)
    WHERE error IS NULL GROUP BY ALL
"""
_PENDING = "SELECT batch, stage, count(*) FROM pending GROUP BY ALL"
_FAILURES = """
    SELECT batch, stage, kind, count(*), min(failures.source_id), arg_min(reason, failures.source_id)
    FROM failures JOIN objects USING (object_id) GROUP BY ALL
"""
_SIZES = "SELECT batch, count(*), bool_and(error IS NULL AND NOT missing) FROM objects GROUP BY ALL"


@dataclass
class Partition:
    signature: str
    objects: int = 0
    pending: dict[str, int] = field(default_factory=dict)
    """Objects, by stage."""
    done: dict[str, tuple[int, float, float]] = field(default_factory=dict)
    """By stage: objects, the seconds that they took, and when the last was written."""
    failures: list[tuple[str, str, int, str, str]] = field(default_factory=list)
    """Stage, kind, objects, and one of them with its reason."""


def partitions(lake: Lake, settings: Settings | None = None) -> dict[str, Partition]:
    """`settings` are the lake's own, from a caller that has just read them."""
    recipe = stage_digests(settings := settings or lake.settings())
    files: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for table in (OBJECTS.name, *STAGES):
        for uri in lake.files(table):
            files[partition_of(uri)].append((table, PurePath(uri).name))
    counts = {batch: Partition(digest([recipe, sorted(files[batch])])) for batch in sorted(files)}
    store = lake.place / "progress" / "partitions.json"
    stored = json.loads(store.read() or "{}") if len(counts) > SMALL else {}
    stale = [batch for batch in counts if stored.get(batch, {}).get("signature") != counts[batch].signature]
    counts |= {batch: Partition(**stored[batch]) for batch in counts.keys() - set(stale)}
    for start in range(0, len(stale), _AT_ONCE):
        batches = stale[start : start + _AT_ONCE]
        begun = set()
        for batch, size, plain in query.connect(lake, batches, settings).execute(_SIZES).fetchall():
            counts[batch].objects = size
            # Most of a new catalog has no rows in any stage, and then there is nothing to compare.
            if plain and all(table == OBJECTS.name for table, _ in files[batch]):
                counts[batch].pending = dict.fromkeys(STAGES, size)
            else:
                begun.add(batch)
        if begun:
            _count(query.connect(lake, begun, settings), counts)
    if stale and len(counts) > SMALL:
        with suppress(OSError):  # someone who may only read the lake still gets the counts
            store.write(json.dumps({batch: vars(count) for batch, count in counts.items()}).encode())
    return counts


def _count(db: query.Connection, counts: dict[str, Partition]) -> None:
    for batch, stage, objects in db.execute(_PENDING).fetchall():
        counts[batch].pending[stage] = objects
    for batch, stage, *done in db.execute(_STAGES).fetchall():
        counts[batch].done[stage] = tuple(done)
    for batch, *failure in db.execute(_FAILURES).fetchall():
        counts[batch].failures.append(tuple(failure))


def unfinished(counts: dict[str, Partition], stages: Collection[str] = STAGES) -> list[str]:
    return [batch for batch, count in counts.items() if count.pending.keys() & set(stages)]


def pace(counts: Collection[Partition]) -> dict[str, float]:
    """Wall seconds an object in each stage, with as many partitions at once as the lake has lately had."""
    done = [(stage, *own) for count in counts for stage, own in count.done.items()]
    spans = sorted(
        (last - seconds, last) for _, _, seconds, last in sorted(done, key=lambda d: d[3])[-_RECENT:]
    )
    busy, reached = 0.0, 0.0
    for start, end in spans:
        busy, reached = busy + max(0, end - max(start, reached)), max(reached, end)
    at_once = sum(end - start for start, end in spans) / busy if busy else 1
    objects: dict[str, int] = defaultdict(int)
    took: dict[str, float] = defaultdict(float)
    for stage, number, seconds, _ in done:
        objects[stage] += number
        took[stage] += seconds
    return {stage: took[stage] / objects[stage] / at_once for stage in objects}
