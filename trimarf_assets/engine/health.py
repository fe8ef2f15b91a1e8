"""Whether this machine can run a lake: rendering, disk space, the models, and one object captioned."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from trimarf_assets.engine.one_file import stage_rows
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.blender import INSTALL, find_blender
from trimarf_assets.geometry.workers import check_rendering
from trimarf_assets.lake.store import Lake
from trimarf_assets.settings import Settings
from trimarf_assets.settings.changes import change
from trimarf_assets.shipped import RESOURCES

LEAST_FREE_BYTES = 2**30
"""A partition's renders and clouds fit in this."""
SAMPLE = RESOURCES / "samples" / "truck.glb"


def check_health(
    lake: Lake, profiles: Sequence[str], pairs: Sequence[str]
) -> Iterator[tuple[str, bool, str]]:
    """As each check ends: its name, whether it passed, and what it found."""
    settings = change(lake.settings_if_any(), profiles, pairs)
    checks: dict[str, Callable[[], str]] = {
        "rendering": check_rendering,
        "blender": lambda: str(find_blender() or f"not found; only .blend and .abc files need it. {INSTALL}"),
        "disk": partial(_disk, lake.path),
        "device": _device,
        "models": partial(_models, settings),
        "endpoint" if settings.vlm.base_url else "captioning": partial(_caption, settings),
    }
    for name, check in checks.items():
        try:
            yield name, True, check()
        except (TrimarfError, BadObject, OSError) as error:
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


def _caption(settings: Settings) -> str:
    """As a run would, but with no stored reply to answer in an endpoint's place."""
    from trimarf_assets.models.revisions import cached, pin

    settings = pin(settings)
    if not settings.vlm.base_url and not all(cached(settings).values()):
        return "not tried, as some models have yet to be downloaded"
    rows = stage_rows(SAMPLE, settings, ["gated_captions"])
    cost = rows["candidate_captions"]["cost"].sum()
    return f'{SAMPLE.name}: "{rows["gated_captions"]["caption"][0]}"' + (f" (${cost:.4f})" if cost else "")
