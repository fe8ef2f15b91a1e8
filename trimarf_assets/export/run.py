"""One export, from the lake to its place."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from trimarf_assets.errors import TrimarfError
from trimarf_assets.export import destination, formats
from trimarf_assets.export.extras import Attacher, Extras
from trimarf_assets.export.selection import COLUMNS, Filter, Shipment
from trimarf_assets.export.writers import Chunks
from trimarf_assets.lake.store import Lake
from trimarf_assets.progress import Progress

_TEXT_ROWS = 5000
_CHUNK_BYTES = 32 * 2**20
_REASONS = {
    "review": "waiting for review",
    "filtered": "filtered as redundant",
    "rejected": "rejected by a reviewer",
    "missing": "missing from their source",
    "failed": "failed",
    "pending": "pending",
    "license": "under another licence",
    "where": "not matching --where",
}
_TAKEN_BY_ALL = ("review", "filtered", "rejected", "missing")


@dataclass(frozen=True)
class Exported:
    paths: list[Path]
    """The main one last."""
    licenses: dict[str | None, int]
    """The captions that were written, by their objects' licence."""
    left_out: Counter[str]


def export(
    lake: Lake,
    out: str | Path,
    form: str | None,
    wanted: Filter,
    extras: Extras,
    progress: Progress,
) -> Exported:
    """Without `form`, the name decides."""
    settings, path = lake.settings(), destination.place(out)
    form = form or formats.format_of(path)
    if extras and form == "cap3d":
        raise TrimarfError("Cap3D's CSV holds only ids and captions. For more, choose another format.")
    package = formats.package(form, path)
    with destination.staged(package.targets) as draft, ExitStack() as stack:
        (scratch := draft.parent / "scratch").mkdir()
        shipment = stack.enter_context(closing(Shipment(lake, wanted, scratch)))
        if not shipment.size:
            raise TrimarfError(f"There is nothing to export. {account(shipment.left_out)}".strip())
        attacher = stack.enter_context(closing(Attacher(lake, extras, scratch))) if extras else None
        # About what eight JPEG views and a cloud of float32 take.
        object_bytes = 2 * settings.views.size**2 * extras.views + 24 * settings.cloud.points * extras.clouds
        at_once = max(1, _CHUNK_BYTES // max(object_bytes, 2**14)) if extras else _TEXT_ROWS

        def chunks() -> Chunks:
            done = 0
            for rows in shipment.rows(at_once, as_stored=bool(extras)):
                whole = attacher.attach(rows) if attacher else rows
                yield whole.drop_columns([name for name in rows.schema.names if name not in COLUMNS])
                progress("export", done := done + len(rows), shipment.size)

        licenses = shipment.licenses()
        package.write(chunks(), draft / path.name, formats.About(settings, licenses))
    return Exported(list(package.targets), dict(licenses), shipment.left_out)


def account(left_out: Counter[str]) -> str:
    """Empty if nothing was left out."""
    reasons = ", ".join(
        f"{left_out[reason]:,} {text}" for reason, text in _REASONS.items() if left_out[reason]
    )
    more = sum(left_out[reason] for reason in _TAKEN_BY_ALL)
    advice = f" --all would add {more:,}." if more else ""
    return f"Left out {left_out.total():,}: {reasons}.{advice}" if reasons else ""
