"""A small vector for each object, made from its stored view embeddings, and those nearest to a query."""

from functools import partial
from pathlib import Path

import numpy as np

from trimarf_assets.lake.query import CURRENT_VIEWS, Connection

_PARTITIONS_AT_ONCE = 5
_ROWS_AT_ONCE = 256
"""Few enough that their floats stay in the processor's cache."""


def nearest(db: Connection, vector: np.ndarray, limit: int) -> dict[str, float]:
    """Object ids with their cosines, best first. Every object is compared, so none is missed."""
    ids, cosines = [np.empty(0, "S1")], [np.empty(0, np.float32)]
    for looks in _blocks(db):
        own = np.empty(len(looks), np.float32)
        for start in range(0, len(looks), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            own[part] = looks["bytes"][part].astype(np.float32) @ vector * looks["scale"][part]
        best = _best(own, limit)
        ids.append(looks["object_id"][best])
        cosines.append(own[best])
    all_ids, all_cosines = np.concatenate(ids), np.concatenate(cosines)
    return {all_ids[row].decode(): min(float(all_cosines[row]), 1.0) for row in _best(all_cosines, limit)}


def look_of(db: Connection, object_id: str) -> np.ndarray | None:
    """The vector that stands for one of the lake's objects."""
    for looks in _blocks(db):
        for row in looks[looks["object_id"] == object_id.encode()]:
            return row["bytes"] * row["scale"]
    return None


def _best(cosines: np.ndarray, limit: int) -> np.ndarray:
    return np.argsort(-cosines, kind="stable")[:limit]


def _blocks(db: Connection) -> list[np.ndarray]:
    files = db.derived("looks", CURRENT_VIEWS, partial(_write, db), stage="view_embeddings")
    return [np.asarray(np.load(file, mmap_mode="r")) for file in files]


def _write(db: Connection, batches: list[str], path: Path) -> None:
    groups = (batches[n : n + _PARTITIONS_AT_ONCE] for n in range(0, len(batches), _PARTITIONS_AT_ONCE))
    parts = [looks for group in groups if len(looks := _looks(db.within(group)))]
    with path.open("wb") as file:
        np.save(file, np.concatenate(parts) if parts else np.empty(0, _row(0, 1)))


def _looks(db: Connection) -> np.ndarray:
    """Each object's mean view, in a byte a number. That moves a cosine by about 0.001."""
    rows = db.sql(f"{CURRENT_VIEWS} ORDER BY object_id").to_arrow_table()
    db.close()
    if not len(rows):
        return np.empty(0)
    ids, starts = np.unique(np.array(rows["object_id"].to_pylist(), "S"), return_index=True)
    views = rows["embedding"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    sums = np.add.reduceat(views, starts)
    looks = np.empty(len(ids), _row(views.shape[1], ids.itemsize))
    looks["object_id"] = ids
    looks["bytes"] = np.round(sums * (127 / np.abs(sums).max(axis=1, keepdims=True)))
    looks["scale"] = 1 / np.linalg.norm(looks["bytes"].astype(np.float32), axis=1)
    return looks


def _row(width: int, id_length: int) -> np.dtype:
    return np.dtype([("object_id", f"S{id_length}"), ("scale", "f4"), ("bytes", "i1", (width,))])
