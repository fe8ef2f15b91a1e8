"""`trimarf fetch`."""

from itertools import islice
from typing import Annotated

import typer

from trimarf_assets.cli.options import LakeOption
from trimarf_assets.cli.output import say
from trimarf_assets.errors import BadObject, TrimarfError

_AT_ONCE = 64


def fetch(
    lake: LakeOption = "lake",
    objects: Annotated[
        bool, typer.Option(help="Download the pending objects too, not only the models.")
    ] = True,
) -> None:
    """Download what a run will need, for machines that share this one's caches but are offline."""
    from trimarf_assets.cli.progress import Bars
    from trimarf_assets.lake import progress, query
    from trimarf_assets.lake.schemas import MESH_STAGES
    from trimarf_assets.lake.store import Lake
    from trimarf_assets.models import revisions
    from trimarf_assets.orchestration.configure import Change
    from trimarf_assets.orchestration.writer import record_failures
    from trimarf_assets.sources.fetching import Fetcher

    opened = Lake(lake)
    settings = Change(opened).settings
    for model in revisions.local_models(settings).values():
        revisions.fetch(model)
    say("The models are here.")
    if not objects or opened.settings_if_any() is None:
        return
    counts, fetcher, done = progress.partitions(opened), Fetcher(settings), 0
    stages = [table.name for table in MESH_STAGES]
    total = sum(max(count.pending.get(stage, 0) for stage in stages) for count in counts.values())
    with Bars() as bars:
        for batch in progress.unfinished(counts, stages):
            db = query.connect(opened, [batch], settings)
            rows = iter(
                query.rows(
                    db, f"FROM objects SEMI JOIN (FROM pending WHERE step <= {len(stages)}) USING (object_id)"
                )
            )
            while chunk := list(islice(rows, _AT_ONCE)):
                with fetcher.files(chunk) as files:
                    # Offline, a dead link would look like an outage and stay pending for ever.
                    record_failures(
                        opened, db, batch, {i: f for i, f in files.items() if isinstance(f, BadObject)}
                    )
                if fetcher.cache_overflowed:
                    raise TrimarfError(f"The cache is full after {done:,} objects. Raise TRIMARF_CACHE_GB.")
                bars("objects", done := done + len(chunk), total)
    fetcher.finish()
