"""How far a lake has got, and what has become of its objects."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from trimarf_assets.engine import budget
from trimarf_assets.engine.counts import count_partitions, pace
from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.engine.planner import vlm_stages
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake

_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Tally:
    """Each object is counted once. One that is being redone counts by the caption that it still has."""

    accepted: int = 0
    review: int = 0
    filtered: int = 0
    failed: int = 0
    pending: int = 0

    @property
    def objects(self) -> int:
        return self.accepted + self.review + self.filtered + self.failed + self.pending


class Spending(NamedTuple):
    """What was sent to an endpoint."""

    requests: int
    images: int
    tokens: int
    cost: float | None
    """US dollars. None where no price is known."""


class StageCount(NamedTuple):
    stage: str
    done: int
    pending: int
    failed: int
    old: int
    """Of the done, those that an earlier release's recipe made."""


class FailureCount(NamedTuple):
    failure: str
    objects: int
    example: str
    reason: str


@dataclass(frozen=True)
class Status:
    tally: Tally
    partitions: int
    finished: int
    stages: list[StageCount]
    failures: list[FailureCount]
    """The commonest first."""
    spending: Spending | None
    objects_an_hour: float | None
    """None until the VLM, which takes most of the time, has been timed."""
    seconds_left: float
    unpaid: int
    """Objects that wait for the VLM because the budget is spent."""


def status_of(lake: Lake) -> Status:
    counts, db = list(count_partitions(lake).values()), query.connect(lake)
    done, pending, failed, old = (Counter[str]() for _ in range(4))
    kinds: dict[str, FailureCount] = {}
    for count in counts:
        done.update({stage: own[0] for stage, own in count.done.items()})
        pending.update(count.pending)
        old.update(count.old)
        for stage, kind, objects, example, reason in count.failures:
            failed[stage] += objects
            so_far = kinds.get(kind, FailureCount(kind, 0, example, reason))
            kinds[kind] = so_far._replace(objects=so_far.objects + objects)
    seconds = pace(counts)
    settings = lake.settings()
    is_timed = any(map(seconds.get, vlm_stages(settings)))
    stages = [name for name, stage in STAGES.items() if not stage.is_idle(settings)]
    for_the_vlm = max((pending[stage] for stage in vlm_stages(settings)), default=0)
    return Status(
        tally(query.choose(db, None)),
        partitions=len(counts),
        finished=sum(not count.pending for count in counts),
        stages=[StageCount(name, done[name], pending[name], failed[name], old[name]) for name in stages],
        failures=sorted(kinds.values(), key=lambda kind: -kind.objects),
        spending=spending(db),
        objects_an_hour=3600 / sum(seconds.values()) if is_timed else None,
        seconds_left=sum(seconds.get(stage, 0) * objects for stage, objects in pending.items()),
        unpaid=for_the_vlm if budget.is_spent(lake, settings) else 0,
    )


def about(lake: Lake, chosen: pa.ChunkedArray | None) -> query.Connection:
    """For `tally` and `some_failures`: of those objects or of all, without reading other partitions."""
    db = query.choose(query.connect(lake), chosen)
    if chosen is None:
        return db
    # Whether a caption is filtered depends on that of the object which it duplicates.
    batches = db.execute("""
        SELECT DISTINCT batch FROM objects WHERE object_id IN (
            FROM chosen UNION ALL SELECT original_id FROM duplicates SEMI JOIN chosen USING (object_id)
        )
    """).fetchall()
    return query.choose(db.within([batch for (batch,) in batches]), chosen)


def tally(db: query.Connection) -> Tally:
    """What a person approved counts as a caption, even if a later run failed on its object."""
    sql = """
        SELECT coalesce(status, if(reason IS NULL, 'pending', 'failed')), count(*)
        FROM chosen SEMI JOIN objects USING (object_id)
        LEFT JOIN stg_captions USING (object_id) LEFT JOIN failures USING (object_id)
        GROUP BY ALL
    """
    return Tally(**dict(db.execute(sql).fetchall()))


def some_failures(db: query.Connection) -> dict[str, str]:
    """The first few reasons, by `source_id`."""
    sql = "SELECT source_id, reason FROM failures SEMI JOIN chosen USING (object_id) ORDER BY 1"
    return dict(db.execute(f"{sql} LIMIT {_FAILURES_SHOWN}").fetchall())


def spending(db: query.Connection, where: str = "true") -> Spending | None:
    """None if nothing was sent."""
    [totals] = db.execute(
        "SELECT sum(requests), sum(images), sum(input_tokens + output_tokens), sum(cost) "
        f"FROM spending WHERE {where}"
    ).fetchall()
    return Spending(*totals) if totals[0] else None


def made_so_far(lake: Lake, table: str) -> tuple[int, int]:
    """For a table that is made on request: the rows that hold, and the objects that failed."""
    db = query.connect(lake)
    failed = query.count(db, f"raw.{table} WHERE error IS NOT NULL") if table in lake.layout.stages else 0
    return query.count(db, table), failed
