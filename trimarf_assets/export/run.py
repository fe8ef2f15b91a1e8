"""One export, from the lake to its place."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from trimarf_assets.errors import TrimarfError
from trimarf_assets.export import destination, formats, xmp
from trimarf_assets.export.drawing import Drawer
from trimarf_assets.export.exclusion import lies_under
from trimarf_assets.export.extras import Attacher, Extras
from trimarf_assets.export.selection import FILE_KEY, Filter, Shipment, is_internal
from trimarf_assets.export.writers import Chunks
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake, literal
from trimarf_assets.progress import Progress
from trimarf_assets.settings import Settings
from trimarf_assets.settings.geometry import TrainingViews

_TEXT_ROWS, _DRAWN_ROWS = 5000, 32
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
    "excluded": "excluded or copies of those",
    "nsfw": "flagged as NSFW",
    "ungrouped": "not grouped yet",
    "copy": "copies of one that was written",
    "elsewhere": "outside that folder",
    "same_file": "sharing a file and its sidecar with another object",
    "no_file": "with no file of their own to lie beside",
    "foreign": "whose sidecar is someone else's or was edited",
}
_TAKEN_BY_ALL = ("review", "filtered", "rejected", "missing")


@dataclass(frozen=True)
class Exported:
    paths: list[Path]
    """The main one last."""
    licenses: dict[str | None, int]
    """The captions that were written, by their objects' licence."""
    left_out: Counter[str]
    splits: dict[str | None, int]
    duplicates: int
    """The objects that were written beyond the first of their group."""
    notes: list[str]
    """What the user should know."""


def export(
    lake: Lake, out: str | Path, form: str | None, wanted: Filter, extras: Extras, progress: Progress
) -> Exported:
    """Without `form`, the name decides."""
    if form == "xmp":
        return _sidecars(lake, destination.local(out), wanted, extras, progress)
    settings, path = lake.settings(), destination.place(out)
    form = form or formats.format_of(path)
    package, is_trellis = formats.package(form, path), form == "trellis"
    _check(extras, form, is_folder=package.targets[path] is None)
    with destination.staged(package.targets) as draft, ExitStack() as stack:
        (scratch := draft.parent / "scratch").mkdir()
        shipment = stack.enter_context(_shipment(lake, replace(wanted, one_per_content=is_trellis), scratch))
        done = _summary(list(package.targets), shipment)
        attacher = (
            stack.enter_context(closing(Attacher(lake, extras, scratch))) if extras.are_stored else None
        )
        views = TrainingViews(count=extras.renders, size=extras.render_size, scratch=str(scratch))
        kept = draft.parent / destination.KEPT
        drawer = stack.enter_context(closing(Drawer(lake, views, kept))) if extras.renders else None

        def chunks(where: str) -> Chunks:
            at_once, with_files = _at_once(extras, settings), is_trellis or bool(drawer)
            for rows in shipment.rows(at_once, extras.are_stored, with_files, where):
                rows = attacher.attach(rows) if attacher else rows
                if drawer:
                    rows = drawer.draw(rows, rows[FILE_KEY if is_trellis else "object_id"].to_pylist())
                yield rows if is_trellis else rows.drop_columns(list(filter(is_internal, rows.schema.names)))

        splits = formats.in_split_order(done.splits)
        parts = [f"split = {literal(split)}" if split else "split IS NULL" for split in splits]
        every = chain.from_iterable(map(chunks, parts if form == "huggingface" else ["true"]))
        about = formats.About(settings, done.licenses, done.splits)
        package.write(_counted(every, shipment.size, progress), draft / path.name, about)
        if drawer:
            done.notes.extend(_of_failed_renders(drawer))
            drawer.deliver(draft / path.name)
    return done


