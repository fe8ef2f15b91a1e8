"""One Delta table: its files and commits, and the form in which rows go into it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from deltalake import DeltaTable, QueryBuilder, WriterProperties
from deltalake.exceptions import CommitFailedError

from trimarf_assets.lake.place import Place
from trimarf_assets.lake.table import BYTES, Table

if TYPE_CHECKING:  # a query does not need it, and it is slow to load
    import pyarrow as pa


def read_small(snapshot: DeltaTable) -> list[dict]:
    """All the rows of a small, unpartitioned table."""
    found = QueryBuilder().register("small", snapshot).execute("SELECT * FROM small")
    return [row for rows in found for row in rows.to_struct_array().to_pylist()]


def live_files(snapshot: DeltaTable, where: str | None = None) -> list[str]:
    """Delta gives local paths as they are, but S3 keys percent-encoded."""
    uris = snapshot.file_uris(file_pruning_predicate=where)
    return [unquote(uri) if uri.startswith("s3://") else uri for uri in uris]


def partition_of(file: str) -> str:
    return file.replace("\\", "/").rsplit("/", 2)[1].removeprefix("batch=")


def by_partition(files: Iterable[str]) -> dict[str, list[str]]:
    """A partition that has none gives an empty list."""
    grouped = defaultdict(list)
    for file in files:
        grouped[partition_of(file)].append(file)
    return grouped


def last_made_from(snapshot: DeltaTable) -> str | None:
    """The digest of its inputs that the table's last commit noted."""
    return next(iter(snapshot.history(1))).get("made_from")


def row_groups(table: Table) -> WriterProperties:
    """Small row groups let a reader fetch one object's pictures without its neighbours'."""
    has_blobs = any(column.type == BYTES for column in table.columns)
    return WriterProperties(compression="SNAPPY", max_row_group_size=60 if has_blobs else 16_384)


def missing_columns(table: Table, snapshot: DeltaTable) -> set[str]:
    return {column.name for column in table.columns} - {field.name for field in snapshot.schema().fields}


def fitted(rows: "pa.Table", table: Table, snapshot: DeltaTable) -> "pa.Table":
    """In the stored order of columns, with nulls in those that are retired or not given."""
    import pyarrow as pa

    if missing_columns(table, snapshot):
        raise CommitFailedError(f"{table.name} was read before it was upgraded.")
    stored = pa.schema(snapshot.schema().to_arrow())
    fields = [table.schema.field(f.name) if f.name in table.schema.names else f for f in stored]
    given = set(rows.column_names) & set(table.schema.names)
    columns = [rows[f.name].cast(f.type) if f.name in given else pa.nulls(len(rows), f.type) for f in fields]
    return pa.table(columns, schema=pa.schema(fields))


def last_commit(table: Place) -> Hashable:
    """None on S3. It differs too where the table was made anew, with as many commits."""
    log = table / "_delta_log"
    commits = [] if table.is_remote else [name for name in log.names() if name.endswith(".json")]
    if not commits:
        return None
    about = Path(log.uri, commits[-1]).stat()
    return commits[-1], about.st_ino, about.st_mtime_ns, about.st_size
