"""The labelled captions, joined to their objects' views in a lake."""

from collections import defaultdict
from pathlib import Path

import polars as pl

from trimarf_assets.agents.clauses import split
from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.sources.listing import read_listing
from trimarf_assets.teaching.lessons import Example, Judged

_VERDICTS = {"T": True, "F": False, "?": None}
_VIEWS = f"""
    SELECT parse_filename(objects.path, true) AS id, view, image, faces, has_color, missing_textures
    FROM (FROM renders {query.CURRENT}) JOIN objects USING (object_id)
    WHERE NOT blank AND parse_filename(objects.path, true) IN (SELECT object_id FROM chosen)
"""


def read_examples(folder: Path, db: query.Connection) -> dict[str, list[Example]]:
    """By split. A row's `id` is its file's name without the extension. Rows with no views are left out."""
    captions = _table(folder / "captions.csv", ["id", "split", "name", "caption"])
    judged, more = _judged(folder / "judged.csv"), folder / "more_captions.csv"
    others = _table(more, ["id", "caption"]).rows_by_key("id") if more.exists() else {}
    renders = query.choose(db, captions["id"].to_list()).sql(_VIEWS).pl().rows_by_key("id", named=True)
    examples: dict[str, list[Example]] = defaultdict(list)
    for key, part, name, caption in captions.iter_rows():
        if rows := renders.get(key):
            views = {row["view"]: row["image"] for row in rows}
            further = [text for (text,) in others.get(key, ())]
            examples[part].append(Example(views, rows[0], name, caption, judged[key], further))
    if not examples["train"]:
        raise TrimarfError(
            f"The lake has rendered none of the objects that {folder / 'captions.csv'} has for `train`: "
            "use `trimarf run FOLDER --until renders` first."
        )
    return examples


def _judged(path: Path) -> dict[str, list[Judged]]:
    judged: dict[str, list[Judged]] = defaultdict(list)
    for key, caption, marks in (
        _table(path, ["id", "caption", "verdicts"]).iter_rows() if path.exists() else ()
    ):
        if len(marks) != len(split(caption)) or not set(marks) <= _VERDICTS.keys():
            claims = " | ".join(clause.claim for clause in split(caption))
            raise TrimarfError(f"{path}: {key} needs one of T, F and ? for each of: {claims}")
        judged[key].append(Judged(caption, [_VERDICTS[mark] for mark in marks]))
    return judged


def _table(path: Path, columns: list[str]) -> pl.DataFrame:
    frame = read_listing(path, columns)
    if not set(columns) <= set(frame.columns):
        raise TrimarfError(f"{path} needs the columns {', '.join(columns)}.")
    return frame.select(columns).drop_nulls()
