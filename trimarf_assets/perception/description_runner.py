"""Brings one partition of `descriptions` up to date, on the runner of the stages."""

from collections.abc import Collection

import polars as pl

from trimarf_assets.lake import query
from trimarf_assets.lake.mesh_tables import RENDERS
from trimarf_assets.lake.perception_tables import DESCRIPTIONS
from trimarf_assets.lake.recipe import digest, stage_digests
from trimarf_assets.lake.store import among
from trimarf_assets.orchestration.mesh_rows import MeshRows
from trimarf_assets.orchestration.runner import Runner
from trimarf_assets.orchestration.stage import Chunk, Stage
from trimarf_assets.orchestration.tools import Tools
from trimarf_assets.settings import Settings


def undescribed(db: query.Connection, settings: Settings) -> pl.DataFrame:
    """Accepted objects with no paragraph for their present caption and settings, as the runner wants them.

    `pending` leaves these out, as most lakes never ask for them. An object that failed is tried again.
    """
    recipe = digest(
        [
            settings.versions.get(DESCRIPTIONS.name, 1),
            settings.perception.descriptions.model_dump(),
            settings.vlm.identity(),
            settings.model_dump(mode="json", include={"views": True, "scoring": {"verify", "main_color"}}),
            settings.gate.identity(),
            stage_digests(settings)["cloud_embeddings"],
        ]
    )
    return db.sql(f"""
        WITH wanted AS (
            SELECT
                object_id, objects.batch, objects.content_hash, objects.first_batch, true AS ready,
                [embedded.fingerprint] AS inputs,
                md5(to_json([embedded.fingerprint, captions.name, captions.caption, '{recipe}']))
                    AS fingerprint
            FROM captions
            JOIN objects USING (object_id)
            JOIN (FROM cloud_embeddings {query.CURRENT}) AS embedded USING (object_id)
            WHERE captions.status = 'accepted' AND NOT objects.missing
        )
        FROM wanted ANTI JOIN (FROM raw.descriptions WHERE error IS NULL) USING (object_id, fingerprint)
        ORDER BY object_id
    """).pl()


def _describe(chunk: Chunk, tools: Tools) -> pl.DataFrame:
    from trimarf_assets.perception.describing import descriptions

    views = tools.settings.views
    eight = views if views.set == "scene" else views.model_copy(update={"set": "oblique8"})
    renders = MeshRows(RENDERS, chunk["objects"], tools, eight).rows()
    drawn = tools.for_agents(chunk["objects"].join(renders, on="object_id", how="semi"))
    return descriptions({**chunk, "objects": drawn, "renders": renders}, tools.settings, tools)


STAGE = Stage(DESCRIPTIONS, _describe, shows="description", asks_vlm=lambda settings: True)


class DescriptionRunner(Runner):
    def _pending(self, only: Collection[str] | None) -> pl.DataFrame:
        pending = undescribed(self._db, self._settings)
        return pending if only is None else pending.filter(pl.col("object_id").is_in(list(only)))

    def _read(self, ids: list[str]) -> Chunk:
        chosen = among("object_id", ids)
        return {name: self._db.sql(f"FROM {name} WHERE {chosen}").pl() for name in DESCRIPTIONS.reads}
