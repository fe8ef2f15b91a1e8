"""Training renders, drawn in the mesh workers as an export's rows pass."""

import json
from collections import Counter
from pathlib import Path

import pyarrow as pa

from trimarf_assets.agents.subject import Subject
from trimarf_assets.digest import digest
from trimarf_assets.engine.mesh_work import MeshWork, as_drawn
from trimarf_assets.errors import BadObject
from trimarf_assets.export.selection import CATALOG
from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.machine import allotted_cores
from trimarf_assets.settings.geometry import TrainingViews
from trimarf_assets.sources.fetching import Fetcher

FOLDER = "renders"
TO_WORLD = "cloud to world"
_GONE = "Its file has changed, has gone or is out of reach."


class Drawer:
    """Finished objects wait in `kept` until the export is whole, so one that is cut short can go on."""

    def __init__(self, lake: Lake, views: TrainingViews, kept: Path) -> None:
        self._lake, self._views, self._kept, self._settings = lake, views, kept, lake.settings()
        limits, usual = self._settings.limits, 20 * 512**2
        seconds = limits.seconds * max(1, views.count * views.size**2 / usual)
        self._workers = MeshWorkers(limits.model_copy(update={"seconds": seconds}), allotted_cores())
        self._fetcher = Fetcher(self._settings, lake)
        self.drawn: dict[str, Path] = {}
        self.faults: Counter[str] = Counter()
        kept.mkdir(exist_ok=True)

    def draw(self, rows: pa.RecordBatch, names: list[str]) -> pa.RecordBatch:
        """Adds each object's folder, which takes its name from `names`, or else why it has none."""
        objects = rows[CATALOG].to_pylist()
        db = query.connect(self._lake, {row["batch"] for row in objects})
        subjects = dict(zip(names, as_drawn(db, objects), strict=True))
        places = {name: self._place(subject) for name, subject in subjects.items()}
        left, faults = {name: subjects[name] for name in names if not places[name].exists()}, {}
        self._workers.start(self._views, len(left))
        work = MeshWork(list(left.values()), self._fetcher, self._workers, self._settings.mesh, self._views)
        for name, outcome in zip(left, work, strict=True):
            if outcome and isinstance(outcome, list):
                outcome[0]["folder"].rename(places[name])
            else:
                faults[name] = outcome.reason if isinstance(outcome, BadObject) else _GONE
        self.faults.update(faults.values())
        self.drawn |= {name: place for name, place in places.items() if name not in faults}
        columns = {
            "render_path": pa.array([None if n in faults else f"{FOLDER}/{n}" for n in names], pa.string()),
            "render_error": pa.array(map(faults.get, names), pa.string()),
            TO_WORLD: pa.array([None if name in faults else _to_world(places[name]) for name in names]),
        }
        for name, column in columns.items():
            rows = rows.append_column(name, column)
        return rows

    def deliver(self, export: Path) -> None:
        (export / FOLDER).mkdir()
        for name, place in self.drawn.items():
            place.rename(export / FOLDER / name)

    def close(self) -> None:
        self._workers.close()

    def _place(self, subject: Subject) -> Path:
        drawn = (subject.object_id, subject.content_hash, repr(subject.stance()))
        return self._kept / digest([drawn, self._views.count, self._views.size])


def _to_world(folder: Path) -> list[list[float]]:
    return json.loads((folder / "transforms.json").read_bytes())["cloud_to_world"]
