"""Which captions go into an export, under which ids, and why the other objects stay out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query, views
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake, among, by_partition, literal
from trimarf_assets.sources.addresses import IS_REMOTE, without_query
from trimarf_assets.sources.data_sets import check_known
from trimarf_assets.sources.export_ids import contested, with_export_ids

MEMORY = "400MB"
"""Beyond this DuckDB spills to disk."""
_PARTITIONS = 20
_SCRATCH_FORMAT = "FORMAT parquet, COMPRESSION lz4, ROW_GROUP_SIZE 16384"

COLUMNS = (
    *("id", "caption", "name", "short_caption", "long_caption", "colors", "materials", "tags", "score"),
    *("status", "reasons", "decision", "duplicate_of", "missing", "updated_at"),
    *("object_id", "source", "source_id", "title", "uri", "sha256", "license"),
)
_OF_THE_CATALOG = ("id", "source_id", "title", "uri", "sha256")
_KEYS = ("batch", "content_hash")

# An export is handed on, so it names no folder of this machine. A manifest's file may have its full path
# for a `source_id`.
_WITHOUT_FOLDERS = f"""
    if(NOT {IS_REMOTE} AND source_id = uri, path, {without_query("source_id")}) AS source_id,
    if({IS_REMOTE}, {without_query("uri")}, path) AS uri
"""


@dataclass(frozen=True)
class Filter:
    everything: bool = False
    """Captions of every status, and those whose file has gone."""
    where: str | None = None
    """A SQL condition on `captions`."""
    licenses: Sequence[str] = ()


class Shipment:
    """The captions are judged once, into a file, and then read back a few partitions at a time.

    So the counts and the rows agree while a run writes to the lake, and nothing of its size is ever sorted.
    """

    def __init__(self, lake: Lake, wanted: Filter, scratch: Path) -> None:
        self._lake = lake
        self._db = db = query.frugal(query.connect(lake), MEMORY, scratch / "selection")
        if wanted.licenses:
            check_known(db, "FROM objects", "license", _lowered(wanted.licenses))
        columns = ", ".join(name for name in (*COLUMNS, *_KEYS) if name not in _OF_THE_CATALOG)
        judged = f"FROM stg_captions AS captions SELECT {columns}, {_why_left_out(wanted)} AS why"
        try:
            db.execute(f"COPY ({judged}) TO {literal(str(scratch / 'judged'))} ({_SCRATCH_FORMAT})")
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            if wanted.where is None:
                raise
            raise TrimarfError(f"--where: {str(error).partition('LINE ')[0]}") from None
        db.execute(f"CREATE TEMP VIEW judged AS FROM {views.parquet([scratch / 'judged'])}")
        self.left_out = Counter(dict(db.execute("SELECT why, count(*) FROM judged GROUP BY ALL").fetchall()))
        """Objects, by reason."""
        captioned, failed = (
            self.left_out.total(),
            query.count(db, "failures ANTI JOIN judged USING (object_id)"),
        )
        self.size: int = self.left_out.pop(None, 0)
        self.left_out += Counter(failed=failed, pending=query.count(db, "objects") - captioned - failed)

    def licenses(self) -> list[tuple[str | None, int]]:
        sql = "SELECT license, count(*) FROM judged WHERE why IS NULL GROUP BY ALL ORDER BY 2 DESC, 1"
        return self._db.execute(sql).fetchall()

    def rows(self, at_once: int, as_stored: bool) -> Iterator[pa.RecordBatch]:
        """With `batch` and `content_hash`. In a partition: in the catalog's order, or that of its files."""
        self._db.execute(f"CREATE TEMP TABLE shared AS {contested('objects')}")
        files = by_partition(self._lake.files(OBJECTS.name))
        found = self._db.execute("SELECT DISTINCT batch FROM judged WHERE why IS NULL ORDER BY 1").fetchall()
        for start in range(0, len(found), _PARTITIONS):
            batches = [batch for (batch,) in found[start : start + _PARTITIONS]]
            stored = views.scan(OBJECTS, [file for batch in batches for file in files[batch]])
            yield from self._db.sql(f"""
                WITH catalog AS (
                    SELECT export_id AS id, object_id, hint AS title, sha256, position, {_WITHOUT_FOLDERS}
                    FROM ({with_export_ids(f"({stored})", "shared")})
                ),
                named AS (
                    FROM judged JOIN catalog USING (object_id)
                    WHERE why IS NULL AND batch BETWEEN {literal(batches[0])} AND {literal(batches[-1])}
                )
                SELECT {", ".join((*COLUMNS, *_KEYS))}
                FROM named ORDER BY batch, {"object_id" if as_stored else "position"}
            """).to_arrow_reader(at_once)

    def close(self) -> None:
        self._db.close()


def _why_left_out(wanted: Filter) -> str:
    """Filters come first, so that the statuses are counted among the captions that were asked for."""
    reasons = {}
    if wanted.licenses:
        reasons["license"] = f"({among('lower(license)', _lowered(wanted.licenses))}) IS NOT true"
    if wanted.where is not None:
        reasons["where"] = f"({wanted.where}\n) IS NOT true"  # it may end in a comment
    if not wanted.everything:
        reasons |= {
            "rejected": "decision = 'reject'",
            "filtered": "status = 'filtered'",
            "review": "status <> 'accepted'",
            "missing": "missing",
        }
    cases = " ".join(f"WHEN {condition} THEN '{reason}'" for reason, condition in reasons.items())
    return f"CASE {cases} END" if cases else "NULL::VARCHAR"


def _lowered(names: Sequence[str]) -> list[str]:
    return [name.strip().lower() for name in names]
