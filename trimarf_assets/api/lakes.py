"""A lake from Python: what `trimarf run`, `sql`, `search` and `export` do. Each loads only what it needs."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from trimarf_assets.api import File, Profile, as_options
from trimarf_assets.engine.lakes import follow_lake, open_lake
from trimarf_assets.errors import TrimarfError
from trimarf_assets.progress import Progress, unwatched

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from trimarf_assets.export.run import Exported
    from trimarf_assets.orchestration.update import Summary


def run(
    *sources: File,
    lake: File = "lake",
    profile: Profile | None = None,
    settings: Mapping[str, Any] | None = None,
    limit: int | None = None,
    until: str | None = None,
    retry: str | Sequence[str] = (),
    redo: str | Sequence[str] = (),
    yes: bool = False,
    progress: Progress = unwatched,
) -> "Summary":
    """Caption the sources into a lake or, with none, bring the whole lake up to date.

    The arguments are the options of `trimarf run`. A bad file is counted in the summary. Any other fault
    raises `TrimarfError`, and what was finished is kept.
    """
    from trimarf_assets.engine.configure import Change
    from trimarf_assets.orchestration.update import Update

    if limit is not None and limit < 1:
        raise TrimarfError("limit must be at least 1.")
    change = Change(open_lake(str(lake)), *as_options(profile or (), settings), redo=_several(redo))
    update = Update.until(change, until)
    for note in (*change.notes, *update.survey([str(source) for source in sources], limit)):
        warnings.warn(note, stacklevel=2)
    if change.redone and not yes:
        raise TrimarfError(f"{change.warning} Nothing was changed. Pass yes=True to go ahead.")
    summary = update.run(progress, _several(retry))
    if update.postponed:
        raise update.postponed
    return summary


def connect(lake: File = "lake") -> "DuckDBPyConnection":
    """An in-memory DuckDB connection with the views of `trimarf sql`. Each query sees the lake as it then is.

    `lake` is a folder or `s3://bucket/prefix`.
    """
    from trimarf_assets.lake.live import live_database

    return live_database(follow_lake(str(lake)))


def search_objects(
    wanted: File, lake: File = "lake", limit: int = 10, *, where: str | None = None
) -> list[dict[str, Any]]:
    """The objects most like a text, a picture, a model file or an `object_id`, best first.

    `where` is a SQL condition on `captions` and `traits`.
    """
    from trimarf_assets.search.finding import search

    if limit < 1:
        raise TrimarfError("limit must be at least 1.")
    return search(open_lake(str(lake)), str(wanted), limit, where)


def export_captions(
    out: File,
    lake: File = "lake",
    *,
    format: str | None = None,
    everything: bool = False,
    where: str | None = None,
    licenses: str | Sequence[str] = (),
    exclude: File | Sequence[File] = (),
    one_per_group: bool = False,
    nsfw: bool = False,
    views: bool = False,
    cameras: bool = False,
    clouds: bool = False,
    renders: int = 0,
    render_size: int = 512,
    progress: Progress = unwatched,
) -> "Exported":
    """Write the accepted captions as a data set. The arguments are the options of `trimarf export`."""
    from trimarf_assets.export.extras import Extras
    from trimarf_assets.export.run import export
    from trimarf_assets.export.selection import Filter

    benchmarks = list(map(str, [exclude] if isinstance(exclude, str | PathLike) else exclude))
    wanted = Filter(everything, where, _several(licenses), benchmarks, one_per_group, nsfw)
    extras = Extras(views, cameras, clouds, renders, render_size)
    return export(open_lake(str(lake)), str(out), format, wanted, extras, progress)


def _several(words: str | Sequence[str]) -> Sequence[str]:
    return [words] if isinstance(words, str) else words
