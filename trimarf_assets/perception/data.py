"""Keeps `instructions` in step with the captions, and reads it back with the pictures and the clouds."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from cachetools import LRUCache, cachedmethod

from trimarf_assets.agents.subject import Row
from trimarf_assets.digest import digest
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.delta import last_made_from
from trimarf_assets.lake.perception_tables import INSTRUCTIONS
from trimarf_assets.lake.store import Lake, among, on_conflict
from trimarf_assets.models.encoders import Points
from trimarf_assets.perception import instructions, scenes
from trimarf_assets.perception.clouds import POINTS, part, points_of

_KEPT_POINTS = 2 * POINTS

_ACCEPTED = """
    WITH accepted AS (
        SELECT object_id, name, caption, long_caption, tags, duplicate_of FROM captions
        WHERE status = 'accepted' AND NOT missing AND object_id IN (SELECT object_id FROM point_clouds)
    )
    SELECT
        accepted.object_id, accepted.name, accepted.caption, accepted.long_caption, accepted.tags,
        coalesce(original.content_hash, objects.content_hash) AS family, objects.content_hash
    FROM accepted
    JOIN objects USING (object_id)
    LEFT JOIN objects AS original ON original.object_id = accepted.duplicate_of
    QUALIFY row_number() OVER (PARTITION BY objects.content_hash ORDER BY objects.position) = 1
    ORDER BY objects.content_hash
"""


@on_conflict
def update_instructions(lake: Lake) -> str:
    """Returns a digest of what the table was made from."""
    settings = lake.settings()
    wanted = settings.perception.instructions
    accepted = query.rows(query.connect(lake), f"{_ACCEPTED} LIMIT {wanted.max_objects}")
    shaping = lake.layout.lineage(settings, "point_clouds")
    made_from = digest([instructions.VERSION, accepted, wanted.model_dump(), shaping])
    snapshot = lake.writable(INSTRUCTIONS)
    if last_made_from(snapshot) != made_from:
        clouds = _clouds(lake, [row["object_id"] for row in accepted])
        objects = [
            instructions.Accepted(
                **{
                    key: row[key]
                    for key in ("object_id", "family", "name", "caption", "long_caption", "tags")
                },
                points=clouds[row["object_id"]],
            )
            for row in accepted
        ]
        rows = pa.Table.from_pylist(list(instructions.examples(objects, wanted)), INSTRUCTIONS.schema)
        lake.overwrite(INSTRUCTIONS, rows, None, snapshot, {"made_from": made_from})
    return made_from


@dataclass(frozen=True)
class Thing:
    points: Points
    embedding: np.ndarray
    """What the gate's encoder makes of its cloud."""
    examples: list[Row]


class Split:
    """The objects and scenes of one side of `instructions`."""

    def __init__(self, lake: Lake, split: str) -> None:
        self._lake = lake
        self._connections: LRUCache[tuple, query.Connection] = LRUCache(8)
        db = query.connect(lake)
        self.rows = query.rows(db, f"FROM instructions WHERE {among('split', [split])} ORDER BY example_id")
        about: dict[str, list[Row]] = defaultdict(list)
        in_scene: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            (in_scene[row["scene"]] if row["scene"] else about[row["object_id"]]).append(row)
        clouds = _clouds(lake, about)
        embeddings = {row["object_id"]: row["embedding"] for row in _stored(lake, "cloud_embeddings", about)}
        if about.keys() - (clouds.keys() & embeddings.keys()):
            raise TrimarfError("Objects have changed since `instructions` was made. Materialise it again.")
        self.things = {
            id_: Thing(clouds[id_], np.array(embeddings[id_], np.float32), rows)
            for id_, rows in about.items()
        }
        self.scenes = list(in_scene.values())
        self._batches: dict[str, str] = dict(
            db.execute(f"SELECT object_id, batch FROM objects WHERE {among('object_id', about)}").fetchall()
        )

    def view(self, object_id: str) -> bytes:
        """The one in which the object is largest, those from the front first."""
        sql = (
            f"SELECT image FROM renders WHERE {among('object_id', [object_id])} AND NOT blank "
            "ORDER BY view LIKE 'front%' DESC, coverage DESC, view LIMIT 1"
        )
        return self._partition(self._batches[object_id]).execute(sql).fetchall()[0][0]

    @cachedmethod(lambda self: self._connections)
    def _partition(self, batch: str) -> query.Connection:
        return query.connect(self._lake, [batch])

    def members(self, scene: Sequence[Row]) -> list[Points]:
        """Each where it stands."""
        return [scenes.placed(self.things[row["object_id"]].points, row["placement"]) for row in scene]


def _clouds(lake: Lake, object_ids: Collection[str]) -> dict[str, Points]:
    rows = _stored(lake, "point_clouds", object_ids)
    return {row["object_id"]: part(points_of(row), slice(_KEPT_POINTS)) for row in rows}


def _stored(lake: Lake, table: str, object_ids: Collection[str]) -> Iterator[Row]:
    db = query.choose(query.connect(lake), object_ids)
    for rows in db.sql(f"FROM {table} SEMI JOIN chosen USING (object_id)").to_arrow_reader(256):
        yield from rows.to_pylist()
