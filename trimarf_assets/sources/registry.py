"""Which source a path belongs to. A source keeps its name when it moves, and no two share one."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.lake.query import Connection, rows
from trimarf_assets.lake.store import literal
from trimarf_assets.sources.spec import DATA_SETS, Spec

_SAMPLE = 16
"""How many files are compared to recognise a source that has moved."""


@dataclass(frozen=True)
class Source:
    name: str
    kind: str
    location: str
    selections: tuple[str, ...] = ()
    whole: bool = True
    """False where the user named only single files of a folder, so that the others stay out."""

    @property
    def root(self) -> Path:
        return Path(self.location)

    @property
    def has_vanished(self) -> bool:
        return self.kind in ("folder", "manifest") and not self.root.exists()


def printable(path: str | Path) -> str:
    """A name that tables can hold, even if it is not valid UTF-8 on disk."""
    return str(path).encode("utf-8", "backslashreplace").decode()


class Registry:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self.sources = {
            row["source"]: Source(
                row["source"], row["kind"], row["location"], tuple(row["selections"]), row["whole"]
            )
            for row in rows(db, "FROM sources ORDER BY source")
        }

    def add(self, spec: Spec) -> Source:
        """The source of anything but a folder. Registers it if it is new."""
        location = "" if spec.kind in DATA_SETS else spec.location
        kin = [source for source in self.sources.values() if source.kind == spec.kind]
        moved = (s for s in kin if s.has_vanished and s.root.name == Path(location).name)
        source = next((s for s in kin if s.location == location), None) or next(moved, None)
        if source is None:
            name = Path(location).stem if spec.kind == "manifest" else Path(location).name
            source = Source(self._new_name(name or spec.kind), spec.kind, location)
        selections = () if location else tuple(dict.fromkeys([*source.selections, spec.location]))
        self.sources[source.name] = replace(source, location=location, selections=selections)
        return self.sources[source.name]

    def select(self, paths: Sequence[Path]) -> dict[str, list[str]]:
        """For each source that the paths reach, the places to list in it. Registers what is new."""
        places: dict[str, list[str]] = {}
        for path in paths:
            source = self._owner(path)
            under = path.relative_to(source.root).as_posix()
            places.setdefault(source.name, []).append("" if under == "." else under)
            for inner in self.inside(path):
                self.sources[inner.name] = replace(inner, whole=True)
                places.setdefault(inner.name, []).append("")
        return places

    def inside(self, folder: Path) -> list[Source]:
        """Sources at or below a folder. They keep their files when a folder above them is added."""
        return [s for s in self._folders() if s.root.is_relative_to(folder) and s.root.is_dir()]

    def _owner(self, path: Path) -> Source:
        folder = path if path.is_dir() else path.parent
        holders = [
            source
            for source in self._folders()
            if source.root == folder or (source.whole and folder.is_relative_to(source.root))
        ]
        if holders:
            return max(holders, key=lambda source: len(source.root.parts))
        if printable(folder) != str(folder):
            raise TrimarfError(f"The name of {printable(folder)} is not valid UTF-8. Rename the folder.")
        moved = next((s for s in self._folders() if self._moved_to(s, folder)), None)
        source = replace(
            moved or Source(self._new_name(folder.name), "folder", "", whole=False), location=str(folder)
        )
        self.sources[source.name] = source
        return source

    def _moved_to(self, source: Source, folder: Path) -> bool:
        """Its files are gone from where they were, and most of them are in this folder, unchanged."""
        sample = rows(
            self._db,
            f"SELECT path, files, sha256 FROM objects WHERE source = {literal(source.name)} "
            f"AND sha256 IS NOT NULL AND NOT missing ORDER BY object_id LIMIT {_SAMPLE}",
        )
        if not sample or any((source.root / row["files"][0]).exists() for row in sample):
            return False
        return 2 * sum(_sha256(ModelFile(folder, row["path"])) == row["sha256"] for row in sample) >= len(
            sample
        )

    def _folders(self) -> list[Source]:
        return [source for source in self.sources.values() if source.kind == "folder"]

    def _new_name(self, name: str) -> str:
        stem = unicodedata.normalize("NFC", name) or "root"
        taken = {name.casefold() for name in self.sources}
        names: Iterable[str] = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        return next(name for name in names if name.casefold() not in taken)


def _sha256(file: ModelFile) -> str | None:
    try:
        return inspect(file).sha256
    except BadObject:
        return None
