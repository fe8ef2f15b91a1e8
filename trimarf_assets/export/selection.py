"""Which captions go into an export, under which ids, and why the other objects stay out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from trimarf_assets.export.exclusion import bar, lies_under
from trimarf_assets.export.same_file import IS_SPOKEN_FOR, merged_captions
from trimarf_assets.lake import query, views
from trimarf_assets.lake.delta import by_partition
from trimarf_assets.lake.faults import blaming
from trimarf_assets.lake.schemas import OBJECTS, TURN
from trimarf_assets.lake.store import Lake, among, literal, quoted
from trimarf_assets.sources.addresses import IS_REMOTE, without_query
from trimarf_assets.sources.data_sets import check_known
from trimarf_assets.sources.export_ids import contested, with_export_ids

MEMORY = "400MB"
"""Beyond this DuckDB spills to disk."""
_PARTITIONS = 20
_SCRATCH_FORMAT = "FORMAT parquet, COMPRESSION lz4, ROW_GROUP_SIZE 16384"

_COLUMNS = (
    *("id", "caption", "name", "short_caption", "long_caption", "colors", "materials", "tags", "score"),
    *("status", "reasons", "decision", "duplicate_of", "missing", "updated_at"),
    *("object_id", "source", "source_id", "title", "uri", "sha256", "license"),
)
"""The others of `captions` and `traits` follow these."""
_OF_THE_CATALOG = ("id", "source_id", "title", "uri", "sha256")

# No column of a user's has a space in its name.
CATALOG = "catalog row"
FILE_KEY = "file key"
"""The main file's digest, or the content's where that is unknown or an earlier object has it."""
_WHY = '"why not"'

# An export is handed on, so it names no folder of this machine. A manifest's file may have its full path
# for a `source_id`.
_WITHOUT_FOLDERS = f"""
    if(NOT {IS_REMOTE} AND source_id = uri, path, {without_query("source_id")}) AS source_id,
    if({IS_REMOTE}, {without_query("uri")}, path) AS uri
"""
_REUSED = """
    WITH firsts AS (SELECT min(position) AS position FROM objects GROUP BY sha256 HAVING count(*) > 1)
    SELECT DISTINCT later.content_hash
    FROM firsts JOIN objects AS first USING (position) JOIN objects AS later ON later.sha256 = first.sha256
    WHERE later.content_hash <> first.content_hash
"""
_FILE_KEY = """
    if(
        regexp_full_match(catalog.sha256, '[0-9a-fA-F]{64}') AND chosen.content_hash NOT IN (FROM reused),
        catalog.sha256, chosen.content_hash
    )
