"""What runs next. The command line, the schedule, the sensor and the path for single files all ask here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from trimarf_assets.engine import budget
from trimarf_assets.engine.counts import Partition, count_partitions
from trimarf_assets.engine.groups import groups_are_current
from trimarf_assets.engine.lakes import ALL_STAGES, LAYOUT, STAGES
from trimarf_assets.engine.shard import Shard
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.perception_tables import ADAPTERS, INSTRUCTIONS
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, OBJECTS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.settings import Settings

TRAINING = (INSTRUCTIONS.name, ADAPTERS.name)
"""The assets that span the lake and are made on request, each from the one before."""


def needed_for(*assets: str) -> list[str]:
    """The stages and the assets of `TRAINING` that these take, in order. With none, the captions' stages."""
    needed = set() if assets else set(STAGES)
    for asset in assets:
        if asset in STAGES or asset == OBJECTS.name:
            needed.update(LAYOUT.upstream_of(asset))
        elif asset in (*ALL_STAGES, *TRAINING):
            needed.update(STAGES, [asset], needed_for(*LAYOUT.tables[asset].reads))
        elif asset == GROUPS.name:
            needed.update(needed_for(*GROUPS.reads))
        elif asset in ("captions", DUPLICATES.name):
            needed.update(STAGES)
        else:
            known = ", ".join([OBJECTS.name, *ALL_STAGES, GROUPS.name, *TRAINING])
            raise TrimarfError(f"There is no asset named {asset}. Choose from: {known}.")
    return [name for name in (*ALL_STAGES, *TRAINING) if name in needed]


def vlm_stages(settings: Settings) -> list[str]:
    return [name for name, stage in STAGES.items() if stage.asks_vlm(settings)]


def file_stages() -> list[str]:
    return [name for name, stage in STAGES.items() if stage.reads_file]


def work_left(stages: Collection[str]) -> str:
    """The view that lists these stages' work. `pending` is the part of `stg_work` that needs no captions."""
    return "pending" if set(stages) <= set(STAGES) else "stg_work"


@dataclass(frozen=True)
class Work:
    """Some stages of one partition. Each takes up only the objects that are ready for it."""

    batch: str
    stages: list[str]
    object_ids: list[str]
    is_whole: bool
    """Whether those are all the objects that the partition has waiting for these stages."""


class Planner:
    """For some stages, of the `chosen` objects or of all, and of one shard's share or of the whole."""

    def __init__(
        self,
        lake: Lake,
        stages: Sequence[str] = tuple(STAGES),
        chosen: pa.ChunkedArray | None = None,
        shard: Shard | None = None,
    ) -> None:
        self._lake, self._stages, self._chosen, self._shard = lake, stages, chosen, shard

    @cached_property
    def counts(self) -> dict[str, Partition]:
        """As of the first use since `look_again`."""
        return count_partitions(self._lake)

    def look_again(self) -> None:
        vars(self).pop("counts", None)

    def waiting(self, held_up: Collection[str] = ()) -> list[str]:
        """The partitions that may have work. `held_up` is as for `work`."""
        free, blocking = self._despite(held_up)

        def has_work(count: Partition) -> bool:
            stuck = max((count.pending.get(stage, 0) for stage in blocking), default=0)
            return any(stage not in STAGES or count.pending.get(stage, 0) > stuck for stage in free)

        batches = [batch for batch in self._share[0] if has_work(self.counts[batch])]
        if batches and self._chosen is not None:
            reached = set(partitions_of(self._lake, self._chosen))
            return [batch for batch in batches if batch in reached]
        return batches

    def work(self, batch: str, held_up: Collection[str] = ()) -> Work | None:
        """Objects that wait for a stage in `held_up` sit out, so that those past it can finish."""
        left, (free, blocking) = work_left(self._stages), self._despite(held_up)
        db = query.choose(query.connect(self._lake, [batch]), self._chosen)
        [(stages, object_ids, is_whole)] = db.execute(f"""
            WITH own AS (
                SELECT object_id FROM objects SEMI JOIN chosen USING (object_id)
                ANTI JOIN (FROM {left} WHERE {among("stage", blocking)}) USING (object_id)
                WHERE {self._share[1]}
            )
            SELECT list(DISTINCT stage) FILTER (is_own), list(DISTINCT object_id) FILTER (is_own),
                bool_and(is_own)
            FROM (SELECT *, object_id IN (FROM own) AS is_own FROM {left})
            WHERE {among("stage", free)}
        """).fetchall()  # fmt: skip
        if not stages:
            return None
        return Work(batch, [name for name in self._stages if name in stages], sorted(object_ids), is_whole)

    def unpaid(self) -> list[str]:
        """The stages that a spent budget holds up."""
        settings = self._lake.settings()
        return vlm_stages(settings) if budget.is_spent(self._lake, settings) else []

    def publishing_is_due(self) -> bool:
        """Whether the assets that span the lake are behind. The last shard to finish makes them."""
        is_last = self._shard is None or not any(count.pending for count in self.counts.values())
        has_shapes = set(needed_for(GROUPS.name)) <= set(self._stages)
        return has_shapes and is_last and not groups_are_current(self._lake)

    def _despite(self, held_up: Collection[str]) -> tuple[list[str], set[str]]:
        """The stages to go on with, and those of `held_up` that stop an object.

        One that no stage reads, such as the user's fields, is only left out: every object waits for it.
        """
        read = {name for stage in STAGES for name in LAYOUT.inputs_of(stage)}
        return [name for name in self._stages if name in read or name not in held_up], read & set(held_up)

    @cached_property
    def _share(self) -> tuple[Sequence[str], str]:
        return (self._shard or Shard()).of(list(self.counts))


def partitions_of(lake: Lake, object_ids: pa.ChunkedArray) -> list[str]:
    sql = "SELECT DISTINCT batch FROM objects SEMI JOIN chosen USING (object_id) ORDER BY 1"
    return [batch for (batch,) in query.choose(query.connect(lake), object_ids).execute(sql).fetchall()]
