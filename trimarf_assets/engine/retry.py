"""Making failed objects pending again."""

from collections.abc import Collection

from trimarf_assets.engine.counts import Partition
from trimarf_assets.geometry.blender import find_blender
from trimarf_assets.lake.store import Lake, among, literal

DOWNLOADS = ("dead_link", "corrupt_download", "no_copy")
"""The kinds of failure that can pass with no change to the object or the settings."""


def retry(lake: Lake, counts: dict[str, Partition], kinds: Collection[str]) -> bool:
    """Returns whether there were any failures of those kinds."""
    batches = _failed(counts, kinds)
    if batches:
        lake.forget_failures(f"{among('error_kind', kinds)} AND {among('batch', batches)}")
    return bool(batches)


def retry_with_blender(lake: Lake, counts: dict[str, Partition]) -> bool:
    """For those that failed for want of Blender, if it is here now. Returns whether there may be some."""
    batches = _failed(counts, ["needs_blender"])
    if not (batches and (blender := find_blender())):
        return False
    # A Blender that is too old for a file names itself in the reason.
    not_tried = f"strpos(error, {literal(f'at {blender} ')}) = 0"
    lake.forget_failures(f"error_kind = 'needs_blender' AND {not_tried} AND {among('batch', batches)}")
    return True


def _failed(counts: dict[str, Partition], kinds: Collection[str]) -> list[str]:
    return [batch for batch, count in counts.items() if any(kind in kinds for _, kind, *_ in count.failures)]
