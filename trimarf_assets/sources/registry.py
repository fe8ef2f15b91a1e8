"""Which source a path belongs to. A source keeps its name when it moves, and no two share one."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.lake.query import Connection, rows
from trimarf_assets.lake.store import among
from trimarf_assets.sources.identity import LIKENESS
from trimarf_assets.sources.inspector import printable
from trimarf_assets.sources.spec import DATA_SETS, Spec

_SAMPLE = 16
"""How many objects are compared to recognise a source that has moved."""


@dataclass(frozen=True)
class Source:
    name: str
    kind: str
    location: str
    selections: tuple[str, ...] = ()
    whole: bool = True
    """False where the user named only single files of a folder, so that the others stay out."""
    headings: tuple[str, ...] = ()
    """A manifest's columns that mean nothing to the catalog, and are carried through."""

    @property
    def root(self) -> Path:
        return Path(self.location)

    @property
    def has_vanished(self) -> bool:
        return self.kind in ("folder", "manifest") and not os.path.exists(self.location)  # noqa: PTH110


class Registry:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self.sources: dict[str, Source] = {}
        self._at: dict[tuple[str, str], str] = {}
        self._below: dict[Path, dict[str, None]] = defaultdict(dict)
        """For a folder, the names of the sources that are or were at or below it."""
        self._folded: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
        for row in rows(db, "FROM sources ORDER BY source"):
            selections, headings = tuple(row["selections"]), tuple(row["headings"] or ())
            self._put(Source(row["source"], row["kind"], row["location"], selections, row["whole"], headings))
        self._stored = dict(self.sources)

    @property
    def has_changed(self) -> bool:
        return self.sources != self._stored

    def find(self, kind: str, location: str) -> Source | None:
        return self.sources.get(self._at.get((kind, location), ""))

    def add(self, spec: Spec, holds: Collection[str | None] = ()) -> Source:
        """The source of anything but a folder. Registers it if it is new.

        A manifest that `holds` most of the contents of one that has vanished is that one.
        """
        location = "" if spec.kind in DATA_SETS else spec.location
        source = self.find(spec.kind, location)
        if source is None and holds:
            source = self._most_like(self._vanished_manifests, holds)
        if source is None:
            name = Path(location).stem if spec.kind == "manifest" else Path(location).name
            source = Source(self._new_name(name or spec.kind), spec.kind, location)
        selections = () if location else tuple(dict.fromkeys([*source.selections, spec.location]))
        return self._put(replace(source, location=location, selections=selections))

    def set_headings(self, source: Source, headings: Sequence[str]) -> None:
        self._put(replace(self.sources[source.name], headings=tuple(headings)))

    def select(self, paths: Sequence[Path]) -> dict[str, list[str]]:
        """For each source that the paths reach, the places to list in it. Registers what is new."""
        places: dict[str, list[str]] = {}
        for path in paths:
            source = self._owner(path)
            under = path.relative_to(source.root).as_posix()
            places.setdefault(source.name, []).append("" if under == "." else under)
            for inner in self.inside(path):
                self._put(replace(inner, whole=True))
                places.setdefault(inner.name, []).append("")
        return places

    def inside(self, folder: Path) -> list[Source]:
        """Sources at or below a folder. They keep their files when a folder above them is added."""
        sources = (self.sources[name] for name in self._below.get(folder, ()))
        return [s for s in sources if s.root.is_relative_to(folder) and not s.has_vanished]

    def _put(self, source: Source) -> Source:
        if before := self.sources.get(source.name):
            self._at.pop((before.kind, before.location), None)
        self.sources[source.name] = source
        self._at[source.kind, source.location] = source.name
        self._folded.add(source.name.casefold())
        for folder in (source.root, *source.root.parents) if source.kind == "folder" else ():
            self._below[folder][source.name] = None
        return source

    def _owner(self, path: Path) -> Source:
        folder = path if path.is_dir() else path.parent
        for above in (folder, *folder.parents):
            if (source := self.find("folder", str(above))) and (source.whole or above == folder):
                return source
        if printable(folder) != str(folder):
            raise TrimarfError(f"The name of {printable(folder)} is not valid UTF-8. Rename the folder.")
        source = self._moved_to(folder) or Source(self._new_name(folder.name), "folder", "", whole=False)
        return self._put(replace(source, location=str(folder)))

    def _moved_to(self, folder: Path) -> Source | None:
        """The source whose files are gone from where they were, and are mostly in this folder, unchanged."""
        names = os.listdir(folder) if self._left_paths and os.access(folder, os.R_OK) else []  # noqa: PTH208
        paths = (path for name in names for path in self._left_paths.get(name, ()))
        return self._most_like(
            self._left_folders, [f"{path} {_sha256(ModelFile(folder, path))}" for path in paths]
        )

    def _most_like(
        self, samples: Mapping[str, list[tuple[str, int]]], holds: Collection[str | None]
    ) -> Source | None:
        """`samples` has, by content, the sources that held it, each with the size of its sample."""
        votes = Counter(holder for content in set(holds) for holder in samples.get(content or "", ()))
        for (name, size), held in votes.most_common():
            if 2 * held > size and self.sources[name].location == self._stored[name].location:
                return self.sources[name]
        return None

    @cached_property
    def _left_folders(self) -> dict[str, list[tuple[str, int]]]:
        samples = self._samples("folder", "path || ' ' || sha256")
        return _by_content(
            {
                name: contents
                for name, (contents, files) in samples.items()
                if not any(os.path.exists(self._stored[name].root / file) for file in files)  # noqa: PTH110
            }
        )

    @cached_property
    def _left_paths(self) -> dict[str, set[str]]:
        """The paths in those samples, by their first step."""
        found = defaultdict(set)
        for path in (content.rpartition(" ")[0] for content in self._left_folders):
            found[path.partition("/")[0]].add(path)
        return found

    @cached_property
    def _vanished_manifests(self) -> dict[str, list[tuple[str, int]]]:
        samples = self._samples("manifest", LIKENESS).items()
        return _by_content(
            {name: contents for name, (contents, _) in samples if self._stored[name].has_vanished}
        )

    def _samples(self, kind: str, content: str) -> dict[str, tuple[list[str], list[str]]]:
        """For each source of a kind: the contents of a few of its objects, and their main files."""
        names = [source.name for source in self._stored.values() if source.kind == kind]
        found = self._db.execute(f"""
            SELECT source, arg_min({content}, object_id, {_SAMPLE}), arg_min(files[1], object_id, {_SAMPLE})
            FROM objects WHERE {among("source", names)} AND {content} IS NOT NULL AND NOT missing
            GROUP BY source
        """).fetchall()
        return {name: (contents, files) for name, contents, files in found}

    def _new_name(self, name: str) -> str:
        name = stem = unicodedata.normalize("NFC", name) or "root"
        while name.casefold() in self._folded:
            name = f"{stem}-{next(self._numbers[stem])}"
        return name


def _by_content(samples: Mapping[str, list[str]]) -> dict[str, list[tuple[str, int]]]:
    found = defaultdict(list)
    for name, contents in samples.items():
        for content in set(contents):
            found[content].append((name, len(set(contents))))
    return found


def _sha256(file: ModelFile) -> str | None:
    try:
        return inspect(file).sha256
    except BadObject:
        return None
