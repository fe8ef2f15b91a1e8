"""The rows of the stages that read 3D files, made in worker processes."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import polars as pl

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.workers import MeshJob, Rows
from trimarf_assets.lake.mesh_tables import RENDERS
from trimarf_assets.lake.table import Table
from trimarf_assets.orchestration.tools import Tools
from trimarf_assets.settings.geometry import Cloud, Views


class MeshRows:
    """Making one fetches the files of some `objects` and hands them to the workers. `rows` waits for them.

    `options` are those of the table's own stage unless others are given.
    """

    def __init__(
        self, table: Table, objects: pl.DataFrame, tools: Tools, options: Views | Cloud | None = None
    ) -> None:
        self._table, self._fetcher, settings = table, tools.fetcher, tools.settings
        self._objects = {row["object_id"]: row for row in objects.to_dicts()}
        options = options or (settings.views if table is RENDERS else settings.cloud)
        with ExitStack() as stack:
            self._files = stack.enter_context(self._fetcher.files(list(self._objects.values())))
            self._jobs = {
                id_: MeshJob(file, int(self._objects[id_]["content_hash"][:7], 16), self._objects[id_]["up"])
                for id_, file in self._files.items()
                if isinstance(file, ModelFile)
            }
            jobs = list(self._jobs.values())
            self._results = stack.enter_context(tools.mesh_workers.begin(jobs, settings.mesh, options))
            self.close: Callable[[], None] = stack.pop_all().close

    def rows(self) -> pl.DataFrame:
        with closing(self):
            results: dict[str, Any] = self._files | dict(zip(self._jobs, self._results(), strict=True))
        rows = [
            columns | {"object_id": id_}
            for id_, result in results.items()
            # A file that changed since it was catalogued stays pending: its rows would bear the wrong hash.
            if self._fetcher.is_unchanged(self._objects[id_])
            for columns in _as_rows(result)
        ]
        return pl.DataFrame(rows, schema=pl.Schema(self._table.schema))


def _as_rows(result: Rows | BadObject) -> Rows:
    return [{"error_kind": result.kind, "error": result.reason}] if isinstance(result, BadObject) else result
