"""Captions for 3D objects with Tri-MARF."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trimarf_assets.errors import BadObject, TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.api import Caption, Captioner, Failure, caption
    from trimarf_assets.definitions import build_definitions
    from trimarf_assets.lake.live import connect

__all__ = [
    "BadObject",
    "Caption",
    "Captioner",
    "Failure",
    "TrimarfError",
    "build_definitions",
    "caption",
    "connect",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the CLI and the mesh workers start without Dagster."""
    if name not in __all__:
        raise AttributeError(name)
    module = {"build_definitions": "definitions", "connect": "lake.live"}.get(name, "api")
    return getattr(import_module(f"{__name__}.{module}"), name)
