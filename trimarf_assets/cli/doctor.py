"""`trimarf doctor`."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import inert
from trimarf_assets.errors import TrimarfError

if TYPE_CHECKING:
    from trimarf_assets.settings import Settings

LEAST_FREE_BYTES = 2**30
"""A partition's renders and clouds fit in this."""


def doctor(lake: LakeOption = "lake") -> None:
    """Check rendering, disk space and models. Exits 1 if a run would fail."""
    from trimarf_assets.geometry.blender import INSTALL, find_blender
    from trimarf_assets.geometry.workers import check_rendering
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.settings.changes import change

    opened = Lake(lake)
    settings = opened.settings_if_any() or change(None)
    checks: dict[str, Callable[[], str]] = {
        "rendering": check_rendering,
        "blender": lambda: str(find_blender() or f"not found; only .blend and .abc files need it. {INSTALL}"),
        "disk": partial(_disk, opened.path),
        "device": _device,
        "models": partial(_models, settings),
    }
    if settings.vlm.base_url:
        checks["endpoint"] = partial(_endpoint, settings)
    healthy = True
    for name, check in checks.items():
        try:
            line = f"ok    {name:<10} {check()}"
        except (TrimarfError, OSError) as error:
            line, healthy = f"FAIL  {name:<10} {error}", False
        print(inert(line), flush=True)
    raise typer.Exit(0 if healthy else 1)


def _disk(path: Path) -> str:
    folder = next(place for place in (path, *path.parents) if place.exists())
    free = shutil.disk_usage(folder).free
    if free < LEAST_FREE_BYTES:
        raise TrimarfError(f"Only {free / 1e9:.1f} GB is free at {folder}.")
    return f"{free / 1e9:,.0f} GB free at {folder}"


def _device() -> str:
    from trimarf_assets.models.device import placement

    where = placement()
    return f"{where.device}, {str(where.dtype).removeprefix('torch.')}"


def _models(settings: "Settings") -> str:
    from trimarf_assets.models.revisions import cached, pin

    folders = cached(pin(settings))  # pinning asks the hub about any model that is not here
    return "; ".join(f"{name} {'is here' if at else 'will be downloaded'}" for name, at in folders.items())


def _endpoint(settings: "Settings") -> str:
    from trimarf_assets.models.endpoint_client import check_endpoint

    return check_endpoint(settings.vlm)
