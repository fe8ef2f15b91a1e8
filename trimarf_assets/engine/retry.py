"""Making failed objects pending again."""

import difflib
import re
from collections.abc import Collection

from trimarf_assets.engine.counts import Partition
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.blender import find_blender
from trimarf_assets.lake import query
from trimarf_assets.lake.replies import open_replies
from trimarf_assets.lake.store import Lake, among, literal
from trimarf_assets.sources import cache

DOWNLOADS = ("dead_link", "corrupt_download", "no_copy")
"""The kinds of failure that can pass with no change to the object or the settings."""


def check_kinds(counts: dict[str, Partition], kinds: Collection[str]) -> list[str]:
    """Refuses a kind that is misspelt. Returns a remark on each of the others that no failure has."""
    present = sorted({kind for count in counts.values() for _, kind, *_ in count.failures})
    listed = f"The lake's failures are: {', '.join(present) or 'none'}."
    absent = [kind for kind in kinds if kind not in present]
    for kind in absent:
        meant = difflib.get_close_matches(kind.lower(), [*present, *DOWNLOADS], 1, cutoff=0.8)
        if meant not in ([], [kind]) or not re.fullmatch(r"[a-z0-9_]+", kind):
            advice = f"Did you mean {meant[0]}?" if meant else listed
            raise TrimarfError(f"There is no kind of failure named {kind!r}. {advice}")
    return [f"No object has failed as {kind}. {listed}" for kind in absent]


def retry(lake: Lake, counts: dict[str, Partition], kinds: Collection[str]) -> bool:
    """Returns whether there were any failures of those kinds. The caches forget what they met."""
    check_kinds(counts, kinds)
    if not (batches := _failed(counts, kinds)):
        return False
    failed = query.rows(query.connect(lake, batches), f"FROM failures WHERE {among('kind', kinds)}")
    cache.evict(row["object_id"] for row in failed)
    replies, stages = open_replies(lake), lake.layout.stages
    for row in failed:
        if row["stage"] in stages and "cost" in stages[row["stage"]].table.schema.names:
            replies.forget(row["object_id"])
    lake.forget_failures(f"{among('error_kind', kinds)} AND {among('batch', batches)}")
    return True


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
