"""The models and worker processes that stages compute with, each started on first use."""

import threading
from collections.abc import Collection, Sequence
from functools import cached_property

import polars as pl

from trimarf_assets.geometry.workers import MeshWorkers
from trimarf_assets.lake.mesh_tables import POINT_CLOUDS, RENDERS
from trimarf_assets.lake.replies import Replies
from trimarf_assets.machine import allotted_cores
from trimarf_assets.models.loading import Encoders, local_vlm
from trimarf_assets.models.vlm import VLM, Chat, Reply
from trimarf_assets.settings import Settings
from trimarf_assets.settings.geometry import Limits
from trimarf_assets.sources.fetching import Fetcher

_WORKERS: dict[Limits, MeshWorkers] = {}
"""The process's one set, which outlives a stage."""


class Tools(Encoders):
    def __init__(self, settings: Settings, replies: Replies) -> None:
        super().__init__(settings)
        self.settings = settings
        self.turn = threading.Lock()
        """Held by the one chunk that is computing. Local models are not safe to share between threads."""
        self._replies = replies
        self._stop = threading.Event()

    @cached_property
    def vlm(self) -> VLM:
        if self.settings.vlm.base_url is None:
            return local_vlm(self.settings.vlm)
        from trimarf_assets.models.endpoint import Endpoint

        return _GivingWay(Endpoint(self.settings.vlm, self._replies, self._stop), self.turn)

    @property
    def mesh_workers(self) -> MeshWorkers:
        return _mesh_workers(self.settings.limits)

    @cached_property
    def fetcher(self) -> Fetcher:
        return Fetcher(self.settings)

    def for_agents(self, objects: pl.DataFrame) -> pl.DataFrame:
        """Names often give the answer away, so the agents see none unless the user asks for it."""
        hint = pl.col("hint") if self.settings.uses_hints else pl.lit(None, pl.String)
        return objects.select("object_id", "content_hash", hint=hint)

    def stop(self) -> None:
        """Send no more requests. Those in flight are still answered, and cached."""
        self._stop.set()


def start_mesh_workers(settings: Settings, stages: Collection[str], objects: int) -> None:
    """For those of the stages that read files. They get ready while this process does something else."""
    for table, options in ((RENDERS, settings.views), (POINT_CLOUDS, settings.cloud)):
        if table.name in stages:
            _mesh_workers(settings.limits).start(options, objects)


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
