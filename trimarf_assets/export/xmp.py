"""XMP sidecar files, which asset managers read beside a model: `chair.glb.xmp`."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from lxml import etree

from trimarf_assets.export.selection import CATALOG
from trimarf_assets.export.writers import Chunks
from trimarf_assets.settings import Settings
from trimarf_assets.sources.remotes import is_safe

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "trimarf": "urn:trimarf-assets:xmp/",
}
_DETAILS = ("object_id", "short_caption", "long_caption", "colors", "materials", "status")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LETTER = "A-Za-z_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0386-\u1fff\u3001-\ud7ff"
_NOT_IN_A_NAME = re.compile(f"^[^{_LETTER}]|[^{_LETTER}0-9.-]")
_LARGEST = 2**20


def write(
    chunks: Chunks, folder: Path, beside: bool, columns: list[str], settings: Settings
) -> dict[str, str]:
    """Beside the models, or else in a tree like the sources'. Returns, by id, why some got none."""
    skipped, taken = dict[str, str](), set[str]()
    lists = [name for name, field in settings.fields.items() if field.kind == "list"]
    for row in (row for rows in chunks for row in rows.to_pylist()):
        model = Path(row[CATALOG]["uri"]) if beside else folder / _place(row[CATALOG], taken)
        if beside and not model.is_file():
            skipped[row["object_id"]] = "no_file"
        elif not _put(model.with_name(f"{model.name}.xmp"), _sidecar(row, columns, lists)):
            skipped[row["object_id"]] = "foreign"
    return skipped


def strays(folder: Path) -> list[Path]:
    """Our sidecars whose models have been renamed, moved or deleted."""
    sidecars = folder.rglob("*.*.xmp")
    return sorted(path for path in sidecars if not os.path.lexists(path.with_suffix("")) and _ours(path))


def _place(file: dict[str, Any], taken: set[str]) -> str:
    """A manifest's objects may share a path, and have one that no disk would take."""
    place = f"{file['source']}/{file['path']}"
    if place.casefold() in taken or not is_safe(f"{place}.xmp"):
        place = file["object_id"]
    taken.add(place.casefold())
    return place


def _sidecar(row: dict[str, Any], columns: list[str], lists: list[str]) -> bytes:
    meta = etree.Element(_tag("x:xmpmeta"), nsmap=_NAMESPACES)
    about = etree.SubElement(etree.SubElement(meta, _tag("rdf:RDF")), _tag("rdf:Description"))
    about.set(_tag("rdf:about"), "")
    for name, column in (("dc:title", "name"), ("dc:description", "caption"), ("dc:rights", "license")):
        if row[column]:
            [item] = _array(about, name, "rdf:Alt", [row[column]])
            item.set("{http://www.w3.org/XML/1998/namespace}lang", "x-default")
    # Most programs show no properties but their own, so a closed list's answer is a keyword too.
    sorted_as = {name: row[name] for name in lists if row[name]}
    values = {
        "dc:subject": list(dict.fromkeys([*(row["tags"] or ()), *sorted_as.values()])),
        "lr:hierarchicalSubject": [f"{name}|{value}" for name, value in sorted_as.items()],
        **{f"trimarf:{_NOT_IN_A_NAME.sub(_escaped, name)}": row[name] for name in (*_DETAILS, *columns)},
    }
    for name, value in values.items():
        if value and isinstance(value, list):
            _array(about, name, "rdf:Bag", value)
        elif value not in (None, []):
            etree.SubElement(about, _tag(name)).text = _text(value)
    return _signed(etree.tostring(meta, encoding="UTF-8", xml_declaration=True, pretty_print=True))


def _array(about: Any, name: str, kind: str, values: list[Any]) -> Any:
    array = etree.SubElement(etree.SubElement(about, _tag(name)), _tag(kind))
    for value in values:
        etree.SubElement(array, _tag("rdf:li")).text = _text(value)
    return array


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _escaped(found: re.Match[str]) -> str:
    """As SQL/XML spells a column's name (ISO 9075)."""
    return f"_x{ord(found[0]):04X}_"


def _text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else _NOT_XML.sub(" ", str(value))


def _signed(packet: bytes) -> bytes:
    """An edit drops the last line or makes it untrue, and the file is then no longer ours."""
    return packet + f"<!-- trimarf {hashlib.sha256(packet).hexdigest()} -->\n".encode()


def _ours(path: Path) -> bytes | None:
    """Its contents, if it is a sidecar as an export wrote it."""
    if not (os.access(path, os.R_OK) and path.is_file()) or path.is_symlink():
        return None
    data = path.read_bytes() if path.stat().st_size < _LARGEST else b""
    return data if data == _signed(data.rpartition(b"<!--")[0]) else None


def _put(path: Path, data: bytes) -> bool:
    """False where someone else's file is in the way."""
    if os.path.lexists(path):
        if not (old := _ours(path)):
            return False
        if old == data:  # a new date would have a library read it again
            return True
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".trimarf-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True
