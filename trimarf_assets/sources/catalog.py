"""Comparing a survey of the sources with the catalog, and writing the difference."""

import re
import unicodedata
from collections.abc import Callable

import pyarrow as pa

from trimarf_assets.digest import digest
from trimarf_assets.lake import query, views
from trimarf_assets.lake.schemas import OBJECTS, SOURCES
from trimarf_assets.lake.store import among, literal, live_files, on_conflict
from trimarf_assets.sources.survey import DESCRIPTION, Survey

BATCH_SIZE = 1000
_BATCHES_A_COMMIT = 200


class Difference:
    """In the survey's database, `altered` has the objects that are new or changed, and `gone` the missing."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self._db = survey, survey.db
        described = "hash(" + ", ".join(f'"{column.name}"' for column in DESCRIPTION) + ")"
        self._db.execute(f"""
            CREATE OR REPLACE TEMP TABLE altered AS
            SELECT now.n, now.source, now.content, before.batch, before.position, before.added_at,
                if(now.content = before.content, before.first_batch, NULL) AS first_batch
            FROM (SELECT rowid AS n, source, object_id, hash(content_hash) AS content,
                {described} AS described FROM listed) AS now
            LEFT JOIN (SELECT object_id, hash(content_hash) AS content, {described} AS described, batch,
                position, added_at, first_batch FROM objects) AS before USING (object_id)
            WHERE now.described IS DISTINCT FROM before.described;

            CREATE OR REPLACE TEMP TABLE gone AS
            SELECT object_id, batch FROM objects ANTI JOIN listed USING (object_id)
            WHERE {among("source", survey.complete)} AND NOT missing
        """)
        self.objects = query.count(self._db, "altered") + query.count(self._db, "gone")

    def __bool__(self) -> bool:
        return bool(self.objects or self.survey.changed_sources)

    def commit(self) -> None:
        lake, versions = self.survey.lake, self.survey.versions
        if sources := self.survey.changed_sources:
            rows = pa.Table.from_pylist(
                [vars(source) | {"source": source.name} for source in sources], SOURCES.schema
            )
            lake.overwrite(SOURCES, rows, "true", lake.delta(SOURCES.name, versions[SOURCES.name]))
        self._place()
        snapshot = lake.delta(OBJECTS.name, versions[OBJECTS.name])
        touched = self._db.execute(
            "SELECT batch FROM placed UNION SELECT batch FROM gone ORDER BY 1"
        ).fetchall()
        for start in range(0, len(touched), _BATCHES_A_COMMIT):
            batches = [batch for (batch,) in touched[start : start + _BATCHES_A_COMMIT]]
            chosen = among("batch", batches)
            files = live_files(snapshot, chosen)
            [(low, high)] = self._db.execute(f"SELECT min(n), max(n) FROM placed WHERE {chosen}").fetchall()
            whole_batches = f"""
                WITH updates AS MATERIALIZED (
                    SELECT listed.* EXCLUDE (seen), placed.* EXCLUDE (n)
                    FROM listed JOIN placed ON listed.rowid = placed.n
                    WHERE {chosen} AND listed.rowid BETWEEN {low or 0} AND {high or 0}
                )
                FROM updates
                UNION ALL BY NAME
                SELECT * REPLACE (missing OR object_id IN (SELECT object_id FROM gone) AS missing)
                FROM ({views.scan(OBJECTS, files)}) ANTI JOIN updates USING (object_id)
                ORDER BY batch, position
            """
            lake.overwrite(OBJECTS, self._db.sql(whole_batches).to_arrow_table(), chosen, snapshot)

    def _place(self) -> None:
        """Put each new object for good into its source's last batch, until that is full."""
        names = [name for (name,) in self._db.execute("SELECT DISTINCT source FROM altered").fetchall()]
        slugs = ", ".join(f"({literal(name)}, {literal(_slug(name))})" for name in names or [""])
        self._db.execute(f"""
            CREATE OR REPLACE TEMP TABLE placed AS
            WITH filled AS (
                SELECT source, max((string_split(batch, '-')[-1]::INT - 1) * {BATCH_SIZE} + size) AS taken
                FROM (SELECT source, batch, count(*) AS size FROM objects GROUP BY ALL) GROUP BY source
            ),
            arrivals AS (
                SELECT n, source, content, row_number() OVER (ORDER BY n) AS arrival
                FROM altered WHERE batch IS NULL
            ),
            starts AS (SELECT source, min(arrival) AS start FROM arrivals GROUP BY source),
            all_placed AS MATERIALIZED (
                SELECT
                    n,
                    content,
                    printf('%s-%04d', slug, (coalesce(taken, 0) + arrival - start) // {BATCH_SIZE} + 1)
                        AS batch,
                    (SELECT coalesce(max(position), -1) FROM objects) + arrival AS position,
                    now() AS added_at
                FROM arrivals
                JOIN starts USING (source)
                JOIN (VALUES {slugs}) AS slugs(source, slug) USING (source)
                LEFT JOIN filled USING (source)
                UNION ALL BY NAME
                SELECT * EXCLUDE (source) FROM altered WHERE batch IS NOT NULL
            ),
            firsts AS (
                SELECT content, arg_min(batch, position) AS batch
                FROM (
                    SELECT hash(content_hash) AS content, batch, position - (1 << 30) AS position FROM objects
                    UNION ALL
                    SELECT content, batch, position FROM all_placed
                )
                GROUP BY content HAVING count(*) > 1
            )
            SELECT n, own.batch, coalesce(first_batch, firsts.batch, own.batch) AS first_batch,
                position, added_at
            FROM all_placed AS own LEFT JOIN firsts USING (content)
        """)


def update_catalog(survey: Callable[[], Survey], made: Difference | None = None) -> int:
    """Returns how many objects are new or changed. `made` spares listing the sources a second time."""
    at_hand = [] if made is None else [made]

    @on_conflict
    def commit() -> int:
        difference = at_hand.pop() if at_hand else Difference(survey())
        difference.commit()
        return difference.objects

    return commit()


def _slug(source: str) -> str:
    """A name that is safe as a folder and as a Dagster partition key, and still the source's alone."""
    plain = unicodedata.normalize("NFKD", source).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9_]+", "-", plain.lower()).strip("-")[:40] or "source"
    return slug if slug == source else f"{slug}-{digest(source)[:6]}"