def _sidecars(lake: Lake, folder: Path, wanted: Filter, extras: Extras, progress: Progress) -> Exported:
    """They go into a folder of the user's, so there is no draft to swap for it."""
    _check(extras, "xmp", is_folder=False)
    if folder.exists() and not folder.is_dir():
        raise TrimarfError(f"This format is a folder, and {folder} is a file.")
    beside = query.count(query.connect(lake), f"objects WHERE {lies_under(folder)}") > 0
    wanted = replace(wanted, under=folder if beside else None)
    with TemporaryDirectory(prefix="trimarf-") as scratch, _shipment(lake, wanted, Path(scratch)) as shipment:
        rows = _counted(shipment.rows(_TEXT_ROWS, False, with_files=True), shipment.size, progress)
        shipment.leave_out(xmp.write(rows, folder, beside, shipment.further, lake.settings()))
        done = _summary([folder], shipment)
    if beside and (strays := xmp.strays(folder)):
        done.notes.append(
            f"Sidecars of an earlier export that now lie beside no model: {len(strays):,}, "
            f"such as {strays[0]}. You can delete them."
        )
    return done


def _check(extras: Extras, form: str, is_folder: bool) -> None:
    if form == "cap3d" and extras.are_stored:
        raise TrimarfError("Cap3D's CSV holds only ids and captions. For more, choose another format.")
    if form == "xmp" and extras.are_stored:
        raise TrimarfError("A sidecar holds only text. For more, choose another format.")
    if form == "trellis" and (extras.views or extras.cameras or (extras.clouds and not extras.renders)):
        raise TrimarfError(
            "TRELLIS has its own views and cameras. Give --renders N, with or without --clouds."
        )
    if extras.renders and not is_folder:
        raise TrimarfError("--renders needs a folder: --format trellis, huggingface or webdataset.")
    if extras.renders < 0 or not 64 <= extras.render_size <= 2048:
        raise TrimarfError("--renders can't be negative, and --render-size is from 64 to 2048.")


def _shipment(lake: Lake, wanted: Filter, scratch: Path) -> closing[Shipment]:
    shipment = Shipment(lake, wanted, scratch)
    if not shipment.size:
        shipment.close()
        raise TrimarfError(f"There is nothing to export. {account(shipment.left_out)}".strip())
    return closing(shipment)


def _at_once(extras: Extras, settings: Settings) -> int:
    # About what eight JPEG views and a cloud of float32 take.
    object_bytes = 2 * settings.views.size**2 * extras.views + 24 * settings.cloud.points * extras.clouds
    most = max(1, _CHUNK_BYTES // max(object_bytes, 2**14)) if extras.are_stored else _TEXT_ROWS
    return min(most, _DRAWN_ROWS) if extras.renders else most


def _counted(chunks: Chunks, size: int, progress: Progress) -> Chunks:
    done = 0
    for rows in chunks:
        yield rows
        progress("export", done := done + len(rows), size)


def _summary(paths: list[Path], shipment: Shipment) -> Exported:
    census = shipment.census()
    notes = {
        "have no group or split yet, and count as `train`. `trimarf run` gives them one": census.ungrouped,
        "have no traits yet, so they were not checked for NSFW. `trimarf run` does that": census.unscored,
    }
    found = [
        *shipment.notes,
        *(f"{objects:,} of the objects {text}." for text, objects in notes.items() if objects),
    ]
    if census.straddling:
        found.append(
            f"A manifest puts copies in different splits, in {census.straddling:,} of the groups. "
            "--one-per-group writes one object of each."
        )
    counts = shipment.counts
    return Exported(paths, counts("license"), shipment.left_out, counts("split"), census.duplicates, found)


def _of_failed_renders(drawer: Drawer) -> list[str]:
    if not drawer.faults:
        return []
    [(commonest, _)] = drawer.faults.most_common(1)
    if not drawer.drawn:
        raise TrimarfError(f"No object could be drawn. {commonest}")
    return [
        f"{drawer.faults.total():,} could not be drawn, and `render_error` says why. Most often: {commonest}"
    ]


def account(left_out: Counter[str]) -> str:
    """Empty if nothing was left out."""
    reasons = ", ".join(
        f"{left_out[reason]:,} {text}" for reason, text in _REASONS.items() if left_out[reason]
    )
    more = sum(left_out[reason] for reason in _TAKEN_BY_ALL)
    advice = f" --all would add {more:,}." if more else ""
    advice += " --nsfw lets the flagged ones in." if left_out["nsfw"] else ""
    advice += " `trimarf run` groups the rest." if left_out["ungrouped"] else ""
    return f"Left out {left_out.total():,}: {reasons}.{advice}" if reasons else ""
