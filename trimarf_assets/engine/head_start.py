"""Getting the models ready in a thread, while this process waits for the mesh workers and the lake."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from trimarf_assets.imports import import_quickly
from trimarf_assets.models.loading import load_built_in
from trimarf_assets.settings import Settings
from trimarf_assets.stages import Stage

_THREAD = "trimarf-head-start"
_IMPORTED = threading.Event()
_IMPORTED.set()


def libraries(settings: Settings, asks_vlm: bool) -> list[str]:
    vlm = "trimarf_assets.models.endpoint" if settings.vlm.base_url else "trimarf_assets.models.local"
    return ["torch", "trimarf_assets.models.builtin.siglip", *([vlm] if asks_vlm else [])]


def start_ahead(settings: Settings, stages: Sequence[Stage]) -> None:
    """If the stages begin with mesh work, and go on to need a model."""
    if not (stages and stages[0].workers) or all(stage.workers for stage in stages):
        return
    asks_vlm = any(stage.asks_vlm(settings) for stage in stages)

    def prepare() -> None:
        # The stage that needs a library or a model meets its fault again, and reports it.
        with suppress(Exception):
            try:
                for name in libraries(settings, asks_vlm):
                    if threading.main_thread().is_alive():
                        import_quickly(name)
            finally:
                _IMPORTED.set()
            for _ in load_built_in(settings, asks_vlm):
                if not threading.main_thread().is_alive():
                    break

    if not any(thread.name == _THREAD for thread in threading.enumerate()):
        _IMPORTED.clear()
        threading.Thread(target=prepare, name=_THREAD).start()


def finish_imports() -> None:
    """Two threads that import the same packages can see them half made."""
    _IMPORTED.wait()
