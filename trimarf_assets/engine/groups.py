"""Gives newcomers their group and split, and lists the `duplicates` that follow from the groups."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from trimarf_assets.digest import digest
from trimarf_assets.engine.lakes import LAYOUT, open_lake
from trimarf_assets.engine.removal import erase_late
from trimarf_assets.lake import query, views
from trimarf_assets.lake.delta import by_partition, last_made_from
from trimarf_assets.lake.schemas import DUPLICATES, GROUPS, TURN
from trimarf_assets.lake.store import Lake, literal, on_conflict
from trimarf_assets.machine import allotted_cores
from trimarf_assets.settings import Settings, Splits

if TYPE_CHECKING:
    from trimarf_assets.agents.grouping import Match, Question

_MEMORY = "2500MB"
_A_COMMIT = 10_000
_A_TASK = 100
"""Newcomers that one process judges at a time. They take about as long as it does to start."""

# One object stands for each group so far, and one for each content that has no group. They are found by
# `TURN`, as DuckDB can't spill the texts that an aggregate holds.
_IN_TURN = f"in_turn AS NOT MATERIALIZED (SELECT *, {TURN} AS turn FROM objects)"
_QUEUE = f"""
    WITH {_IN_TURN},
    shaped AS (SELECT object_id, content_hash, turn FROM in_turn SEMI JOIN shapes USING (object_id)),
    standing AS (
        SELECT group_id, min(turn) AS turn
        FROM groups JOIN shaped USING (object_id, content_hash) GROUP BY group_id
        UNION ALL
        SELECT NULL, min(turn)
        FROM shaped ANTI JOIN groups USING (content_hash) GROUP BY content_hash
    )
    SELECT row_number() OVER (ORDER BY group_id IS NULL, turn) - 1 AS number, object_id, batch,
        coalesce(group_id, left(md5(content_hash), 24)) AS group_id, group_id IS NULL AS is_new, content_hash
    FROM standing JOIN in_turn USING (turn)
"""
_EXACT_COPIES = """
    SELECT objects.object_id, content_hash, group_id, split, similarity
    FROM objects ANTI JOIN groups USING (object_id, content_hash) JOIN groups AS same USING (content_hash)
    QUALIFY row_number() OVER (PARTITION BY objects.object_id) = 1
"""
# A new group takes a split that one of its objects was given, or had before its file was edited.
_PLACED = """
    WITH placed AS MATERIALIZED (
        SELECT objects.object_id, content_hash, position, first.group_id, similarity
        FROM matches JOIN queue USING (number)
        JOIN (SELECT number AS first, group_id FROM queue) AS first USING (first)
        JOIN objects USING (content_hash)
    ),
    claims AS (
        SELECT group_id, split, 0 AS rank, 0 AS position FROM so_far SEMI JOIN placed USING (group_id)
        UNION ALL SELECT group_id, split, 1, position FROM placed JOIN stg_given_splits USING (object_id)
        UNION ALL SELECT placed.group_id, split, 2, position FROM placed JOIN so_far USING (object_id)
    )
    SELECT object_id, content_hash, group_id, coalesce(split, {drawn}) AS split, similarity
    FROM placed
    LEFT JOIN (SELECT group_id, arg_min(split, (rank, position)) AS split FROM claims GROUP BY ALL)
        USING (group_id)
"""
_DUPLICATES = f"""
    WITH {_IN_TURN},
    present AS (
        SELECT object_id, group_id, similarity, turn
        FROM groups JOIN in_turn USING (object_id, content_hash) WHERE NOT missing
    ),
    here AS (SELECT object_id FROM objects WHERE NOT missing),
    firsts AS (SELECT group_id, min(turn) AS turn FROM present GROUP BY group_id HAVING count(*) > 1),
    originals AS (SELECT group_id, object_id AS original_id FROM firsts JOIN in_turn USING (turn))
    SELECT object_id, original_id, similarity FROM present JOIN originals USING (group_id)
    WHERE object_id <> original_id
    -- What an earlier release found stands until the object is grouped: a run may name another source.
    UNION ALL
    SELECT object_id, original_id, similarity FROM duplicates ANTI JOIN groups USING (object_id)
    WHERE object_id IN (FROM here) AND original_id IN (FROM here)
