from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pytest

from tests.lakes import trimarf
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.lake import query
from trimarf_assets.lake.review_tables import CORRECTIONS
from trimarf_assets.lake.schemas import GROUPS, OBJECTS, REVIEW_DECISIONS


class Shelf:
    """A lake of `ball`, `boîte rouge`, `can` and `broken`, edited in place of running it again."""

    def __init__(self, path):
        self.path, self._lake = path, open_lake(path)
        self._objects = query.connect(self._lake).sql("FROM objects").pl()
        self.ids = dict(self._objects.select("source_id", "object_id").iter_rows())

    def describe(self, name, **columns):
        is_it = pl.col("object_id") == self.ids[name]
        columns |= {"export_id": None} if "source_id" in columns else {}  # as if it had entered so
        changes = {key: pl.when(is_it).then(pl.lit(value)).otherwise(key) for key, value in columns.items()}
        self._objects = self._objects.with_columns(**changes)
        self._lake.overwrite(OBJECTS, self._objects.to_arrow(), None, self._lake.delta(OBJECTS.name))

    def decide(self, name, decision, caption=None):
        row = self._objects.filter(object_id=self.ids[name]).row(0, named=True)
        row |= {
            "decision_id": name,
            "decision": decision,
            "caption": caption,
            "decided_at": datetime.now(UTC),
        }
        self._lake.append(REVIEW_DECISIONS, pa.Table.from_pylist([row], REVIEW_DECISIONS.schema))

    def correct(self, name, what="trait", **traits):
        row = self._objects.filter(object_id=self.ids[name]).row(0, named=True)
        row |= {"kind": what, "corrected_at": datetime.now(UTC)}
        rows = [row | {"correction_id": name + key, "name": key, "value": v} for key, v in traits.items()]
        self._lake.append(CORRECTIONS, pa.Table.from_pylist(rows, CORRECTIONS.schema))

    def group(self, **places):
        """Each name's group and split. The others have none."""
        rows = [
            self._objects.filter(object_id=self.ids[name]).row(0, named=True)
            | {"group_id": id_, "split": split}
            for name, (id_, split) in places.items()
        ]
        self._lake.overwrite(
            GROUPS, pa.Table.from_pylist(rows, GROUPS.schema), None, self._lake.delta("groups")
        )

    def export(self, out, *options):
        return trimarf("export", out, "--lake", self.path, *options)


@pytest.fixture
def shelf(lake):
    return Shelf(lake)
