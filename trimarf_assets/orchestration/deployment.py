"""The names that one lake's definitions go by, and the resource that says where the lake is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake.store import Lake
from trimarf_assets.orchestration.runner import Progress


class LakeResource(dg.ConfigurableResource):
    """Where the Delta tables are. The settings live in the lake, and the `configure` job changes them."""

    location: str


@dataclass(frozen=True)
class Deployment:
    prefix: tuple[str, ...] = ()
    progress: Progress | None = None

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

    def lake(self, context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Lake:
        return Lake(getattr(context.resources, self.resource).location)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show a mistake or a fault of the world in Dagster as its one line, and name its class for the CLI."""
    try:
        yield
    except (TrimarfError, OSError) as error:
        raise dg.Failure(str(error), metadata={"fault": type(error).__name__}) from None
