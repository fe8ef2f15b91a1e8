"""Files that `edit` and `generate` wrote name their original. The catalog keeps that in `metadata`."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from trimarf_assets.geometry.formats import extension
from trimarf_assets.geometry.provenance import HEAD, Provenance, provenance_in
from trimarf_assets.geometry.storage import Store
from trimarf_assets.lake.store import literal

MADE_KEYS = ("made_from", "made_by", "made_as", "made_license", "made_credit")


def made_in(store: Store, path: str) -> dict[str, str]:
    """What the file adds to `metadata`. Nothing for any other file."""
    made = provenance_in(store.read(path, HEAD)) if extension(path) in (".glb", ".ply") else None
    if made is None:
        return {}
    values = (" ".join(made.made_from), made.made_by, made.instruction, made.license, made.credit)
    return {
        key: value.encode(errors="replace").decode()
        for key, value in zip(MADE_KEYS, values, strict=True)
        if value
    }


def made_as_known(row: Mapping[str, Any]) -> dict[str, str]:
    """The same, from the file's row of `objects`."""
    return {key: value for key, value in _metadata(row).items() if key in MADE_KEYS}


def with_origin(row: Mapping[str, Any]) -> dict[str, Any]:
    """The columns that `made` fills. A manifest's own licence comes first."""
    if not (made := row.get("made")):
        return {}
    metadata = json.dumps(_metadata(row) | made, ensure_ascii=False)
    return {"license": row.get("license") or made.get("made_license"), "metadata": metadata}


def origin_of(row: Mapping[str, Any]) -> Provenance:
    """What a row of `objects` hands on to whatever is made from it."""
    metadata = _metadata(row)
    credits = (metadata.get(key) for key in ("credit", "attribution", "author", "creator", "made_credit"))
    return Provenance(
        license=row.get("license"),
        credit=next(filter(None, credits), None),
        made_from=metadata.get("made_from", "").split(),
    )


def made_from(objects: str, sha256s: Collection[str]) -> str:
    """A query for those of the relation `objects` that descend from any of these files."""
    wanted = ", ".join(literal(sha256) for sha256 in sha256s if sha256)
    ancestors = "string_split(metadata ->> 'made_from', ' ')"
    return f"SELECT uri FROM {objects} WHERE list_has_any({ancestors}, [{wanted}]::TEXT[]) ORDER BY uri"


def _metadata(row: Mapping[str, Any]) -> dict[str, str]:
    return json.loads(row.get("metadata") or "{}")
