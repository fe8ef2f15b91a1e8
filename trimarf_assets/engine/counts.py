"""Each partition's counts of `pending`, `failures` and finished rows, without reading a large lake again.

A large lake keeps the counts in a file. Each is stored with a digest of the files and recipes that it was
made from, so an entry that is out of date is only ever counted again, never believed.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from trimarf_assets.digest import digest
from trimarf_assets.lake import derived, query
from trimarf_assets.lake.delta import partition_of
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake

_AT_ONCE = 100
_RECENT, _SAMPLE = 50, 20
"""Partitions."""

_DONE = """
    SELECT batch, stage, count(*), coalesce(sum(seconds), 0), epoch(max(updated_at)), count_if(is_old)::INT
    FROM stg_current ANTI JOIN stg_due USING (object_id, stage)
    JOIN (SELECT object_id, batch FROM objects) USING (object_id)
    WHERE error IS NULL AND NOT after_review GROUP BY ALL
"""
_PENDING = "SELECT batch, stage, count(*) FROM pending GROUP BY ALL"
_FAILURES = """
    SELECT batch, stage, kind, count(*), min(failures.source_id), arg_min(reason, failures.source_id)
    FROM failures JOIN objects USING (object_id) GROUP BY ALL
"""
# Calibration changes the gate's verdicts, and leaves its rows as they are stored.
_THRESHOLDS = "SELECT object_id, 'gated_captions' AS stage, threshold FROM gated_captions"


@dataclass
class Partition:
    signature: str
    pending: dict[str, int] = field(default_factory=dict)
    """Objects, by stage."""
    done: dict[str, tuple[int, float, float]] = field(default_factory=dict)
    """By stage: objects, the seconds that they took, and when the last was written."""
    old: dict[str, int] = field(default_factory=dict)
    """By stage: those of the done that an earlier release's recipe made."""
    failures: list[tuple[str, str, int, str, str]] = field(default_factory=list)
    """Stage, kind, objects, and one of them with its reason."""
    versions: dict[str, str] = field(default_factory=dict)
    """By stage: a digest of its rows, whether or not they are up to date."""

    def failed(self, stage: str) -> int:
        return sum(objects for at, _, objects, *_ in self.failures if at == stage)


def count_partitions(lake: Lake) -> dict[str, Partition]:
    state = lake.state()
    files: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for table in (OBJECTS.name, *lake.layout.stages):
        for uri in lake.files(table):
            files[partition_of(uri)].append((table, PurePath(uri).name))
    recipes = digest(state.recipes)
    counts = {batch: Partition(digest([recipes, sorted(files[batch])])) for batch in sorted(files)}
    store = lake.place / "progress" / "partitions.json"
    stored = json.loads(store.read() or "{}")
    stale = [batch for batch in counts if stored.get(batch, {}).get("signature") != counts[batch].signature]
    counts |= {batch: Partition(**stored[batch]) for batch in counts.keys() - set(stale)}
    for start in range(0, len(stale), _AT_ONCE):
        _count(query.connect(lake, stale[start : start + _AT_ONCE], state), counts)
    if stale and len(counts) > derived.FEW:
        with suppress(OSError):  # someone who may only read the lake still gets the counts
            store.write(json.dumps({batch: vars(count) for batch, count in counts.items()}).encode())
    return counts


def _count(db: query.Connection, counts: dict[str, Partition]) -> None:
    for batch, stage, objects in db.execute(_PENDING).fetchall():
        counts[batch].pending[stage] = objects
    for batch, stage, *done, old in db.execute(_DONE).fetchall():
        counts[batch].done[stage], counts[batch].old[stage] = tuple(done), old
    for batch, *failure in db.execute(_FAILURES).fetchall():
        counts[batch].failures.append(tuple(failure))
    for batch, stage, version in stage_versions(db):
        counts[batch].versions[stage] = version


def stage_versions(db: query.Connection, stage: str | None = None) -> list[tuple[str, str, str]]:
    """Partition, stage and digest, for one stage or for all that have rows."""
    rows = "SELECT DISTINCT object_id, stage, fingerprint, result FROM stg_stage_rows"
    rows += f" WHERE stage = '{stage}'" if stage else ""
    if stage in (None, "gated_captions"):
        rows = f"FROM ({rows}) LEFT JOIN ({_THRESHOLDS}) USING (object_id, stage)"
    return db.execute(f"""
        SELECT batch, stage, bit_xor(md5_number_lower(concat(*COLUMNS(stored.*))))::VARCHAR
        FROM ({rows}) AS stored JOIN objects USING (object_id) GROUP BY ALL
    """).fetchall()  # fmt: skip


def latest_partitions(counts: Mapping[str, Partition]) -> list[str]:
    """Those that were written last: a sample, for what would take hours on the whole of a large lake."""
    return sorted(counts, key=lambda b: max((done[2] for done in counts[b].done.values()), default=0))[
        -_SAMPLE:
    ]


def pace(counts: Collection[Partition]) -> dict[str, float]:
    """Wall seconds an object in each stage, with as many partitions at once as the lake has lately had."""
    done = [(stage, *own) for count in counts for stage, own in count.done.items()]
    # A partition's stages may have overlapped, but their seconds then add up to the time that it took.
    ends = [
        (max(last for *_, last in own), sum(seconds for _, seconds, _ in own))
        for count in counts
        if (own := count.done.values())
    ]
    spans = sorted((last - seconds, last) for last, seconds in sorted(ends)[-_RECENT:])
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
