"""Takedowns: an object leaves every table, cache and old version of a lake, and does not come back."""

import shutil
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import dagster as dg
import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.perception_tables import DESCRIPTIONS
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.schemas import DUPLICATES, OBJECTS, REMOVALS, STAGES, TABLES
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.orchestration.deployment import Deployment
from trimarf_assets.orchestration.reporting import PREVIEWED_KEY
from trimarf_assets.sources import cache

UNCOMMITTED_HOURS = 1
"""A file that is in no commit may be about to enter one, until it is this old."""


class Removal:
    """Each name is an `object_id`, a `source_id`, a `uri` or a `sha256`. Nothing is written until `apply`."""

    def __init__(self, lake: Lake, names: Sequence[str]) -> None:
        self._lake = lake
        db = query.connect(lake)
        columns = ("object_id", "source_id", "uri", "sha256")
        self.objects = query.rows(db, f"FROM objects WHERE {' OR '.join(among(c, names) for c in columns)}")
        # One that is already recorded may have been cut short, so it is gone through again.
        self._recorded = {
            row["object_id"] for row in query.rows(db, f"FROM removals WHERE {among('object_id', names)}")
        }
        for name in set(names) - self._recorded:
            matches = [row for row in self.objects if name in (row[column] for column in columns)]
            if not matches:
                raise TrimarfError(f"The lake has no object named {name!r}. Nothing was removed.")
            if len({row["content_hash"] for row in matches}) > 1 and name != matches[0]["sha256"]:
                raise TrimarfError(
                    f"{name!r} names {len(matches)} different objects. Give an object_id or a uri."
                )
        self.ids = sorted({row["object_id"] for row in self.objects} | self._recorded)
        contents = among("content_hash", {row["content_hash"] for row in self.objects if row["content_hash"]})
        self.copies = query.rows(
            db, f"SELECT uri FROM objects WHERE {contents} AND NOT {among('object_id', self.ids)}"
        )

    def apply(self, instance: dg.DagsterInstance, deployment: Deployment) -> None:
        new = [
            {"object_id": id_, "removed_at": datetime.now(UTC)}
            for id_ in self.ids
            if id_ not in self._recorded
        ]
        if new:
            self._lake.append(REMOVALS, pa.Table.from_pylist(new, REMOVALS.schema))
        for object_id in self.ids:
            open_replies(self._lake).forget(object_id)
        cache.evict(self.ids)
        _forget_previews(instance, deployment, self.ids, {row["batch"] for row in self.objects})
        for variant in self._lake.variants().values():
            shutil.rmtree(variant.path / "dagster", ignore_errors=True)
            _erase(variant, self.ids)
        _erase(self._lake, self.ids)


def _erase(lake: Lake, object_ids: Collection[str]) -> None:
    shutil.rmtree(lake.path / "reports", ignore_errors=True)
    shutil.rmtree(lake.path / "derived", ignore_errors=True)
    (lake.place / "progress").delete()
    tables = [t for t in TABLES.values() if "object_id" in t.schema.names and t not in (REMOVALS, OBJECTS)]
    # The catalog goes last, so that the same command still finds the object after an interruption.
    for table in (*(table for table in tables if lake.has(table.name)), OBJECTS):
        where = among("object_id", object_ids)
        lake.delete(table, f"{where} OR {among('original_id', object_ids)}" if table is DUPLICATES else where)
        for hours, uncommitted_too in ((0, False), (UNCOMMITTED_HOURS, True)):
            lake.delta(table.name).vacuum(
                hours, dry_run=False, enforce_retention_duration=False, full=uncommitted_too
            )
    shutil.rmtree(lake.path / "derived", ignore_errors=True)  # a reader may have filled it again meanwhile


def _forget_previews(
    instance: dg.DagsterInstance,
    deployment: Deployment,
    object_ids: Collection[str],
    batches: Collection[str],
) -> None:
    """Dagster's history holds thumbnails and captions. Only whole runs can be deleted from it."""
    runs = set()
    for name in (*STAGES, "captions", DESCRIPTIONS.name):
        key, cursor, shown = deployment.key(name), None, set()
        only = dg.AssetRecordsFilter(
            key, asset_partitions=sorted(batches) or None if name in STAGES else None
        )
        while (page := instance.fetch_materializations(only, limit=200, cursor=cursor)).records:
            cursor = page.cursor
            for record in page.records:
                ids = record.asset_materialization and record.asset_materialization.metadata.get(
                    PREVIEWED_KEY
                )
                if ids and set(str(ids.value).split()) & set(object_ids):
                    runs.add(record.run_id)
                    shown.add(record.partition_key)
        for batch in shown:  # Dagster keeps a second copy of each asset's latest one
            instance.report_runless_asset_event(
                dg.AssetMaterialization(key, "An object was removed.", partition=batch)
            )
    for run_id in runs:
        instance.delete_run(run_id)
