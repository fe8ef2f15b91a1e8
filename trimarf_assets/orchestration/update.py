"""Brings a lake up to date in this process, by launching what the planner asks for.

Dagster is loaded only if there is something to do.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from trimarf_assets.engine import status
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import ALL_STAGES, STAGES
from trimarf_assets.engine.planner import TRAINING, Planner, Work, needed_for
from trimarf_assets.engine.removal import despite_takedowns
from trimarf_assets.engine.retry import check_kinds, retry, retry_with_blender
from trimarf_assets.engine.shard import Shard
from trimarf_assets.errors import BudgetSpent, Postponed, TrimarfError
from trimarf_assets.imports import import_quickly
from trimarf_assets.lake.perception_tables import ADAPTERS
from trimarf_assets.lake.store import among
from trimarf_assets.progress import Progress, unwatched
from trimarf_assets.sources.catalog import Difference
from trimarf_assets.sources.spec import parse
from trimarf_assets.sources.survey import Survey

if TYPE_CHECKING:
    from trimarf_assets.engine.estimate import Estimate
    from trimarf_assets.orchestration.launcher import Launcher

_POSTPONED_IN_A_ROW = 3
"""Partitions, after which the fault is taken to hold for the rest too."""


@dataclass(frozen=True)
class Summary(status.Tally):
    """What has become of a run's objects: those of the sources that it named, or else the whole lake's."""

    lake: str = ""
    did_work: bool = False
    """False if there was nothing to do."""
    seconds: float = 0.0
    failures: Mapping[str, str] = field(default_factory=dict)
    """The first few reasons, by `source_id`. The view `failures` has them all."""
    spending: status.Spending | None = None
    """What this run sent to an endpoint, if anything."""


class Update:
    """`assets` are as `needed_for` gives them. Nothing is written until `run`."""

    def __init__(self, change: Change, assets: Sequence[str] = (), shard: Shard | None = None) -> None:
        self.change, self.assets, self._lake, self._shard = change, assets, change.lake, shard
        if shard and not set(assets) <= set(STAGES):
            raise TrimarfError(f"--until {assets[-1]} does not go with --shard.")
        if ADAPTERS.name in assets:
            from trimarf_assets.perception.adapters import check_trainable

            check_trainable(change.settings)
        self.postponed: Postponed | None = None
        """Set by `run`: why some objects had to stay pending."""
        self._unread: Postponed | None = None
        self._surveyed: Difference | None = None
        self._named: tuple[list[str], int | None] = [], None
        self._chosen: pa.ChunkedArray | None = None
        self._stack, self._started = ExitStack(), time.monotonic()
        self._progress: Progress = unwatched

    @staticmethod
    def until(change: Change, asset: str | None, shard: Shard | None = None) -> "Update":
        return Update(change, needed_for(*filter(None, [asset])), shard)

    def survey(self, sources: Sequence[str] = (), limit: int | None = None) -> list[str]:
        """List the sources named, or else the lake's. Returns what the user should know of them."""
        specs = [parse(source) for source in sources]
        self._surveyed = Difference(survey := Survey(self._lake, self.change.state, specs, limit))
        self._named = [str(spec) for spec in specs], limit
        self._chosen = survey.found() if specs or limit else None
        if faults := survey.faults:
            more = f" The same goes for {len(faults) - 1:,} more." if len(faults) > 1 else ""
            self._unread = Postponed(f"{faults[0]} What the lake holds of it is kept.{more}")
        return survey.notes

    def check_retried(self, kinds: Sequence[str]) -> list[str]:
        """Refuses a misspelt kind of failure. Returns what the user should know of the others."""
        return (
            check_kinds(Planner(self._lake).counts if self._lake.state_if_any() else {}, kinds)
            if kinds
            else []
        )

    def estimate(self) -> "Estimate":
        """After `survey`."""
        from trimarf_assets.engine.estimate import estimate

        if not set(self.assets) <= set(STAGES):
            raise TrimarfError(f"The work of {self.assets[-1]} can't be estimated.")
        assert self._surveyed is not None
        return estimate(self._surveyed.survey, self.change.settings, self.assets)

    def run(
        self,
        progress: Progress = unwatched,
        retried: Sequence[str] = (),
        announce: Callable[[str, int, int], None] = unwatched,
    ) -> Summary:
        """Save the change, catalogue what was surveyed, and make the assets.

        `announce` is told of each partition as its turn comes.
        """
        self._progress = progress
        self.change.apply()
        first = [name for name in self.assets if name in STAGES]
        later = [name for name in self.assets if name in ALL_STAGES and name not in STAGES]
        with self._stack:
            self._catalog(first)
            planner = Planner(self._lake, first, self._chosen, self._shard)
            if retry(self._lake, planner.counts, retried) | retry_with_blender(self._lake, planner.counts):
                planner.look_again()
            self._work_through(planner, announce)
            if planner.publishing_is_due():
                self._launcher.publish()
            if later and not self.postponed:
                self._work_through(Planner(self._lake, later, self._chosen), announce)
            if (training := [name for name in self.assets if name in TRAINING]) and not self.postponed:
                self._launcher.train(training)
        self.postponed = self.postponed or self._unread
        return despite_takedowns(self._lake, self._summary)

    def _catalog(self, stages: Sequence[str]) -> None:
        if self._surveyed is None:
            return
        if self._surveyed:
            self._start_workers(stages[:1], self._surveyed.objects)
            # After Dagster is imported, as two threads that import one package can see it half made.
            launcher = self._launcher
            if self._surveyed.has_arrivals:
                self._start_models(stages)
            launcher.catalog(*self._named)
        self._surveyed.survey.db.close()  # a large listing would hold its memory all through the run

    def _work_through(self, planner: Planner, announce: Callable[[str, int, int], None]) -> None:
        batches, in_a_row = planner.waiting(), 0
        for number, batch in enumerate(batches, start=1):
            if (work := despite_takedowns(self._lake, partial(planner.work, batch))) is None:
                continue
            announce(batch, number, len(batches))
            planner.look_again()
            try:
                self._launch(work)
                in_a_row = 0
            except Postponed as fault:
                self.postponed, in_a_row = fault, in_a_row + 1
                # Dagster skips what follows a failed step, but the objects that it finished can go on.
                if rest := planner.work(batch, held_up=[str(fault.stage)]):
                    self._launch(rest)
                if isinstance(fault, BudgetSpent) or in_a_row == _POSTPONED_IN_A_ROW:
                    break

    def _launch(self, work: Work) -> None:
        self._start_workers(work.stages, len(work.object_ids))
        self._launcher.work(work)

    def _start_workers(self, stages: Collection[str], objects: int) -> None:
        """Before Dagster is loaded, so that they start beside it. They stay until the run ends."""
        from trimarf_assets.engine import tools

        self._stack.callback(tools.release_mesh_workers)
        tools.start_mesh_workers(self.change.settings, stages, objects)

    def _start_models(self, stages: Collection[str]) -> None:
        from trimarf_assets.engine.head_start import start_ahead

        start_ahead(self.change.settings, [STAGES[name] for name in stages])

    def _summary(self) -> Summary:
        db, did_work = status.about(self._lake, self._chosen), "_launcher" in vars(self)
        tally = status.tally(db)
        return Summary(
            **vars(tally),
            lake=str(self._lake),
            did_work=did_work,
            failures=status.some_failures(db) if tally.failed else {},
            spending=status.spending(db, among("run_id", self._launcher.run_ids)) if did_work else None,
            seconds=time.monotonic() - self._started,
        )

    @cached_property
    def _launcher(self) -> "Launcher":
        import_quickly("trimarf_assets.orchestration.launcher")
        from trimarf_assets.orchestration.launcher import Launcher

        # The tasks of a job array would all write one SQLite history over a network file system.
        launcher = Launcher(self._lake, self._progress, self._surveyed, keeps_history=self._shard is None)
        return self._stack.enter_context(launcher)
