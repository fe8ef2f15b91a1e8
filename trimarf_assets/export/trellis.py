"""A data set as TRELLIS's toolkit and its training code read it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from trimarf_assets.export.drawing import TO_WORLD
from trimarf_assets.export.selection import CATALOG, FILE_KEY, is_internal
from trimarf_assets.export.writers import Chunks, as_cell
from trimarf_assets.sources.addresses import is_remote

_SCALE = 9
"""Takes a quality of 0.5, where junk ends, to the 4.5 below which TRELLIS's configs drop a row."""


def write(chunks: Chunks, folder: Path) -> None:
    with (folder / "metadata.csv").open("wb") as file:
        for number, rows in enumerate(chunks):
            if "cloud" in rows.schema.names:
                _write_clouds(rows, folder / "clouds")
                rows = rows.drop_columns("cloud")
            lines = pl.DataFrame(list(map(_line, rows.to_pylist())), infer_schema_length=None)
            lines.write_csv(file, include_header=not number)


def _write_clouds(rows: pa.RecordBatch, folder: Path) -> None:
    """In the world of their renders."""
    folder.mkdir(exist_ok=True)
    for key, cloud, to_world in zip(rows[FILE_KEY], rows["cloud"], rows[TO_WORLD].to_pylist(), strict=True):
        if cloud.is_valid and to_world:
            points = cloud.values.flatten().to_numpy().reshape(len(cloud), -1).copy()
            points[:, :3] = points[:, :3] @ np.array(to_world)[:3, :3].T
            np.save(folder / f"{key}.npy", points)


def _line(record: dict[str, Any]) -> dict[str, Any]:
    """The toolkit's columns, then ours."""
    file, drawn = record[CATALOG]["uri"], record.get("render_path")
    is_at_hand = not is_remote(file) and Path(file).is_file()
    captions = dict.fromkeys(record[name] for name in ("long_caption", "caption", "short_caption"))
    score, quality = record["aesthetic_score"], record["quality"]
    theirs = {
        "sha256": record[FILE_KEY],
        "file_identifier": as_cell(record["source_id"]),
        "aesthetic_score": _SCALE * quality if score is None and quality is not None else score,
        "captions": json.dumps(list(filter(None, captions))),
        # The toolkit skips a row that has no path, even in the steps that read only the renders.
        "local_path": file if is_at_hand else drawn and f"{drawn}/mesh.ply",
        "rendered": drawn is not None,
        "voxelized": False,
        "num_voxels": 0,
        "cond_rendered": False,
    }
    ours = (name for name in record if name not in theirs and not is_internal(name))
    return theirs | {as_cell(name): _plain(record[name]) for name in ours}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return as_cell(value) if isinstance(value, str) else value
