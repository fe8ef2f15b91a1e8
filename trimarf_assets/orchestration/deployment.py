"""The names that one lake's definitions go by, and the resource that says where the lake is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.runner import Snapshot
from trimarf_assets.engine.waves import Waves
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.faults import FAULTS, one_line
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.liveness import beating
from trimarf_assets.progress import Progress
from trimarf_assets.sources.catalog import Difference

CPU_QUEUE, MODEL_QUEUE = (
    {"dagster-celery/queue": name, "dagster-celery/priority": "5"} for name in ("cpu", "model")
)
NO_LAKE = "There is no lake yet. Materialise `objects` with a source."


class LakeResource(dg.ConfigurableResource):
    """Where the Delta tables are. The settings live in the lake, and the `configure` job changes them."""

    location: str


@dataclass(frozen=True)
class Deployment:
    prefix: tuple[str, ...] = ()
    progress: Progress | None = None
    """From the command line: its bars, in place of lines in the log."""
    surveyed: Difference | None = None
    """From the command line: the sources as it has just listed them."""
    snapshots: dict[str, Snapshot] | None = None
    """From the command line, whose steps follow each other in one process: by run, what the last one left."""
    waves: dict[str, Waves] | None = None
    """Where a run's steps share a process: by run, the work that its first step did for them all."""

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def name(self, name: str) -> str:
        """For a job, an op, a group or a resource."""
        return "_".join([*self.prefix, name]).replace("-", "_")

    @property
    def resource(self) -> str:
        return self.name("trimarf_lake")

    @cached_property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.name("trimarf_batches"))

    @contextmanager
    def step(self, context: Any, makes_lake: bool = False) -> Iterator[Lake]:
        """Around the work of an asset or an op."""
        with beating(context), plain_failures():
            lake = self.lake(context)
            if not (makes_lake or lake.exists()):
                raise TrimarfError(NO_LAKE)
            yield lake

    def lake(self, context: Any) -> Lake:
        """For an asset, an op, a schedule or a sensor."""
        return open_lake(getattr(context.resources, self.resource).location)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show a mistake or a fault of the world in Dagster as its one line, and name its class for the CLI."""
    try:
        yield
    except FAULTS as error:
        raise dg.Failure(one_line(error), metadata={"fault": type(error).__name__}) from None
