"""The stages' checks.

They judge the whole lake, and not a partition. Dagster's UI can't run a check by partition on its own, and
an asset's page would show the result of whichever partition came last.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import dagster as dg

from trimarf_assets.engine.counts import Partition, count_partitions, latest_partitions
from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, quoted
from trimarf_assets.orchestration.deployment import CPU_QUEUE, Deployment
from trimarf_assets.orchestration.reporting import LISTED, failure_list, failures, some_failures
from trimarf_assets.stages import Stage

PENDING = "nothing_is_pending"
CHECKS = {
    "keys_are_unique": "No row is there twice.",
    PENDING: "Every object is done or has failed, under the lake's present settings.",
    "most_objects_succeed": "In each partition, fewer than half of the objects failed at this stage.",
}


def stage_checks(deployment: Deployment) -> dg.AssetChecksDefinition:
    @dg.multi_asset_check(
        name=deployment.name("stage_checks"),
        specs=[
            dg.AssetCheckSpec(name, asset=deployment.key(stage), description=text)
            for stage in ALL_STAGES
            for name, text in CHECKS.items()
        ],
        can_subset=True,
        op_tags=CPU_QUEUE,
        required_resource_keys={deployment.resource},
    )
    def checks(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        def evaluate() -> list[dg.AssetCheckResult]:
            judge, selected = (
                Judge(lake, count_partitions(lake), deployment),
                context.selected_asset_check_keys,
            )
            keys = {key.asset_key for key in selected}
            stages = [stage for name, stage in ALL_STAGES.items() if deployment.key(name) in keys]
            results = [result for stage in stages for result in judge.results(stage)]
            return [r for r in results if key_of(r) in selected]

        with deployment.step(context) as lake:
            results = despite_takedowns(lake, evaluate)
        yield from results

    return checks


class Judge:
    """What the counts do not hold is looked up in the partitions that were written last."""

    def __init__(self, lake: Lake, counts: Mapping[str, Partition], deployment: Deployment) -> None:
        self._lake, self._counts, self._deployment = lake, counts, deployment

    def results(self, stage: Stage) -> list[dg.AssetCheckResult]:
        name, key = stage.name, self._deployment.key(stage.name)
        if stage.after_review:
            pending = self._by_partition(f"stg_work WHERE stage = '{name}'")
            failed = self._by_partition(f"raw.{name} WHERE error IS NOT NULL")
            others, listed = self._by_partition(name) + pending - failed, failures(self._db, name)
        else:
            pending = Counter({batch: c.pending.get(name, 0) for batch, c in self._counts.items()})
            failed = Counter({batch: c.failed(name) for batch, c in self._counts.items()})
            done = Counter({batch: c.done[name][0] for batch, c in self._counts.items() if name in c.done})
            others, listed = done + pending, some_failures(self._lake, self._counts, name)
        ruined = Counter(
            {batch: objects for batch, objects in failed.items() if objects >= max(1, others[batch])}
        )
        columns = ", ".join(map(quoted, stage.table.key))
        repeats = self._by_partition(
            f"(SELECT batch FROM raw.{name} GROUP BY batch, {columns} HAVING count(*) > 1)"
        )
        return [
            dg.AssetCheckResult(
                asset_key=key, check_name="keys_are_unique", passed=not repeats, metadata=_where(repeats)
            ),
            pending_result(key, pending),
            dg.AssetCheckResult(
                asset_key=key,
                check_name="most_objects_succeed",
                passed=not ruined,
                severity=dg.AssetCheckSeverity.WARN,
                description=f"Failed here: {failed.total():,} of {failed.total() + others.total():,}.",
                metadata={"failed": failed.total(), **failure_list(listed), **_where(ruined)},
            ),
        ]

    def _by_partition(self, relation: str) -> Counter[str]:
        return Counter(
            dict(self._db.execute(f"SELECT batch, count(*) FROM {relation} GROUP BY 1").fetchall())
        )

    @cached_property
    def _db(self) -> query.Connection:
        return query.connect(self._lake, latest_partitions(self._counts))


def pending_result(key: dg.AssetKey, pending: Counter[str]) -> dg.AssetCheckResult:
    """`pending` counts by partition."""
    advice = "Materialise these partitions, or use `trimarf run`."
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=PENDING,
        passed=not pending.total(),
        severity=dg.AssetCheckSeverity.WARN,
        description=f"Missing or out of date: {pending.total():,}. {advice}" if pending.total() else None,
        metadata={"pending": pending.total(), **_where(pending)},
    )


def key_of(result: dg.MaterializeResult | dg.AssetCheckResult) -> dg.AssetKey | dg.AssetCheckKey:
    assert result.asset_key
    if isinstance(result, dg.AssetCheckResult):
        return dg.AssetCheckKey(result.asset_key, str(result.check_name))
    return result.asset_key


def _where(found: Counter[str]) -> dict[str, Any]:
    batches = sorted(+found)
    more = f" and {len(batches) - LISTED:,} more" if len(batches) > LISTED else ""
    return {"partitions": ", ".join(islice(batches, LISTED)) + more} if batches else {}
