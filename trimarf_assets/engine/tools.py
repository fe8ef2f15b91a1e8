"""The models and worker processes that stages compute with, each started on first use."""

import threading
from collections.abc import Collection

from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.mesh_work import MeshWork
from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.lake.replies import Replies
from trimarf_assets.lake.store import Lake
from trimarf_assets.machine import allotted_cores
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.vlm import VLM
from trimarf_assets.once import made_once
from trimarf_assets.settings import Settings
from trimarf_assets.settings.geometry import Limits, MeshOptions
from trimarf_assets.sources.fetching import Fetcher
from trimarf_assets.stages import Objects, Stage

_WORKERS: dict[Limits, MeshWorkers] = {}
"""The process's one set, which outlives a stage and a partition."""


class Toolbox(Encoders):
    """The `Tools` that the engine hands to a stage. Threads may share them."""

    def __init__(self, settings: Settings, replies: Replies, lake: Lake | None = None) -> None:
        """Without a lake, the objects are local files."""
        super().__init__(settings)
        self.settings = settings
        self.lanes = 2 * settings.vlm.concurrency if settings.vlm.base_url else 0
        """Objects at an endpoint at once. Twice its limit, so slots stay full while some back off."""
        self._replies, self._lake = replies, lake
        self._stop = threading.Event()

    @made_once
    def vlm(self) -> VLM:
        if self.settings.vlm.base_url is None:
            return local_vlm(self.settings.vlm)
        from trimarf_assets.models.endpoint import Endpoint

        return Endpoint(self.settings.vlm, self._replies, self._stop)

    @made_once
    def captioner(self) -> VLM:
        return local_vlm(self.settings.vlm, self.settings.adapter) if self.settings.adapter else self.vlm

    def objects_at_once(self) -> int | None:
        """What suits the VLM that the stage has asked for, if it has. This loads none."""
        loaded = (vars(self)[name] for name in ("vlm", "captioner") if name in vars(self))
        return min((vlm.objects_at_once for vlm in loaded), default=None)

    @made_once
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings, self._lake, self._stop)

    def meshes(self, objects: Objects, options: MeshOptions) -> MeshWork:
        workers = _mesh_workers(self.settings.limits)
        return MeshWork(objects, self.fetcher, workers, self.settings.mesh, options)

    def for_another_stage(self, stage: Stage) -> "Toolbox":
        """It shares the endpoint, so that its limits hold for all, and it stops when this one does."""
        other = Toolbox(self.settings, self._replies, self._lake)
        other._stop = self._stop
        if self.lanes and stage.asks_vlm(self.settings):
            vars(other)["vlm"] = self.vlm
        return other

    def stop(self) -> None:
        """Begin no more chunks or requests. Those in flight are still answered, and cached."""
        self._stop.set()

    @property
    def is_stopped(self) -> bool:
        return self._stop.is_set()


def start_mesh_workers(settings: Settings, stages: Collection[str], objects: int) -> None:
    """For those of the stages that are mesh work. They get ready while this process does something else."""
    for name in stages:
        if options := ALL_STAGES[name].workers:
            _mesh_workers(settings.limits).start(options(settings), objects)


def release_mesh_workers() -> None:
    """Hand their memory back."""
    while _WORKERS:
        _WORKERS.popitem()[1].close()


def _mesh_workers(limits: Limits) -> MeshWorkers:
    if limits not in _WORKERS:
        release_mesh_workers()
        _WORKERS[limits] = MeshWorkers(limits, allotted_cores())
    return _WORKERS[limits]
