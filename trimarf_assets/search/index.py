"""What a search reads of each object: a small vector of its views, what it is, and its caption's words."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trimarf_assets.agents.glossary import shipped_glossary
from trimarf_assets.digest import digest
from trimarf_assets.lake import query
from trimarf_assets.lake.query import CURRENT_VIEWS, Connection
from trimarf_assets.search.keywords import Entry, entry

_PARTITIONS_AT_ONCE = 5
_ROWS_AT_ONCE = 256
"""Few enough that their floats stay in the processor's cache."""
_TEXTS = """
    SELECT object_id, hint, name, caption, gist, long_caption, tags
    FROM objects LEFT JOIN raw.gated_captions USING (object_id, content_hash)
"""
_REWRITTEN = """
    SELECT object_id, hint, name, caption FROM stg_standing JOIN objects USING (object_id, content_hash)
    WHERE decision IN ('edit', 'pick')
"""


class Index:
    """Each array has a place for every object whose views are embedded, so none is missed."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        method = f"{CURRENT_VIEWS} {_TEXTS} '{digest(shipped_glossary().things)}'"
        files = db.derived("looks", method, partial(_write, db), stage="view_embeddings")
        blocks = (pa.ipc.open_stream(pa.memory_map(str(file))) for file in files if file.stat().st_size)
        self._parts: list[pa.RecordBatch] = [part for block in blocks for part in block]
        self.ids = pa.chunked_array([part["object_id"] for part in self._parts], pa.string())

    def __len__(self) -> int:
        return len(self.ids)

    def cosines(self, vectors: np.ndarray) -> np.ndarray:
        """(n, width) to (n, objects), or one vector to (objects,)."""

        def pieces() -> Iterator[np.ndarray]:
            for part in self._parts:
                looks = _looks_in(part)
                for start in range(0, len(part), _ROWS_AT_ONCE):
                    rows = looks[start : start + _ROWS_AT_ONCE].astype(np.float32)
                    # BLAS is quicker at two vectors than at a matrix of two.
                    yield (rows @ vectors[..., None])[..., 0]

        return np.minimum(np.concatenate(list(pieces()), axis=-1) * self._column("scale"), 1)

    def look_of(self, object_id: str) -> np.ndarray | None:
        """The vector that stands for one of the lake's objects."""
        for part in self._parts:
            if (row := part["object_id"].index(object_id).as_py()) >= 0:
                return _looks_in(part)[row] * np.float32(part["scale"][row].as_py())
        return None

    def things(self) -> np.ndarray:
        """As in `Entry`."""
        things = self._column("thing")
        things[list(self._rewritten)] = [own.thing for own in self._rewritten.values()]
        return things

    def saying(self, word: int) -> np.ndarray:
        """Which objects have one of `keywords`."""
        says, start = np.zeros(len(self), bool), 0
        for part in self._parts:
            places = np.flatnonzero(part["words"].values.to_numpy() == word)
            says[start + np.searchsorted(part["words"].offsets.to_numpy(), places, "right") - 1] = True
            start += len(part)
        says[list(self._rewritten)] = [word in own.words for own in self._rewritten.values()]
        return says

    def rows_of(self, object_ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return np.flatnonzero(pc.is_in(self.ids, object_ids).to_numpy())

    @cached_property
    def _rewritten(self) -> dict[int, Entry]:
        """By row: people's captions. They are not in the files, which each decision would then outdate."""
        said = {row["object_id"]: row for row in query.rows(self._db, _REWRITTEN)}
        rows = self.rows_of(pa.array(said, pa.string())) if said else np.empty(0, int)
        ids = self.ids.take(rows).to_pylist()
        return {row: entry(said[id_]) for row, id_ in zip(rows.tolist(), ids, strict=True)}

    def _column(self, name: str) -> np.ndarray:
        return np.concatenate([part[name].to_numpy() for part in self._parts])


def _looks_in(part: pa.RecordBatch) -> np.ndarray:
    return part["look"].values.to_numpy().reshape(len(part), -1)


def _write(db: Connection, batches: list[str], path: Path) -> None:
    groups = (batches[n : n + _PARTITIONS_AT_ONCE] for n in range(0, len(batches), _PARTITIONS_AT_ONCE))
    parts = [part for group in groups for part in _parts(db, group)]
    path.touch()
    if parts:
        with pa.ipc.new_stream(str(path), parts[0].schema) as file:
            file.write_batch(pa.concat_batches(parts))


def _parts(whole: Connection, batches: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """A look is the object's mean view, in a byte a number. That moves a cosine by about 0.001."""
    db = whole.within(batches)
    rows = db.sql(f"{CURRENT_VIEWS} ORDER BY object_id").to_arrow_table()
    texts = {row["object_id"]: row for row in query.rows(db, _TEXTS)}
    db.close()
    if not len(rows):
        return
    ids, starts = np.unique(rows["object_id"].to_pylist(), return_index=True)
    views = rows["embedding"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    sums = np.add.reduceat(views, starts)
    looks = np.round(sums * (127 / np.abs(sums).max(axis=1, keepdims=True)))
    entries = [entry(texts[id_]) for id_ in ids]
    yield pa.record_batch(
        {
            "object_id": pa.array(ids.tolist(), pa.string()),
            "look": pa.FixedSizeListArray.from_arrays(looks.astype(np.int8).ravel(), looks.shape[1]),
            "scale": 1 / np.linalg.norm(looks, axis=1),
            "thing": pa.array([own.thing for own in entries], pa.int16()),
            "words": pa.array([own.words for own in entries], pa.list_(pa.uint32())),
        }
    )
