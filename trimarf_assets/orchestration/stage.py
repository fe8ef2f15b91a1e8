"""What an asset file declares about its stage. The runner does the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from trimarf_assets.lake.schemas import STAGES
from trimarf_assets.lake.table import Table
from trimarf_assets.orchestration.mesh_rows import MeshRows
from trimarf_assets.orchestration.tools import Tools
from trimarf_assets.settings import Settings

Chunk = Mapping[str, pl.DataFrame]
"""For a few objects, their rows in `objects` and in each table that the stage reads."""

Compute = Callable[[Chunk, Tools], pl.DataFrame | MeshRows]
"""Gives the rows or, where workers make them, the work that has been begun."""


@dataclass(frozen=True)
class Stage:
    table: Table
    compute: Compute
    shows: str | None
    """The column to print beside the pictures in Dagster's preview."""
    asks_vlm: Callable[[Settings], bool]


def stage(
    shows: str | None = None, asks_vlm: Callable[[Settings], bool] = lambda settings: False
) -> Callable[[Compute], Stage]:
    """Make a stage of a function that is named after its table. An object it gives no rows stays pending."""
    return lambda compute: Stage(STAGES[compute.__name__], compute, shows, asks_vlm)