"""


def groups_are_current(lake: Lake) -> bool:
    return last_made_from(lake.delta(DUPLICATES.name)) == _made_from(lake)


@on_conflict
def update_groups(lake: Lake) -> str:
    """Returns a digest of what the two tables were made from."""
    made_from, snapshot = _made_from(lake), lake.delta(DUPLICATES.name)
    if last_made_from(snapshot) != made_from:
        _place_newcomers(lake)
        with _connected(lake) as db:
            rows = db.sql(_DUPLICATES).to_arrow_table()
        lake.overwrite(DUPLICATES, rows, None, snapshot, {"made_from": made_from})
    return made_from


def _made_from(lake: Lake) -> str:
    """The schedule also asks this of a lake that has not been upgraded."""
    versions = [table and table.version() for table in map(lake.delta_if_any, GROUPS.reads)]
    return digest([versions, grouping_recipe(lake.settings())])


def grouping_recipe(settings: Settings) -> str:
    return digest([settings.duplicates.identity(), settings.splits.identity()])


def _connected(lake: Lake) -> closing[query.Connection]:
    return closing(query.frugal(query.connect(lake), _MEMORY))


def _place_newcomers(lake: Lake) -> None:
    from trimarf_assets.agents.grouping import grouped

    recipe = literal(grouping_recipe(settings := lake.settings()))
    lake.delete(GROUPS, f"recipe <> {recipe}")
    snapshot = lake.delta(GROUPS.name)

    def add(db: query.Connection, select: str) -> pa.Table:
        select = f"SELECT *, {recipe} AS recipe FROM ({select}) ANTI JOIN removals USING (object_id)"
        if len(rows := db.sql(select).to_arrow_table()):
            lake.extend(GROUPS, rows, snapshot)
            erase_late(lake, GROUPS, rows["object_id"].to_pylist())
        return rows

    with _connected(lake) as db:
        add(db, _EXACT_COPIES)
    with _connected(lake) as db:
        db.execute(f"CREATE TEMP TABLE queue AS {_QUEUE}")
        known, size = query.count(db, "queue WHERE NOT is_new"), query.count(db, "queue")
        if known == size:
            return
        db.execute("CREATE TEMP TABLE so_far AS SELECT object_id, group_id, split FROM groups")
        judge = _Judge(lake, db, settings.duplicates.similarity)
        matches = enumerate(grouped(_signatures(db, size), known, judge), known)
        while some := [(number, *match) for number, match in islice(matches, _A_COMMIT)]:
            db.register("matches", pa.table(list(zip(*some, strict=True)), ["number", "first", "similarity"]))
            db.register("added", add(db, _PLACED.format(drawn=_drawn(settings.splits))))
            db.execute("INSERT INTO so_far SELECT object_id, group_id, split FROM added")


def _drawn(splits: Splits) -> str:
    """SQL for a split by lot. The lot is cast by the content, so two lakes of the same files agree."""
    lot = "('0x' || left(group_id, 8))::BIGINT / 2 ** 32"
    return f"""
        CASE WHEN {lot} < {splits.test} THEN 'test'
        WHEN {lot} < {splits.test + splits.validation} THEN 'validation' ELSE 'train' END
    """


def _signatures(db: query.Connection, size: int) -> np.ndarray:
    signatures = np.zeros((size, 0), np.float32)
    found = db.sql("SELECT number, signature FROM queue JOIN shapes USING (object_id)")
    for rows in found.to_arrow_reader(100_000):
        some = rows["signature"].flatten().to_numpy().reshape(len(rows), -1)
        signatures = signatures if signatures.size else np.zeros((size, some.shape[1]), np.float32)
        signatures[rows["number"].to_numpy()] = some
    return signatures


class _Judge:
    """Lays newcomers' clouds on their candidates'. Where there are many, it does so on all the cores."""

    def __init__(self, lake: Lake, db: query.Connection, similarity: float) -> None:
        self._lake, self._similarity = lake, similarity
        self._queue = db.sql("SELECT object_id, batch FROM queue ORDER BY number").to_arrow_table()
        self._files = by_partition(lake.files("point_clouds"))

    def __call__(self, questions: Sequence["Question"]) -> list["Match | None"]:
        from joblib import Parallel, delayed

        parts = [questions[start : start + _A_TASK] for start in range(0, len(questions), _A_TASK)]
        tasks = (delayed(_judged)(str(self._lake), self._places(p), p, self._similarity) for p in parts)
        cores = (allotted_cores() or -1) if len(parts) > 2 else 1
        return [match for matches in Parallel(cores)(tasks) for match in matches]

    def _places(self, questions: Sequence["Question"]) -> dict[int, tuple[str, list[str]]]:
        """By number, each object's id and the files that may hold its cloud."""
        ids, batches = self._queue.columns
        numbers = {number for newcomer, candidates in questions for number in (newcomer, *candidates)}
        return {number: (ids[number].as_py(), self._files[batches[number].as_py()]) for number in numbers}


def _judged(
    location: str, places: Mapping[int, tuple[str, list[str]]], questions: Sequence["Question"], least: float
) -> list["Match | None"]:
    from trimarf_assets.agents.shapes import Shape

    @lru_cache(maxsize=32)
    def shape(number: int) -> Shape | None:
        """None where its cloud has gone since it was summed up."""
        object_id, files = places[number]
        clouds = views.scan(LAYOUT.tables["point_clouds"], files)
        found = db.execute(f"SELECT xyz FROM ({clouds}) WHERE object_id = {literal(object_id)}").fetchone()
        return Shape(np.frombuffer(found[0], "<f4").reshape(-1, 3)) if found and found[0] else None

    def matches(newcomer: int, candidates: list[int]) -> Iterator["Match"]:
        for candidate in candidates:
            first, new = shape(candidate), shape(newcomer)
            if first and new and (similarity := first.overlap(new, least)) >= least:
                yield candidate, similarity

    with closing(query.empty_database(open_lake(location))) as db:
        return [next(matches(*question), None) for question in questions]
