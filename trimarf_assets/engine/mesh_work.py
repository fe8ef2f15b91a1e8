"""Work on 3D files, which is done in worker processes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.workers import MeshJob, MeshWorkers
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import among
from trimarf_assets.settings.geometry import Mesh, MeshOptions
from trimarf_assets.sources.fetching import Fetcher
from trimarf_assets.stages import Objects, Outcome


class MeshWork:
    """Making one fetches the objects' files and hands them to the workers. Iterating waits for them."""

    def __init__(
        self, objects: Objects, fetcher: Fetcher, workers: MeshWorkers, mesh: Mesh, options: MeshOptions
    ) -> None:
        self._fetcher = fetcher
        self._objects = {subject.object_id: subject.rows(OBJECTS.name)[0] for subject in objects}
        with ExitStack() as stack:
            self._files = stack.enter_context(fetcher.files(list(self._objects.values())))
            self._jobs = {
                subject.object_id: MeshJob(
                    file,
                    int(subject.content_hash[:7], 16),
                    self._objects[subject.object_id]["up"],
                    subject.stance(),
                )
                for subject in objects
                if isinstance(file := self._files.get(subject.object_id), ModelFile)
            }
            self._results = stack.enter_context(workers.begin(list(self._jobs.values()), mesh, options))
            self.close: Callable[[], None] = stack.pop_all().close

    def __iter__(self) -> Iterator[Outcome]:
        with closing(self):
            results: dict[str, Any] = self._files | dict(zip(self._jobs, self._results(), strict=True))
            kept = {
                id_ for id_, result in results.items() if self._fetcher.stands(self._objects[id_], result)
            }
        return iter([results[id_] if id_ in kept else [] for id_ in self._objects])


def standing(row: Row, orientations: list[Row]) -> Subject:
    """A row of `objects`, for mesh work outside any stage."""
    return Subject(row, {OBJECTS.name: [row], "orientations": orientations})


def as_drawn(db: query.Connection, objects: Sequence[Row]) -> list[Subject]:
    """Each stands as it does in its stored views."""
    own = among("object_id", [row["object_id"] for row in objects])
    turned = {row["object_id"]: [row] for row in query.rows(db, f"FROM orientations WHERE {own}")}
    return [standing(row, turned.get(row["object_id"], [])) for row in objects]
