"""Views, cameras and clouds beside their captions, read a few objects at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from trimarf_assets.export.selection import MEMORY
from trimarf_assets.geometry.cameras import VIEW_SETS
from trimarf_assets.lake import query, views
from trimarf_assets.lake.delta import by_partition
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.table import Table

_POINT = 6
"""x, y, z, red, green and blue."""
_VIEWS = [*VIEW_SETS["axis6"], *VIEW_SETS["oblique8"]]
_IN_ORDER = f"ORDER BY list_position({_VIEWS}, view), view"
"""As they are drawn, which is with the front first."""


@dataclass(frozen=True)
class Extras:
    views: bool = False
    cameras: bool = False
    clouds: bool = False
    renders: int = 0
    """Views of each object to draw anew, to train on."""
    render_size: int = 512

    @property
    def are_stored(self) -> bool:
        return self.views or self.cameras or self.clouds


class Attacher:
    def __init__(self, lake: Lake, extras: Extras, scratch: Path) -> None:
        self._db = query.frugal(query.connect(lake, ()), MEMORY, scratch / "extras")
        self._extras = extras
        self._files = {name: by_partition(lake.files(name)) for name in ("renders", "point_clouds")}
        self._tables = lake.layout.tables

    def attach(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Adds their columns, which are null for an object that has no such rows just now."""
        columns = dict(self._of_renders(rows))
        if self._extras.clouds:
            found = self._read(
                self._tables["point_clouds"], rows, "any_value(xyz) AS xyz, any_value(rgb) AS rgb"
            )
            columns["cloud"] = _clouds(found["xyz"].to_pylist(), found["rgb"].to_pylist())
        for name, column in columns.items():
            rows = rows.append_column(name, column)
        return rows

    def close(self) -> None:
        self._db.close()

    def _of_renders(self, rows: pa.RecordBatch) -> Iterator[tuple[str, pa.Array]]:
        if not (self._extras.views or self._extras.cameras):
            return
        columns = {"views": f"list(view {_IN_ORDER})"}
        if self._extras.views:
            columns["images"] = f"list(image {_IN_ORDER})"
        if self._extras.cameras:
            camera = f"{{view: view, pose: {_matrix('camera_pose')}, yfov: camera_yfov, blank: blank}}"
            columns |= {
                "cameras": f"list({camera} {_IN_ORDER})",
                "transform": f"any_value({_matrix('transform')})",
            }
        found = self._read(
            self._tables["renders"], rows, ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        )
        yield from ((name, found[name].combine_chunks()) for name in columns)

    def _read(self, table: Table, rows: pa.RecordBatch, aggregates: str) -> pa.Table:
        """One row for each of `rows`, in their order."""
        wanted = pl.DataFrame(rows.select(["object_id", "content_hash", "batch"]))
        files = [file for batch in wanted["batch"].unique() for file in self._files[table.name][batch]]
        self._db.register("wanted", wanted.drop("batch").with_row_index("n").to_arrow())
        return self._db.sql(f"""
            WITH found AS (
                SELECT object_id, content_hash, {aggregates} FROM ({views.scan(table, files)})
                WHERE error IS NULL AND {among("object_id", wanted["object_id"].to_list())}
                GROUP BY object_id, content_hash
            )
            FROM wanted LEFT JOIN found USING (object_id, content_hash) ORDER BY n
        """).to_arrow_table()


def _matrix(column: str) -> str:
    return f"[{', '.join(f'{column}[{start}:{start + 3}]' for start in range(1, 17, 4))}]"


def _clouds(positions: list[bytes | None], colors: list[bytes | None]) -> pa.Array:
    """Each as (n, 6) float32, with colours from 0 to 1: what point-cloud encoders take."""
    xyz = np.frombuffer(b"".join(filter(None, positions)), "<f4").reshape(-1, 3)
    rgb = np.frombuffer(b"".join(filter(None, colors)), np.uint8).reshape(-1, 3)
    points = pa.FixedSizeListArray.from_arrays(np.hstack([xyz, rgb / np.float32(255)]).ravel(), _POINT)
    ends = np.cumsum([0, *(len(color or b"") // 3 for color in colors)], dtype=np.int32)
    return pa.ListArray.from_arrays(ends, points, mask=pa.array([color is None for color in colors]))
