"""Brings a lake up to date: the catalog, each partition that has work pending, then the lake-wide assets."""

import sys
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from trimarf_assets.cli.output import duration, say
from trimarf_assets.cli.progress import Bars
from trimarf_assets.cli.status import spending, tally
from trimarf_assets.errors import BudgetSpent, Postponed, TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS, STAGES, upstream_of
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.configure import Change
from trimarf_assets.orchestration.duplicates import duplicates_are_current
from trimarf_assets.sources.catalog import Survey, retry_with_blender

if TYPE_CHECKING:
    from trimarf_assets.cli.launcher import Launcher

_FAILURES_SHOWN = 5


def stages_until(asset: str | None) -> list[str]:
    if asset in (None, "captions", "duplicates"):
        return list(STAGES)
    if asset not in (OBJECTS.name, *STAGES):
        raise TrimarfError(f"There is no asset named {asset}. Choose from: objects, {', '.join(STAGES)}.")
    return upstream_of(asset)


def confirm(change: Change, yes: bool) -> None:
    if not change.redone:
        return
    say(change.warning)
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go ahead?", err=True))):
        raise TrimarfError(
            "Nothing was changed. Add --yes to go ahead, or try it with `trimarf variant try`."
        )


@dataclass(frozen=True)
class _Work:
    batch: str
    stages: list[str]
    object_ids: list[str] | None
    """None where the whole partition is meant."""


class Update:
    """Dagster is loaded only if there is something to do."""

    def __init__(self, lake: Lake, stages: Sequence[str] = tuple(STAGES)) -> None:
        self._lake, self._stages = lake, stages
        self._stack = ExitStack()
        self._started = time.monotonic()

    def sources(self, survey: Survey, paths: Sequence[Path], limit: int | None) -> None:
        """Catalogue what the survey found, and caption it."""
        with self._stack:
            if not survey.is_current():
                self._launcher.catalog(paths, limit)
            self.objects(list(survey.found) if paths or limit else None)

    def objects(self, object_ids: Collection[str] | None = None) -> None:
        """Caption these objects of the catalog, or all."""
        with self._stack:
            retry_with_blender(self._lake)
            postponed = self._caption(object_ids)
            if len(self._stages) == len(STAGES) and not duplicates_are_current(self._lake):
                self._launcher.publish()
        self._sum_up(self._connect(object_ids))
        if postponed:
            raise postponed

    def _caption(self, object_ids: Collection[str] | None) -> Postponed | None:
        postponed: Postponed | None = None
        partitions = self._work(object_ids)
        for number, work in enumerate(partitions, start=1):
            self._bars.partition(work.batch, number, len(partitions))
            try:
                self._launcher.caption(work.batch, work.stages, work.object_ids)
            except Postponed as fault:
                postponed = fault
                self._finish_those_past(fault.stage, work.batch, object_ids)
                if isinstance(fault, BudgetSpent):
                    break
        return postponed

    def _finish_those_past(self, stage: str | None, batch: str, object_ids: Collection[str] | None) -> None:
        """Dagster skips what follows a failed step, but the objects that the step did finish can go on."""
        stuck = f"SELECT object_id FROM pending WHERE stage = '{stage}'"
        db = self._connect(object_ids)
        past = db.execute(
            f"FROM chosen SEMI JOIN (FROM objects WHERE batch = ?) USING (object_id) EXCEPT {stuck}", [batch]
        )
        for work in self._work([object_id for (object_id,) in past.fetchall()]):
            self._launcher.caption(work.batch, work.stages, work.object_ids)

    def _work(self, object_ids: Collection[str] | None) -> list[_Work]:
        rows = query.rows(
            self._connect(object_ids),
            f"""SELECT
                batch,
                list(DISTINCT stage) FILTER (is_chosen) AS stages,
                if(bool_and(is_chosen), NULL, list(DISTINCT object_id) FILTER (is_chosen)) AS object_ids
            FROM (SELECT *, object_id IN (FROM chosen) AS is_chosen FROM pending)
            WHERE {among("stage", self._stages)}
            GROUP BY batch HAVING bool_or(is_chosen) ORDER BY batch""",
        )
        return [_Work(**row) for row in rows]

    def _sum_up(self, db: query.Connection) -> None:
        launcher = self.__dict__.get("_launcher")
        failed = "failures SEMI JOIN chosen USING (object_id)"
        for row in query.rows(db, f"FROM {failed} ORDER BY source_id LIMIT {_FAILURES_SHOWN}"):
            say(f"Failed: {row['source_id']}: {row['reason']}")
        took = f"Took {duration(time.monotonic() - self._started)}" if launcher else "Nothing to do"
        say(f"{took}. {tally(db, 'chosen')} in {self._lake}")
        if launcher and (sent := spending(db, among("run_id", launcher.run_ids))):
            say(f"Sent to the endpoint: {sent}.")
        if query.count(db, failed) == query.count(db, "chosen"):
            raise TrimarfError("No object could be captioned. `trimarf status` groups the reasons.")

    def _connect(self, object_ids: Collection[str] | None) -> query.Connection:
        return query.choose(query.connect(self._lake), object_ids)

    @cached_property
    def _bars(self) -> Bars:
        return self._stack.enter_context(Bars())

    @cached_property
    def _launcher(self) -> "Launcher":
        from trimarf_assets.cli.launcher import Launcher

        return self._stack.enter_context(Launcher(self._lake, self._bars))
