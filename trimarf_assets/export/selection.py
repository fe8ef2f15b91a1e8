"""Which captions go into an export, under which ids, and why the other objects stay out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, among, literal
from trimarf_assets.sources.data_sets import check_known
from trimarf_assets.sources.objaverse import SKETCHFAB

MEMORY = "400MB"
"""Beyond this DuckDB spills to disk."""
_THREADS = 2
"""Each thread needs room of its own, so more would not fit."""

COLUMNS = (
    *("id", "caption", "name", "short_caption", "colors", "materials", "tags", "score"),
    *("status", "reasons", "decision", "duplicate_of", "missing", "updated_at"),
    *("object_id", "source", "source_id", "title", "uri", "sha256", "license"),
)

# Cap3D knows an object of Objaverse-XL by its Sketchfab uid, or else by its digest.
_KNOWN_AS = f"""
    CASE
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
    db.execute(f"""
        SET memory_limit = '{MEMORY}'; SET temp_directory = {literal(str(scratch))};
        SET threads = least({_THREADS}, current_setting('threads'));
        SET parquet_metadata_cache = false; SET enable_external_file_cache = false
    """)
    return db


class Selection:
    """The lake is read once, so the counts and the rows agree even while a run writes to it."""

    def __init__(self, lake: Lake, wanted: Filter, scratch: Path) -> None:
        self._db = db = frugal(query.connect(lake), scratch / "selection")
        if wanted.licenses:
            check_known(db, "FROM objects", "license", _lowered(wanted.licenses))
        try:
            db.execute(f"CREATE TEMP TABLE judged AS SELECT *, {_why_left_out(wanted)} AS why FROM captions")
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            if wanted.where is None:
                raise
            raise TrimarfError(f"--where: {str(error).partition('LINE ')[0]}") from None
        self.left_out = Counter(dict(db.execute("SELECT why, count(*) FROM judged GROUP BY ALL").fetchall()))
        """Objects, by reason."""
        captioned, failed = self.left_out.total(), query.count(db, "failures")
        self.size: int = self.left_out.pop(None, 0)
        self.left_out += Counter(failed=failed, pending=query.count(db, "objects") - captioned - failed)

    def licenses(self) -> list[tuple[str | None, int]]:
        sql = "SELECT license, count(*) FROM judged WHERE why IS NULL GROUP BY ALL ORDER BY 2 DESC, 1"
        return self._db.execute(sql).fetchall()

    def rows(self, at_once: int, as_stored: bool) -> Iterator[pa.RecordBatch]:
        """With `batch` and `content_hash`. In the catalog's order, or as the stages' files hold them."""
        # The earliest object keeps a shared id, so that no id changes as the lake grows or a filter does.
        sql = f"""
            WITH shared AS (
                SELECT {_KNOWN_AS} AS known_as, min(position) AS earliest
                FROM objects GROUP BY ALL HAVING count(*) > 1
            ),
            catalog AS (
                SELECT object_id, hint AS title, sha256, batch, content_hash, position,
                    {_KNOWN_AS} AS known_as
                FROM objects
            ),
            named AS (
                SELECT *, if(position > earliest, known_as || '-' || left(object_id, 8), known_as) AS id
                FROM judged JOIN catalog USING (object_id) LEFT JOIN shared USING (known_as)
                WHERE why IS NULL
            )
            SELECT {", ".join(COLUMNS)}, batch, content_hash
            FROM named ORDER BY {"batch, object_id" if as_stored else "position"}
        """
        yield from self._db.sql(sql).to_arrow_reader(at_once)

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