"""


@dataclass(frozen=True)
class Filter:
    everything: bool = False
    """Captions of every status, and those whose file has gone."""
    where: str | None = None
    """A SQL condition on `captions` and `traits`."""
    licenses: Sequence[str] = ()
    exclude: Sequence[str] = ()
    """Sources, folders, or files of ids. Their objects stay out, with all their copies."""
    one_per_group: bool = False
    nsfw: bool = False
    one_per_content: bool = False
    under: Path | None = None
    """Only the objects whose files lie in this folder, and one for each file."""


@dataclass(frozen=True)
class Census:
    """Of the objects that go out."""

    duplicates: int
    ungrouped: int
    unscored: int
    straddling: int
    """Groups that lie in several splits, which only a manifest can cause."""


def is_internal(column: str) -> bool:
    return " " in column or column in ("batch", "content_hash")


class Shipment:
    """The captions are judged once, into a file, and then read back a few partitions at a time.

    So the counts and the rows agree while a run writes to the lake, and nothing of its size is ever sorted.
    """

    def __init__(self, lake: Lake, wanted: Filter, scratch: Path) -> None:
        self._lake = lake
        self._db = db = query.frugal(query.connect(lake), MEMORY, scratch / "selection")
        if wanted.licenses:
            check_known(db, "FROM objects", "license", _lowered(wanted.licenses))
        self.notes = bar(db, wanted.exclude) if wanted.exclude else []
        captions = merged_captions(db) if wanted.under else "captions"
        judged = f"""
            FROM (SELECT *, {_why_left_out(wanted)} AS {_WHY}
                FROM {captions} AS captions LEFT JOIN traits USING (object_id))
            JOIN (SELECT object_id, batch, content_hash, {TURN} AS "in turn" FROM objects) USING (object_id)
        """
        with blaming(wanted.where):
            db.execute(f"COPY ({judged}) TO {literal(str(scratch / 'judged'))} ({_SCRATCH_FORMAT})")
        stored = views.parquet([scratch / "judged"])
        db.execute(f"CREATE TEMP VIEW judged AS {self._without_copies(stored, wanted)}")
        names = db.sql("FROM judged").columns
        self.further = [name for name in names if name not in _COLUMNS and not is_internal(name)]
        """The columns of fields, manifests and traits."""
        self.left_out = Counter(
            dict(db.execute(f"SELECT {_WHY}, count(*) FROM judged GROUP BY 1").fetchall())
        )
        """Objects, by reason."""
        captioned, failed = (
            self.left_out.total(),
            query.count(db, "failures ANTI JOIN judged USING (object_id)"),
        )
        self.size: int = self.left_out.pop(None, 0)
        self.left_out += Counter(failed=failed, pending=query.count(db, "objects") - captioned - failed)
        db.execute(f"CREATE TEMP VIEW going AS FROM judged WHERE {_WHY} IS NULL")
        db.execute(f"CREATE TEMP TABLE shared AS {contested('objects')}")

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """Count as left out, by their ids, objects that could not be written after all."""
        self.left_out.update(reasons.values())
        self._db.register("unwritten", pa.table({"object_id": pa.array(list(reasons), pa.string())}))
        rest = f"FROM judged ANTI JOIN unwritten USING (object_id) WHERE {_WHY} IS NULL"
        self._db.execute(f"CREATE OR REPLACE TEMP VIEW going AS {rest}")

    def counts(self, column: str) -> dict[str | None, int]:
        """The commonest value first."""
        sql = f"SELECT {column}, count(*) FROM going GROUP BY ALL ORDER BY 2 DESC, 1"
        return dict(self._db.execute(sql).fetchall())

    def census(self) -> Census:
        [row] = self._db.execute("""
            SELECT sum(objects - 1), sum(ungrouped), sum(unscored), count(*) FILTER (is_split) FROM (
                SELECT count(*) AS objects, count(*) - count(group_id) AS ungrouped,
                    count(*) - count(is_nsfw) AS unscored, min(split) <> max(split) AS is_split
                FROM going GROUP BY coalesce(group_id, duplicate_of, object_id)
            )
        """).fetchall()
        return Census(*(count or 0 for count in row))

    def rows(
        self, at_once: int, as_stored: bool, with_files: bool, where: str = "true"
    ) -> Iterator[pa.RecordBatch]:
        """With `batch` and `content_hash`. In a partition: in the catalog's order, or that of its files.

        `with_files` adds `CATALOG` and `FILE_KEY`.
        """
        files, going = by_partition(self._lake.files(OBJECTS.name)), f"(FROM going WHERE {where})"
        columns = [
            f"{'catalog' if name in _OF_THE_CATALOG else 'chosen'}.{quoted(name)}"
            for name in (*_COLUMNS, *self.further, "batch", "content_hash")
        ]
        if with_files:
            self._db.execute(f"CREATE TEMP TABLE IF NOT EXISTS reused AS {_REUSED}")
            columns += [f"catalog.whole AS {quoted(CATALOG)}", f"{_FILE_KEY} AS {quoted(FILE_KEY)}"]
        found = self._db.execute(f"SELECT DISTINCT batch FROM {going} ORDER BY 1").fetchall()
        for start in range(0, len(found), _PARTITIONS):
            batches = [batch for (batch,) in found[start : start + _PARTITIONS]]
            stored = views.scan(OBJECTS, [file for batch in batches for file in files[batch]])
            yield from self._db.sql(f"""
                WITH catalog AS (
                    SELECT export_id AS id, object_id, hint AS title, sha256, whole, {_WITHOUT_FOLDERS}
                    FROM ({with_export_ids(f"({stored})", "shared")}) AS whole
                )
                SELECT {", ".join(columns)}
                FROM {going} AS chosen JOIN catalog USING (object_id)
                WHERE batch BETWEEN {literal(batches[0])} AND {literal(batches[-1])}
                ORDER BY batch, {"object_id" if as_stored else '"in turn"'}
            """).to_arrow_reader(at_once)

    def close(self) -> None:
        self._db.close()

    def _without_copies(self, stored: str, wanted: Filter) -> str:
        """Of the copies that passed the filters, the earliest goes out, unless it alone has no colours."""
        if not (wanted.one_per_group or wanted.one_per_content):
            return f"FROM {stored}"
        rank = '"in turn" + if(is_bare, 1::BIGINT << 60, 0)'  # a number, so that DuckDB can spill it
        self._db.execute(f"""
            CREATE TEMP TABLE firsts AS
            SELECT min({rank}) FROM {stored}
            WHERE {_WHY} IS NULL GROUP BY {"group_id" if wanted.one_per_group else "content_hash"}
        """)
        why = f"coalesce({_WHY}, if({rank} IN (FROM firsts), NULL, 'copy'))"
        return f"SELECT * REPLACE ({why} AS {_WHY}) FROM {stored}"


def _why_left_out(wanted: Filter) -> str:
    """Filters come first, so that the statuses are counted among the captions that were asked for."""
    reasons = {}
    if wanted.under:
        reasons["elsewhere"] = f"NOT {lies_under(wanted.under)}"
        reasons["same_file"] = IS_SPOKEN_FOR
    if wanted.licenses:
        reasons["license"] = f"({among('lower(license)', _lowered(wanted.licenses))}) IS NOT true"
    if wanted.where is not None:
        reasons["where"] = f"({wanted.where}\n) IS NOT true"  # it may end in a comment
    if wanted.exclude:
        reasons["excluded"] = "object_id IN (FROM barred)"
    if not wanted.nsfw:
        reasons["nsfw"] = "is_nsfw"
    if wanted.exclude or wanted.one_per_group:
        reasons["ungrouped"] = "group_id IS NULL"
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
