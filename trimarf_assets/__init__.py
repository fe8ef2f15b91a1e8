"""Captions for 3D objects with Tri-MARF."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trimarf_assets.errors import BadObject, TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.api.files import Caption, Captioner, Failure, caption
    from trimarf_assets.api.lakes import connect, export_captions, run, search_objects
    from trimarf_assets.definitions import build_definitions
    from trimarf_assets.orchestration.update import Summary

__all__ = [
    "BadObject",
    "Caption",
    "Captioner",
    "Failure",
    "Summary",
    "TrimarfError",
    "build_definitions",
    "caption",
    "connect",
    "export_captions",
    "run",
    "search_objects",
]
_HOMES = {
    **dict.fromkeys(("Caption", "Captioner", "Failure", "caption"), "api.files"),
    **dict.fromkeys(("connect", "export_captions", "run", "search_objects"), "api.lakes"),
    "build_definitions": "definitions",
    "Summary": "orchestration.update",
}


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the CLI and the mesh workers start without Dagster."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
