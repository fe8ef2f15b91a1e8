"""Downloading what a run will need, for machines that share this one's caches but are offline."""

from collections.abc import Mapping
from itertools import islice

from trimarf_assets.engine.chunks import tabulate
from trimarf_assets.engine.lakes import STAGES
from trimarf_assets.engine.planner import Planner, file_stages
from trimarf_assets.engine.writer import Writer, wanted_rows
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.lake.upgrade import upgrade
from trimarf_assets.models import revisions
from trimarf_assets.progress import Progress, unwatched
from trimarf_assets.settings import Settings
from trimarf_assets.sources.fetching import Fetcher

_AT_ONCE = 64


def fetch_models(settings: Settings) -> None:
    for model in revisions.local_models(settings).values():
        revisions.fetch(model)


def fetch_objects(lake: Lake, progress: Progress) -> None:
    """Those that a stage has yet to open."""
    upgrade(lake)
    planner, fetcher, done = Planner(lake, file_stages()), Fetcher(lake.settings(), lake), 0
    total = sum(max(count.pending.get(s, 0) for s in file_stages()) for count in planner.counts.values())
    for work in filter(None, map(planner.work, planner.waiting())):
        db = query.connect(lake, [work.batch])
        rows = iter(query.rows(db, f"FROM objects WHERE {among('object_id', work.object_ids)}"))
        while chunk := list(islice(rows, _AT_ONCE)):
            with fetcher.files(chunk) as files:
                # Offline, a dead link would look like an outage and stay pending for ever.
                faults = {id_: file for id_, file in files.items() if isinstance(file, BadObject)}
                _record(lake, db, work.batch, faults)
            if fetcher.cache_overflowed:
                raise TrimarfError(f"The cache is full after {done:,} objects. Raise TRIMARF_CACHE_GB.")
            progress("objects", done := done + len(chunk), total)
    fetcher.finish()


def _record(lake: Lake, db: query.Connection, batch: str, faults: Mapping[str, BadObject]) -> None:
    """As failures of the first stage that would have met them."""
    left = dict(faults)
    for stage in (STAGES[name] for name in file_stages() if left):
        wanted = wanted_rows(db, stage, left).filter("ready")
        ids = wanted["object_id"].to_list()
        with Writer(lake, db, stage, batch, "fetch", wanted, unwatched) as writer:
            writer.add(tabulate(stage, ids, [left.pop(id_) for id_ in ids]))
