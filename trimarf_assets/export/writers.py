"""Each kind of file that an export holds, written from a stream of chunks of rows."""

import csv
import io
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from trimarf_assets.text import for_spreadsheet

Chunks = Iterable[pa.RecordBatch]

GROUP_BYTES = 32 * 2**20
"""Of a Parquet row group, which writers and readers both hold whole."""
_MARK = b"trimarf-export"
_ATTRIBUTION = ("id", "title", "uri", "license", "source")
_PICTURES = pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()}))


@contextmanager
def _csv(path: Path, columns: Sequence[str], has_header: bool) -> Iterator[Callable[[pa.RecordBatch], None]]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([columns] if has_header else [])

        def write(rows: pa.RecordBatch) -> None:
            writer.writerows(zip(*(map(as_cell, rows[name].to_pylist()) for name in columns), strict=True))

        yield write


def as_cell(text: str | None) -> str:
    """On one line, as many readers split these files by line."""
    return for_spreadsheet(" ".join((text or "").splitlines()))


def attributed(chunks: Chunks, path: Path) -> Chunks:
    """Passes the rows on, and lists where each object came from and under which licence."""
    with _csv(path, _ATTRIBUTION, has_header=True) as write:
        for rows in chunks:
            write(rows)
            yield rows


def is_attribution(path: Path) -> bool:
    return _start(path).startswith(f"{','.join(_ATTRIBUTION)}\n".encode())


def write_cap3d(chunks: Chunks, path: Path) -> None:
    with _csv(path, ("id", "caption"), has_header=False) as write:
        for rows in chunks:
            write(rows)


def write_jsonl(chunks: Chunks, path: Path) -> None:
    with path.open("wb") as file:
        for rows in chunks:
            frame = _for_json(rows)
            if "images" in frame.columns:
                frame = frame.with_columns(pl.col("images").list.eval(pl.element().bin.encode("base64")))
            frame.write_ndjson(file)


def is_jsonl(path: Path) -> bool:
    start = _start(path)
    return start.startswith(b'{"id":') and b',"duplicate_of":' in start and b',"object_id":' in start


def _for_json(rows: pa.RecordBatch) -> pl.DataFrame:
    return pl.DataFrame(rows).with_columns(pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f%:z"))


def write_parquet(chunks: Chunks, path: Path) -> None:
    first = next(chunks := iter(chunks))
    schema = first.schema.with_metadata({**(first.schema.metadata or {}), _MARK: b"1"})
    # Statistics of pictures would fill the footer, which is held until the end.
    options = {
        "write_statistics": ["id", "status", "license"],
        "use_dictionary": False,
        "compression": "zstd",
    }
    with parquet.ParquetWriter(path, schema, **options) as writer:
        for group in split(chain([first], chunks), GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def is_parquet(path: Path) -> bool:
    try:
        return _MARK in (parquet.read_schema(path).metadata or {})
    except pa.ArrowInvalid:
        return False


def with_pictures(rows: pa.RecordBatch) -> pa.RecordBatch:
    """`images` as the `datasets` library stores pictures, so that it decodes them."""
    if "images" not in rows.schema.names:
        return rows
    pictures = [own and [{"bytes": image} for image in own] for own in rows["images"].to_pylist()]
    rows = rows.set_column(rows.schema.get_field_index("images"), "images", pa.array(pictures, _PICTURES))
    about = {"info": {"features": {"images": [{"_type": "Image"}]}}}
    return rows.replace_schema_metadata({"huggingface": json.dumps(about)})


def write_tar(chunks: Chunks, path: Path) -> None:
    with path.open("wb") as file:
        # Not TarFile, which keeps every member's header in memory.
        for name, data in chain.from_iterable(map(_members, chunks)):
            header = tarfile.TarInfo(name)
            header.size = len(data)
            file.writelines((header.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)))
        file.write(bytes(tarfile.RECORDSIZE))


def is_tar(path: Path) -> bool:
    return _start(path)[tarfile.BLOCKSIZE :].startswith(b'{"id":') and b',"duplicate_of":' in _start(path)


def _members(rows: pa.RecordBatch) -> Iterator[tuple[str, bytes]]:
    """WebDataset ends a sample's key at the first dot, so the key is `object_id`, which has none."""
    apart = [name for name in ("images", "cloud") if name in rows.schema.names]
    records = _for_json(rows.drop_columns(apart)).select(pl.struct(pl.all()).struct.json_encode()).to_series()
    texts = zip(rows["object_id"].to_pylist(), records, rows["caption"].to_pylist(), strict=True)
    for number, (key, record, caption) in enumerate(texts):
        yield f"{key}.json", record.encode()
        yield f"{key}.txt", caption.encode()
        if "images" in apart and (images := rows["images"][number].as_py()):
            names = (f"{key}.{view}.jpg" for view in rows["views"][number].as_py())
            yield from zip(names, images, strict=True)
        if "cloud" in apart and (points := rows["cloud"][number].values) is not None:
            np.save(saved := io.BytesIO(), points.flatten().to_numpy().reshape(len(points), -1))
            yield f"{key}.cloud.npy", saved.getvalue()


def split(chunks: Chunks, most_bytes: int, most_rows: float = float("inf")) -> Iterator[Chunks]:
    """Runs of chunks, each ending with the one that reaches a limit. Use one up before taking the next."""
    number = size = count = 0

    def run_of(rows: pa.RecordBatch) -> int:
        nonlocal number, size, count
        if size >= most_bytes or count >= most_rows:
            number, size, count = number + 1, 0, 0
        size, count = size + rows.nbytes, count + len(rows)
        return number

    return (run for _, run in groupby(chunks, run_of))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)
