"""The models and worker processes that stages compute with, each started on first use."""

import threading
from collections.abc import Collection, Sequence
from functools import cached_property

from trimarf_assets.engine.lakes import ALL_STAGES
from trimarf_assets.engine.mesh_work import MeshWork
from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.lake.replies import Replies
from trimarf_assets.lake.store import Lake
from trimarf_assets.machine import allotted_cores
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.vlm import VLM, Chat, Reply
from trimarf_assets.settings import Settings
from trimarf_assets.settings.geometry import Limits, MeshOptions
from trimarf_assets.sources.fetching import Fetcher
from trimarf_assets.stages import Objects

_WORKERS: dict[Limits, MeshWorkers] = {}
"""The process's one set, which outlives a stage."""


class Toolbox(Encoders):
    """The `Tools` that the engine hands to a stage."""

    def __init__(self, settings: Settings, replies: Replies, lake: Lake | None = None) -> None:
        """Without a lake, the objects are local files."""
        super().__init__(settings)
        self.settings = settings
        self.turn = threading.Lock()
        """Held by the one chunk that is computing. Local models are not safe to share between threads."""
        self._replies, self._lake = replies, lake
        self._stop = threading.Event()

    @cached_property
    def vlm(self) -> VLM:
        if self.settings.vlm.base_url is None:
            return local_vlm(self.settings.vlm)
        from trimarf_assets.models.endpoint import Endpoint

        return _GivingWay(Endpoint(self.settings.vlm, self._replies, self._stop), self.turn)

    @cached_property
    def captioner(self) -> VLM:
        return local_vlm(self.settings.vlm, self.settings.adapter) if self.settings.adapter else self.vlm

    def objects_at_once(self) -> int | None:
        """What suits the VLM that the stage has asked for, if it has. This loads none."""
        loaded = (vars(self)[name] for name in ("vlm", "captioner") if name in vars(self))
        return min((vlm.objects_at_once for vlm in loaded), default=None)

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings, self._lake)

    def meshes(self, objects: Objects, options: MeshOptions) -> MeshWork:
        workers = _mesh_workers(self.settings.limits)
        return MeshWork(objects, self.fetcher, workers, self.settings.mesh, options)

    def stop(self) -> None:
        """Send no more requests. Those in flight are still answered, and cached."""
        self._stop.set()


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


class _GivingWay:
    """Lets other chunks compute while this one waits for an endpoint."""

    def __init__(self, vlm: VLM, turn: threading.Lock) -> None:
        self._vlm = vlm
        self._turn = turn
        self.objects_at_once = vlm.objects_at_once

    def reply(self, chats: Sequence[Chat]) -> list[Reply]:
        self._turn.release()
        try:
            return self._vlm.reply(chats)
        finally:
            self._turn.acquire()
