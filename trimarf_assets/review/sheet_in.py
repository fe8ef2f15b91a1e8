"""The decisions in a spreadsheet that went out as the queue."""

import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import ValidationError

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.store import Lake
from trimarf_assets.review.decisions import Decision, complaint, record
from trimarf_assets.review.sheet_out import mark
from trimarf_assets.review.wording import name_for, renamed
from trimarf_assets.sources.listing import read_listing
from trimarf_assets.text import for_spreadsheet

_KEY = re.compile(r"k-(?P<object_id>\w+)-(?P<content_hash>\w{8})-(?P<caption>\w{8})-(?P<name>\w{8})")
_NEEDED = ("key", "decision", "caption")
_WORDS = {
    **dict.fromkeys(("accept", "accepted", "a", "yes", "y", "ok", "edit", "edited"), "accept"),
    **dict.fromkeys(("reject", "rejected", "r", "no", "n"), "reject"),
}
_MAX_BYTES = 500 * 2**20
_NOW = """
    SELECT object_id, batch, content_hash, caption, name, pipeline_caption, decision
    FROM stg_captions SEMI JOIN chosen USING (object_id)
"""


def read_sheet(lake: Lake, path: Path, reviewer: str) -> tuple[int, list[str], list[str]]:
    """Records all its decisions or, if a row makes no sense, none.

    Returns how many, a line about each name that was read from its caption, and one about each row that the
    lake has moved on from.
    """
    filled: dict[str, tuple[dict, re.Match]] = {}
    for row in _rows(path):
        key = _KEY.fullmatch((row["key"] or "").lower())
        if key is None and (row["decision"] or row["caption"]):
            raise TrimarfError(f"{path}: {_called(row)} has lost its `key`. Nothing was recorded.")
        if key and (row["decision"] or any(_changes(row, key))):
            earlier, _ = filled.setdefault(key["object_id"], (row, key))
            if earlier != row:
                raise TrimarfError(f"{path}: {_called(row)} has two rows that differ. Nothing was recorded.")
    db = query.choose(query.connect(lake), filled)
    lake_rows = {row["object_id"]: row for row in query.rows(db, _NOW)}
    decisions, skipped = [], []
    for object_id, (row, key) in filled.items():
        now = lake_rows.get(object_id)
        if now is None or mark(now["content_hash"]) != key["content_hash"]:
            skipped.append(f"Skipped {_called(row)}: its file has changed, or it is not in this lake.")
            continue
        try:
            decision = _decision(row, key, now)
        except ValueError as error:
            reason = complaint(error) if isinstance(error, ValidationError) else error
            raise TrimarfError(f"{path}: {_called(row)}: {reason} Nothing was recorded.") from None
        if decision.decision == "reject" and not now["decision"] and mark(now["caption"]) != key["caption"]:
            skipped.append(f"Skipped {_called(row)}: the caption that it rejects has since been replaced.")
        elif not _holds_already(decision, now):
            decisions.append(decision)
    stored, conflicts = record(lake, reviewer, decisions)
    skipped += [f"Skipped {_called(filled[id_][0])}: {why}" for id_, why in conflicts.items()]
    named = [
        f"Named {_called(row)} {made['name']!r}, after its caption."
        for made in stored
        for row in [filled[made["object_id"]][0]]
        if made["name"] and mark(made["name"]) != mark(row.get("name"))
    ]
    return len(stored), named, skipped


def _decision(row: dict, key: re.Match, now: dict) -> Decision:
    """Only undecided captions go out in a sheet, so it replaces no decision."""
    word = _WORDS.get((row["decision"] or "accept").lower().rstrip("."))
    if word is None:
        raise ValueError(f"the decision is {row['decision']!r}, and must be accept, reject or empty.")
    is_edited, is_renamed = _changes(row, key)
    caption = now["caption"] if mark(row["caption"]) == mark(now["caption"]) else _unmarked(row["caption"])
    name = _unmarked(row.get("name")) or (now["name"] if caption == now["caption"] else "")
    if is_edited and not is_renamed:
        name = name_for(caption, now["pipeline_caption"], name)
    if word == "accept" and is_renamed and not is_edited:
        caption = renamed(caption, now["name"], name) or caption
    return Decision(
        **{column: now[column] for column in ("object_id", "batch", "content_hash")},
        decision="edit" if word == "accept" and (is_edited or is_renamed) else word,
        shown=now["pipeline_caption"],
        caption=caption,
        name=name,
    )


def _holds_already(decision: Decision, now: dict) -> bool:
    """As when the same file is imported twice."""
    if now["decision"] is None:
        return False
    if "reject" in (decision.decision, now["decision"]):
        return decision.decision == now["decision"]
    return (decision.caption, decision.name) == (now["caption"], now["name"])


def _changes(row: dict, key: re.Match) -> tuple[bool, bool]:
    """Whether the caption was changed, and whether another name was given."""
    return mark(row["caption"]) != key["caption"], bool(row.get("name")) and mark(row["name"]) != key["name"]


def _unmarked(text: str | None) -> str:
    """Without the apostrophe that kept it from being run as a formula."""
    text = text or ""
    return text[1:] if for_spreadsheet(text[1:]) == text else text


def _called(row: dict) -> str:
    return repr(row.get("source_id") or row["key"] or row["caption"])


def _rows(path: Path) -> list[dict]:
    if not path.is_file():
        raise TrimarfError(f"There is no file {path}.")
    if path.stat().st_size > _MAX_BYTES:
        raise TrimarfError(f"{path} is larger than {_MAX_BYTES // 2**20} MB.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise TrimarfError(f"Save {path} as .xlsx or .csv.")
    if path.suffix.lower() == ".xlsx":
        columns, rows = _workbook(path)
    else:
        frame = read_listing(path, _NEEDED)
        columns, rows = frame.columns, frame.to_dicts()
    if lacking := [name for name in _NEEDED if name not in columns]:
        raise TrimarfError(
            f"{path} has no column `{lacking[0]}`. It must come from `trimarf review --export`."
        )
    return rows


def _workbook(path: Path) -> tuple[list[str], list[dict]]:
    """The first sheet that has the headings, from there down."""
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 2 * _MAX_BYTES:
                raise TrimarfError(f"{path} unpacks to more than {2 * _MAX_BYTES // 2**20} MB.")
        with path.open("rb") as file:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                lines = ([str(c).strip() or None if c is not None else None for c in r] for r in sheet.values)
                for line in lines:
                    if "key" in (columns := [(cell or "").lower() for cell in line]):
                        return columns, [
                            dict.fromkeys(columns) | dict(zip(columns, r, strict=False)) for r in lines
                        ]
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise TrimarfError(f"Can't read {path} as a workbook: {error}") from None
    return [], []
