"""Merging a lake's small files, and deleting those that no reader can still need."""

from contextlib import suppress

from deltalake.exceptions import CommitFailedError

from trimarf_assets.engine.counts import count_partitions
from trimarf_assets.lake.delta import row_groups
from trimarf_assets.lake.store import Lake
from trimarf_assets.lake.upgrade import upgrade

KEPT_HOURS = 7 * 24
"""A replaced file stays this long, for the runs and queries that began before it was replaced."""
_PARTITIONS_A_COMMIT = 100


def maintain(lake: Lake) -> dict[str, int]:
    """Returns how many files were merged and deleted."""
    upgrade(lake)
    counts, stages = count_partitions(lake), lake.layout.stages
    merged = deleted = 0
    for name, table in lake.layout.tables.items():
        # Partitions that are still being written are left alone, so that no run has to redo a commit.
        settled = [batch for batch, count in counts.items() if name not in count.pending]
        groups = [settled[n : n + _PARTITIONS_A_COMMIT] for n in range(0, len(settled), _PARTITIONS_A_COMMIT)]
        filters = [[("batch", "in", group)] for group in groups] if name in stages else [None]
        for only in filters if name in stages or not table.partitioned else ():
            with suppress(CommitFailedError):  # a writer came first, and the next maintenance will do
                done = lake.delta(name).optimize.compact(only, writer_properties=row_groups(table))
                merged += done["numFilesRemoved"]
        snapshot = lake.delta(name)
        deleted += len(snapshot.vacuum(KEPT_HOURS, dry_run=False, full=True))
        snapshot.create_checkpoint()
        snapshot.cleanup_metadata()
    return {"files_merged": merged, "files_deleted": deleted}
