"""Brings a lake up to date: the catalog, each partition that has work pending, then the lake-wide assets."""

import sys
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
import typer

from trimarf_assets.cli.output import duration, say
from trimarf_assets.cli.progress import Bars
from trimarf_assets.cli.shard import Shard
from trimarf_assets.cli.status import outcomes, spending, tally
from trimarf_assets.errors import BudgetSpent, Postponed, TrimarfError
from trimarf_assets.imports import import_quickly
from trimarf_assets.lake import progress, query
from trimarf_assets.lake.mesh_tables import RENDERS
from trimarf_assets.lake.perception_tables import PERCEPTION_TABLES
from trimarf_assets.lake.schemas import OBJECTS, STAGES, upstream_of
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.configure import Change
from trimarf_assets.orchestration.duplicates import duplicates_are_current
from trimarf_assets.orchestration.retry import retry, retry_with_blender
from trimarf_assets.sources.catalog import Difference

if TYPE_CHECKING:
    from trimarf_assets.cli.launcher import Launcher

_FAILURES_SHOWN = 5
_POSTPONED_IN_A_ROW = 3
"""Partitions, after which the fault is taken to hold for the rest too."""


def stages_until(asset: str | None) -> list[str]:
    if asset in (None, "captions", "duplicates", *PERCEPTION_TABLES):
        return list(STAGES)
    if asset not in (OBJECTS.name, *STAGES):
        known = ", ".join([OBJECTS.name, *STAGES, *PERCEPTION_TABLES])
        raise TrimarfError(f"There is no asset named {asset}. Choose from: {known}.")
    return upstream_of(asset)


def ask(warning: str, yes: bool) -> None:
    say(warning)
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go ahead?", err=True))):
        raise TrimarfError("Nothing was changed. Add --yes to go ahead.")


def confirm(change: Change, yes: bool) -> None:
    if change.redone:
        ask(change.warning, yes)


class Update:
    """Dagster is loaded only if there is something to do."""

    def __init__(self, lake: Lake, stages: Sequence[str] = tuple(STAGES), shard: Shard | None = None) -> None:
        self._lake, self._stages, self._shard = lake, stages, shard
        self._stack = ExitStack()
        self._started = time.monotonic()
        self._surveyed: Difference | None = None
        self.chosen: pa.ChunkedArray | None = None

    def run(
        self,
        surveyed: Difference | None = None,
        sources: Sequence[str] = (),
        limit: int | None = None,
        retried: Sequence[str] = (),
    ) -> None:
        """Catalogue what was surveyed, then caption the objects of the sources named, or else all."""
        self._surveyed = surveyed
        self.chosen = surveyed.survey.found() if surveyed is not None and (sources or limit) else None
        with self._stack:
            if surveyed:
                self._start_workers({RENDERS.name} & set(self._stages), surveyed.objects)
                self._launcher.catalog(sources, limit)
            if surveyed is not None:
                surveyed.survey.db.close()  # a large listing would hold its memory all through the run
            counts = progress.partitions(self._lake)
            if retry(self._lake, counts, retried) | retry_with_blender(self._lake, counts):
                counts = progress.partitions(self._lake)
            postponed = self._caption(counts)
            counts = progress.partitions(self._lake) if self._launched else counts
            is_last = self._shard is None or not progress.unfinished(counts)
            if is_last and len(self._stages) == len(STAGES) and not duplicates_are_current(self._lake):
                self._launcher.publish()
        self._sum_up(counts)
        if postponed:
            raise postponed

    def _caption(self, counts: dict[str, progress.Partition]) -> Postponed | None:
        own, share = (self._shard or Shard()).of(list(counts))
        batches = sorted(set(progress.unfinished(counts, self._stages)) & set(own))
        if batches and self.chosen is not None:
            batches = sorted(set(batches) & self._reached)
        postponed, in_a_row = None, 0
        for number, batch in enumerate(batches, start=1):
            self._bars.partition(batch, number, len(batches))
            try:
                self._launch(batch, share)
                in_a_row = 0
            except Postponed as fault:
                postponed, in_a_row = fault, in_a_row + 1
                # Dagster skips what follows a failed step, but the objects that it finished can go on.
                held_up = f"SELECT object_id FROM pending WHERE stage = '{fault.stage}'"
                self._launch(batch, f"{share} AND object_id NOT IN ({held_up})")
                if isinstance(fault, BudgetSpent) or in_a_row == _POSTPONED_IN_A_ROW:
                    break
        return postponed

    def _launch(self, batch: str, share: str) -> None:
        """Whatever is pending for the chosen objects of the partition that meet the condition."""
        [(stages, object_ids, is_whole)] = self._connect([batch]).execute(f"""
            WITH own AS (SELECT object_id FROM objects SEMI JOIN chosen USING (object_id) WHERE {share})
            SELECT list(DISTINCT stage) FILTER (is_own), list(DISTINCT object_id) FILTER (is_own),
                bool_and(is_own)
            FROM (SELECT *, object_id IN (FROM own) AS is_own FROM pending)
            WHERE {among("stage", self._stages)}
        """).fetchall()  # fmt: skip
        if stages:
            self._start_workers(stages, len(object_ids))
            self._launcher.caption(batch, stages, None if is_whole else object_ids)

    def _start_workers(self, stages: Collection[str], objects: int) -> None:
        """Before Dagster is loaded, so that they start beside it."""
        from trimarf_assets.orchestration.tools import start_mesh_workers

        start_mesh_workers(self._lake.settings(), stages, objects)

    def _sum_up(self, counts: dict[str, progress.Partition]) -> None:
        is_narrowed = self.chosen is not None and len(counts) > progress.SMALL
        if is_narrowed:
            counts = {batch: counts[batch] for batch in self._reached & counts.keys()}
        db = self._connect(list(counts) if is_narrowed else None)
        found = outcomes(db, counts, "chosen")
        if found["failed"] and len(counts) <= progress.SMALL:
            sql = (
                f"FROM failures SEMI JOIN chosen USING (object_id) ORDER BY source_id LIMIT {_FAILURES_SHOWN}"
            )
            for row in query.rows(db, sql):
                say(f"Failed: {row['source_id']}: {row['reason']}")
        took = f"Took {duration(time.monotonic() - self._started)}" if self._launched else "Nothing to do"
        say(f"{took}. {tally(found)} in {self._lake}")
        if self._launched and (sent := spending(db, among("run_id", self._launcher.run_ids))):
            say(f"Sent to the endpoint: {sent}.")
        if found["failed"] == found.total() > 0:
            raise TrimarfError("No object could be captioned. `trimarf status` groups the reasons.")

    def _connect(self, batches: Sequence[str] | None = None) -> query.Connection:
        return query.choose(query.connect(self._lake, batches), self.chosen)

    @cached_property
    def _reached(self) -> set[str]:
        """The partitions of the chosen objects."""
        sql = "SELECT DISTINCT batch FROM objects SEMI JOIN chosen USING (object_id)"
        return {batch for (batch,) in self._connect().execute(sql).fetchall()}

    @property
    def _launched(self) -> bool:
        return "_launcher" in vars(self)

    @cached_property
    def _bars(self) -> Bars:
        return self._stack.enter_context(Bars())

    @cached_property
    def _launcher(self) -> "Launcher":
        import_quickly("trimarf_assets.cli.launcher")
        from trimarf_assets.cli.launcher import Launcher

        # The tasks of a job array would all write one SQLite history over a network file system.
        launcher = Launcher(self._lake, self._bars, self._surveyed, keeps_history=self._shard is None)
        return self._stack.enter_context(launcher)
