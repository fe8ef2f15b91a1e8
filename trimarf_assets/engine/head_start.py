"""Importing the models' libraries while this process would only wait for the mesh workers."""

import threading
from contextlib import suppress

from trimarf_assets.imports import import_quickly
from trimarf_assets.settings import Settings

_THREAD = "trimarf-imports"


def libraries(settings: Settings) -> list[str]:
    local = [] if settings.vlm.base_url else ["trimarf_assets.models.local"]
    return ["torch", "trimarf_assets.models.builtin.siglip", *local]


def import_ahead(settings: Settings) -> None:
    """No weights are loaded yet, as they would compete with the workers for memory."""

    def import_all() -> None:
        with suppress(Exception):  # the stage that needs a library meets its fault again, and reports it
            for name in libraries(settings):
                if threading.main_thread().is_alive():
                    import_quickly(name)

    threading.Thread(target=import_all, name=_THREAD).start()


def finish_imports() -> None:
    """Two threads that import the same packages can see them half made."""
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join()
