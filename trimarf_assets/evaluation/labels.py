"""What each object is known to be, from a manifest, from class folders or from LVIS."""

import gzip
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.sources.listing import column, read_listing

_KEYS = ("object_id", "source_id", "path", "file", "filename", "uri", "uid", "id", "sha256")
_LABELS = ("label", "category", "class")
_REFERENCES = ("reference", "references", "caption")
_CLAUSES = {"true_clauses": True, "false_clauses": False}


@dataclass
class Label:
    name: str | None
    synonyms: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    """Captions to compare with, for BLEU and CIDEr."""
    clauses: dict[str, bool] = field(default_factory=dict)
    """Whether each is true of the object, by `claim_key`."""


def claim_key(claim: str) -> str:
    return " ".join(claim.casefold().removesuffix(".").split())


def read_labels(path: Path, db: query.Connection) -> dict[str, Label]:
    """By object id, for those of the lake's objects that are labelled."""
    objects = query.rows(db, "SELECT object_id, source_id, path, uri, sha256 FROM objects")
    if path.is_dir():
        labels = _class_folders(path, objects)
    else:
        is_lvis = path.name.lower().endswith((".json", ".json.gz"))
        labels = _match(_lvis(path) if is_lvis else _manifest(path), objects, path.parent)
    if not labels:
        raise TrimarfError(
            f"{path} labels none of the lake's objects. Caption them first, with `trimarf run`."
        )
    return labels


def _class_folders(root: Path, objects: list[dict]) -> dict[str, Label]:
    inside = {row["object_id"]: Path(row["uri"]) for row in objects if Path(row["uri"]).is_relative_to(root)}
    places = {object_id: uri.relative_to(root).parts for object_id, uri in inside.items()}
    return {object_id: Label(_plain(parts[0])) for object_id, parts in places.items() if len(parts) > 1}


def _lvis(path: Path) -> Iterator[tuple[str, Label]]:
    try:
        data = path.read_bytes()
        categories = json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
        for category, uids in categories.items():
            yield from ((uid, Label(_plain(category))) for uid in uids)
    except (ValueError, AttributeError, TypeError, gzip.BadGzipFile):
        raise TrimarfError(f"{path} must map each category to a list of ids, as LVIS does.") from None


def _manifest(path: Path) -> Iterator[tuple[str, Label]]:
    frame = read_listing(path, _KEYS)
    key, label, reference = (column(frame, names) for names in (_KEYS, _LABELS, _REFERENCES))
    if key is None or not (label or reference or column(frame, list(_CLAUSES))):
        raise TrimarfError(
            f"{path} needs a column `label`, `reference` or `true_clauses`, and one of: {', '.join(_KEYS)}."
        )
    for row in frame.drop_nulls(key).iter_rows(named=True):
        name, synonyms, references = (row.get(name or "") for name in (label, "synonyms", reference))
        if isinstance(synonyms, str):
            synonyms = re.split(r"[|;,]", synonyms)
        clauses = {
            claim_key(claim): verdict
            for heading, verdict in _CLAUSES.items()
            for claim in _listed(row.get(heading))
        }
        if name is not None or references or clauses:
            yield (
                str(row[key]),
                Label(
                    None if name is None else _plain(str(name)),
                    [_plain(synonym) for synonym in synonyms or () if synonym.strip()],
                    [references] if isinstance(references, str) else list(references or ()),
                    clauses,
                ),
            )


def _listed(cell: str | list[str] | None) -> list[str]:
    return [item for item in (cell.split("|") if isinstance(cell, str) else cell or ()) if item.strip()]


def _match(given: Iterator[tuple[str, Label]], objects: list[dict], folder: Path) -> dict[str, Label]:
    """A key may be an id, a digest, a path within the source, a path from the manifest, or a file's name."""
    known: dict[str, set[str]] = defaultdict(set)
    for row in objects:
        for key in (*row.values(), PurePosixPath(row["path"]).name):
            known[_key(key)].add(row["object_id"])
    contents = {row["object_id"]: row["sha256"] for row in objects}
    labels: dict[str, Label] = {}
    for key, label in given:
        found = known.get(_key(folder / _key(key))) or known.get(_key(key), set())
        if len({contents[object_id] for object_id in found}) > 1:
            raise TrimarfError(
                f"{key!r} names {len(found)} different objects. Give its path, or its object_id."
            )
        for object_id in found:
            own = labels.setdefault(object_id, Label(None))
            own.name = own.name or label.name
            own.synonyms += label.synonyms + ([label.name] if label.name and label.name != own.name else [])
            own.references += label.references
            own.clauses |= label.clauses
    return labels


def _key(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value)).replace("\\", "/").removeprefix("./")


def _plain(label: str) -> str:
    """LVIS writes `bow_(weapon)` for a bow."""
    return " ".join(re.sub(r"\(.*?\)|_", " ", label).lower().split())
