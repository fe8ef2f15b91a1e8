"""The faults that several modules report, worded once."""

import sys

from trimarf_assets.errors import BadObject
from trimarf_assets.settings.geometry import Limits

GRAPHICS_REMEDY = (
    "Run: sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri libgomp1"
    if sys.platform == "linux"
    else "It needs a desktop session with OpenGL 3.3."
)


def past_limit(what: str, setting: str, limits: Limits) -> BadObject:
    allowed = f"{getattr(limits, setting):,.12g}"
    return BadObject("limit", f"{what}, past the limit of {allowed}. Raise limits.{setting} to accept it.")


def check_triangles(count: int, limits: Limits) -> None:
    if count > limits.triangles:
        raise past_limit(f"The model has at least {count:,} triangles, lines or points", "triangles", limits)


def check_size(size: int, limits: Limits) -> None:
    if size > limits.file_mb * 2**20:
        raise past_limit(f"The model takes {size / 2**20:,.1f} MB", "file_mb", limits)


def out_of_memory(limits: Limits) -> BadObject:
    return past_limit("The model needs more memory, in GB", "memory_gb", limits)


def cut_short(detail: str) -> BadObject:
    return BadObject(
        "truncated", f"The file is cut short: {detail}. Replace it, if its source has a whole copy."
    )
