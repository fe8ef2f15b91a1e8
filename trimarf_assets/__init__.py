"""Captions for 3D objects with Tri-MARF."""

from typing import Any

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the CLI and the mesh workers start without Dagster."""
    if name == "build_definitions":
        from trimarf_assets.definitions import build_definitions

        return build_definitions
    raise AttributeError(name)
