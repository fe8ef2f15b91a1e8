"""Comparing a survey of the sources with the catalog, and writing the difference."""

import re
import unicodedata
from collections.abc import Callable, Iterator

import pyarrow as pa
from deltalake import DeltaTable

from trimarf_assets.digest import digest
from trimarf_assets.lake import query, views
from trimarf_assets.lake.delta import live_files
from trimarf_assets.lake.schemas import OBJECTS, SOURCES
from trimarf_assets.lake.store import Lake, among, literal, on_conflict
from trimarf_assets.sources.census import DESCRIPTION
from trimarf_assets.sources.export_ids import NAMING, contested, with_export_ids
from trimarf_assets.sources.origins import record
from trimarf_assets.sources.survey import Survey

BATCH_SIZE = 1000
_BATCHES_A_COMMIT = 200


class Difference:
    """In the survey's database, `altered` has the objects that are new, changed, moved or gone."""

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
            WHERE now.described IS DISTINCT FROM before.described
        """)
        self.objects = query.count(self._db, "altered")

    @property
    def has_arrivals(self) -> bool:
        return query.count(self._db, "altered WHERE batch IS NULL") > 0

    def __bool__(self) -> bool:
        survey = self.survey
        return bool(self.objects or survey.changed_sources or survey.refusals.learnt or survey.confirmed)

    def commit(self) -> None:
        lake, versions = self.survey.lake, self.survey.versions
        if sources := self.survey.changed_sources:
            rows = pa.Table.from_pylist(
                [vars(source) | {"source": source.name} for source in sources], SOURCES.schema
            )
            lake.overwrite(SOURCES, rows, "true", lake.delta(SOURCES.name, versions[SOURCES.name]))
        self.survey.refusals.commit(lake)
        record(lake, self.survey.confirmed)
        self._place()
        snapshot = lake.delta(OBJECTS.name, versions[OBJECTS.name])
        _give_export_ids(lake, self._db, snapshot)
        arrivals = (
            "SELECT *, NULL AS export_id FROM listed JOIN placed ON listed.rowid = placed.n WHERE is_new"
        )
        everything = f"(SELECT {NAMING} FROM objects UNION ALL SELECT {NAMING} FROM ({arrivals}))"
        self._db.execute(f"CREATE OR REPLACE TEMP TABLE shared AS {contested(everything)}")
        for chosen in _in_commits(self._db, "placed"):
            [(low, high)] = self._db.execute(f"SELECT min(n), max(n) FROM placed WHERE {chosen}").fetchall()
            whole_batches = f"""
                WITH stored AS MATERIALIZED ({views.scan(OBJECTS, live_files(snapshot, chosen))}),
                updates AS MATERIALIZED (
                    SELECT listed.* EXCLUDE (seen), placed.* EXCLUDE (n, is_new), stored.export_id
                    FROM listed JOIN placed ON listed.rowid = placed.n LEFT JOIN stored USING (object_id)
                    WHERE placed.{chosen} AND listed.rowid BETWEEN {low} AND {high}
                )
                {with_export_ids("updates", "shared")}
                UNION ALL BY NAME
                FROM stored ANTI JOIN updates USING (object_id)
                ORDER BY batch, position
            """
            lake.overwrite(OBJECTS, self._db.sql(whole_batches).to_arrow_table(), chosen, snapshot)

    def _place(self) -> None:
        """Put each new object for good into its source's last batch, until that is full."""
        names = [name for (name,) in self._db.execute("SELECT DISTINCT source FROM altered").fetchall()]
        slugs = ", ".join(f"({literal(name)}, {literal(_slug(name))})" for name in names or [""])
        self._db.execute(f"""
            CREATE OR REPLACE TEMP TABLE placed AS
            -- By the batch's name, as an object that has moved to another source stays in its batch.
            WITH filled AS (
                SELECT regexp_replace(batch, '-\\d+$', '') AS slug,
                    max((string_split(batch, '-')[-1]::INT - 1) * {BATCH_SIZE} + size) AS taken
                FROM (SELECT batch, count(*) AS size FROM objects GROUP BY ALL) GROUP BY slug
            ),
            arrivals AS (
                SELECT n, source, content, row_number() OVER (ORDER BY source, n) AS arrival,
                    row_number() OVER (ORDER BY n) AS turn
                FROM altered WHERE batch IS NULL
            ),
            starts AS (SELECT source, min(arrival) AS start FROM arrivals GROUP BY source),
            all_placed AS MATERIALIZED (
                SELECT
                    n,
                    content,
                    printf('%s-%04d', slug, (coalesce(taken, 0) + arrival - start) // {BATCH_SIZE} + 1)
                        AS batch,
                    (SELECT coalesce(max(position), -1) FROM objects) + turn AS position,
                    now() AS added_at,
                    true AS is_new
                FROM arrivals
                JOIN starts USING (source)
                JOIN (VALUES {slugs}) AS slugs(source, slug) USING (source)
                LEFT JOIN filled USING (slug)
                UNION ALL BY NAME
                SELECT * EXCLUDE (source), false AS is_new FROM altered WHERE batch IS NOT NULL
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
                position, added_at, is_new
            FROM all_placed AS own LEFT JOIN firsts USING (content)
        """)


def update_catalog(survey: Callable[[], Survey], made: Difference | None = None) -> Difference:
    """Returns what was written. `made` spares listing the sources a second time."""
    at_hand = [] if made is None else [made]

    @on_conflict
    def commit() -> Difference:
        difference = at_hand.pop() if at_hand else Difference(survey())
        difference.commit()
        return difference

    return commit()


@on_conflict
def fix_export_ids(lake: Lake) -> None:
    """Before objects are erased, which could hand an id on to a namesake that has none stored."""
    snapshot = lake.delta(OBJECTS.name)
    _give_export_ids(lake, query.connect(lake), snapshot)


def _give_export_ids(lake: Lake, db: query.Connection, snapshot: DeltaTable) -> None:
    """Store the ids that exports work out for the objects that have none, before the catalog changes."""
    for chosen in _in_commits(db, "objects WHERE export_id IS NULL"):
        db.execute(f"CREATE TEMP TABLE IF NOT EXISTS shared_before AS {contested('objects')}")
        stored = f"({views.scan(OBJECTS, live_files(snapshot, chosen))})"
        rows = db.sql(f"{with_export_ids(stored, 'shared_before')} ORDER BY batch, position")
        lake.overwrite(OBJECTS, rows.to_arrow_table(), chosen, snapshot)


def _in_commits(db: query.Connection, relation: str) -> Iterator[str]:
    """Conditions on `batch` that together cover the relation's."""
    batches = [
        batch for (batch,) in db.execute(f"SELECT DISTINCT batch FROM {relation} ORDER BY 1").fetchall()
    ]
    for start in range(0, len(batches), _BATCHES_A_COMMIT):
        yield among("batch", batches[start : start + _BATCHES_A_COMMIT])


def _slug(source: str) -> str:
    """A name that is safe as a folder and as a Dagster partition key, and still the source's alone."""
    plain = unicodedata.normalize("NFKD", source).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9_]+", "-", plain.lower()).strip("-")[:40] or "source"
    return slug if slug == source else f"{slug}-{digest(source)[:6]}"
