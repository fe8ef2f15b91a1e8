"""Whether this machine can run a lake: rendering, disk space, the models and the endpoint."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.blender import INSTALL, find_blender
from trimarf_assets.geometry.workers import check_rendering
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change

LEAST_FREE_BYTES = 2**30
"""A partition's renders and clouds fit in this."""


def check_health(lake: Lake) -> Iterator[tuple[str, bool, str]]:
    """As each check ends: its name, whether it passed, and what it found."""
    settings = lake.settings_if_any() or change(None)
    checks: dict[str, Callable[[], str]] = {
        "rendering": check_rendering,
        "blender": lambda: str(find_blender() or f"not found; only .blend and .abc files need it. {INSTALL}"),
        "disk": partial(_disk, lake.path),
        "device": _device,
        "models": partial(_models, settings),
    }
    if settings.vlm.base_url:
        checks["endpoint"] = partial(_endpoint, settings)
    for name, check in checks.items():
        try:
            yield name, True, check()
        except (TrimarfError, OSError) as error:
            yield name, False, str(error)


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


def _models(settings: Settings) -> str:
    from trimarf_assets.models.revisions import cached, pin

    folders = cached(pin(settings))  # pinning asks the hub about any model that is not here
    return "; ".join(f"{name} {'is here' if at else 'will be downloaded'}" for name, at in folders.items())


def _endpoint(settings: Settings) -> str:
    from trimarf_assets.models.endpoint_client import check_endpoint

    return check_endpoint(settings.vlm)
