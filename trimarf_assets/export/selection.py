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
from trimarf_assets.sources.data_sets import check_known
from trimarf_assets.sources.objaverse import SKETCHFAB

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

_IS_LOCAL = "NOT regexp_matches(uri, '^(https?|s3)://')"
# A manifest's file may have its full path for a `source_id`.
_WITHOUT_FOLDERS = (
    f"if({_IS_LOCAL} AND source_id = uri, path, source_id) AS source_id, if({_IS_LOCAL}, path, uri) AS uri"
)
# Cap3D knows an object of Objaverse-XL by its Sketchfab uid, or else by its digest.
_KNOWN_AS = f"""
    CASE
        WHEN {_IS_LOCAL} AND source_id = uri THEN path
        WHEN NOT starts_with(source_id, 'https://') THEN source_id
        WHEN regexp_full_match(source_id, {literal(SKETCHFAB.pattern)}) THEN string_split(source_id, '/')[-1]
        ELSE coalesce(sha256, source_id)
    END
"""


@dataclass(frozen=True)
class Filter:
    everything: bool = False
    """Captions of every status, and those whose file has gone."""
    where: str | None = None
    """A SQL condition on `captions`."""
    licenses: Sequence[str] = ()


def frugal(db: query.Connection, scratch: Path) -> query.Connection:
    """One thread, as each holds a row group of its own, and the writers could keep up with no more."""
    db.execute(f"""
        SET memory_limit = '{MEMORY}'; SET temp_directory = {literal(str(scratch))};
        SET threads = 1;
        SET parquet_metadata_cache = false; SET enable_external_file_cache = false
    """)
    return db


class Shipment:
    """The captions are judged once, into a file, and then read back a few partitions at a time.

    So the counts and the rows agree while a run writes to the lake, and nothing of its size is ever sorted.
    """

    def __init__(self, lake: Lake, wanted: Filter, scratch: Path) -> None:
        self._lake = lake
        self._db = db = frugal(query.connect(lake), scratch / "selection")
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

    def rows(self, at_once: int, as_stored: bool, is_public: bool) -> Iterator[pa.RecordBatch]:
        """With `batch` and `content_hash`. In a partition: in the catalog's order, or that of its files.

        What `is_public` names no folder of this machine.
        """
        # The earliest object keeps a shared id, so that no id changes as the lake grows or a filter does.
        self._db.execute(f"""
            CREATE TEMP TABLE shared AS
            SELECT hash({_KNOWN_AS}) AS known_as, min(position) AS earliest
            FROM objects GROUP BY ALL HAVING count(*) > 1
        """)
        files = by_partition(self._lake.files(OBJECTS.name))
        found = self._db.execute("SELECT DISTINCT batch FROM judged WHERE why IS NULL ORDER BY 1").fetchall()
        for start in range(0, len(found), _PARTITIONS):
            batches = [batch for (batch,) in found[start : start + _PARTITIONS]]
            yield from self._db.sql(f"""
                WITH catalog AS (
                    SELECT {_KNOWN_AS} AS plain, object_id, hint AS title, sha256, position,
                        {_WITHOUT_FOLDERS if is_public else "source_id, uri"}
                    FROM ({views.scan(OBJECTS, [file for batch in batches for file in files[batch]])})
                ),
                named AS (
                    SELECT *, if(position > earliest, plain || '-' || left(object_id, 8), plain) AS id
                    FROM judged JOIN catalog USING (object_id) LEFT JOIN shared ON known_as = hash(plain)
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
