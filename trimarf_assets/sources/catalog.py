"""Comparing the sources with the catalog, and writing the difference."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.blender import find_blender
from trimarf_assets.geometry.files import ModelFile, list_models
from trimarf_assets.lake import query
from trimarf_assets.lake.recipe import digest
from trimarf_assets.lake.schemas import OBJECTS, SOURCES
from trimarf_assets.lake.store import Lake, among, on_conflict
from trimarf_assets.settings.geometry import Limits
from trimarf_assets.sources.folder import facts
from trimarf_assets.sources.registry import Registry, Source, printable

BATCH_SIZE = 1000

Row = dict[str, Any]


class Survey:
    """The models now under some paths, beside what the catalog says of them. Making one writes nothing.

    With no paths it looks at all the lake's sources. `limit` keeps the first so many models.
    """

    def __init__(self, lake: Lake, paths: Sequence[Path] = (), limit: int | None = None) -> None:
        self._lake = lake
        settings = lake.settings_if_any()
        self._limits = settings.limits if settings else Limits()
        # Taken before the reads, so that a commit fails if another catalog run got in between.
        self._snapshots = {t.name: lake.delta(t.name) for t in (SOURCES, OBJECTS)} if settings else {}
        self._db = query.connect(lake, settings=settings) if settings else None
        self._registry = Registry(self._db)
        self._sources_before = dict(self._registry.sources)
        places = self._registry.select(paths) if paths else self._known_places()
        self._known: dict[str, Row] = {}
        if self._db:
            known = query.rows(self._db, f"FROM objects WHERE {among('source', places)} ORDER BY position")
            self._known = {row["object_id"]: row for row in known}

        self.found: dict[str, tuple[Source, str]] = dict(islice(self._list(places), limit))
        if paths and not self.found:
            raise TrimarfError(f"Found no 3D files in {', '.join(map(str, paths))}.")
        # A source with no files at all is more likely an unmounted disk than a deletion.
        listed = {source.name for source, _ in self.found.values()} if limit is None else set()
        self._gone = {
            object_id
            for object_id, row in self._known.items()
            if row["source"] in listed
            and object_id not in self.found
            and any(PurePosixPath(row["path"]).is_relative_to(place) for place in places[row["source"]])
        }

    @property
    def vanished(self) -> list[Source]:
        return [source for source in self._registry.sources.values() if not source.root.is_dir()]

    def is_current(self) -> bool:
        if self._registry.sources != self._sources_before or not self.found.keys() <= self._known.keys():
            return False
        return self.rows() == self._known

    def fresh(self) -> set[str]:
        """The objects that are new, or whose content has changed."""
        return {
            object_id
            for object_id in self.found
            if object_id not in self._known
            or self._describe(object_id)["content_hash"] != self._known[object_id]["content_hash"]
        }

    def rows(self) -> dict[str, Row]:
        """The catalog of these sources as it should be."""
        with ThreadPoolExecutor() as pool:
            found = dict(zip(self.found, pool.map(self._describe, self.found), strict=True))
        rows = {
            id_: row | {"missing": row["missing"] or id_ in self._gone} for id_, row in self._known.items()
        }
        rows |= found
        stems = Counter((row["source"], row["hint"]) for row in rows.values())
        for row in rows.values():
            row["source_id"] = row["hint"] if stems[row["source"], row["hint"]] == 1 else row["path"]
            row["uri"] = str(self._registry.sources[row["source"]].root / row["path"])
        self._place([row for row in rows.values() if "batch" not in row])
        self._link_copies([row for row in found.values() if row["first_batch"] is None])
        return rows

    def commit(self) -> int:
        """Returns how many objects are new or changed."""
        rows = self.rows()
        if self._registry.sources != self._sources_before:
            sources = [
                {"source": source.name, "location": str(source.root), "whole": source.whole}
                for source in self._registry.sources.values()
            ]
            table = pa.Table.from_pylist(sources, SOURCES.schema)
            self._lake.overwrite(SOURCES, table, "true", self._snapshots[SOURCES.name])
        changed = [row for object_id, row in rows.items() if row != self._known.get(object_id)]
        if batches := {row["batch"] for row in changed}:
            table = pa.Table.from_pylist([r for r in rows.values() if r["batch"] in batches], OBJECTS.schema)
            self._lake.overwrite(OBJECTS, table, among("batch", batches), self._snapshots[OBJECTS.name])
        return len(changed)

    def _known_places(self) -> dict[str, list[str]]:
        if not self._registry.sources or self._db is None:
            raise TrimarfError("The lake has no sources yet. Name a folder of 3D models.")
        single = query.rows(
            self._db,
            "SELECT source, list(DISTINCT coalesce(files[1], path)) AS files FROM objects "
            "JOIN sources USING (source) WHERE NOT whole GROUP BY source",
        )
        files = {row["source"]: sorted(row["files"]) for row in single}
        return {
            name: [""] if source.whole else files.get(name, [])
            for name, source in self._registry.sources.items()
        }

    def _list(self, places: dict[str, list[str]]) -> Iterator[tuple[str, tuple[Source, str]]]:
        seen: set[str] = set()
        for name, unders in places.items():
            source = self._registry.sources[name]
            inner = [s.root for s in self._registry.inside(source.root) if s != source]
            prefixes = tuple(f"{root.relative_to(source.root).as_posix()}/" for root in inner)
            for under in dict.fromkeys(unders):
                for path in list_models(source.root, under) if (source.root / under).exists() else ():
                    object_id = digest([name, _composed(path)])[:24]
                    # Below another source, only what this one already holds is its own.
                    if object_id not in seen and (object_id in self._known or not path.startswith(prefixes)):
                        seen.add(object_id)
                        yield object_id, (source, path)

    def _describe(self, object_id: str) -> Row:
        source, path = self.found[object_id]
        known = self._known.get(object_id)
        row = (known or {}) | facts(ModelFile(source.root, path), known, self._limits)
        if known is None or known["content_hash"] != row["content_hash"]:
            row["first_batch"] = None
        stem = _composed(PurePosixPath(path).stem)
        return row | {
            "object_id": object_id,
            "source": source.name,
            "path": printable(path),
            "hint": stem,
            "missing": False,
        }

    def _place(self, new: list[Row]) -> None:
        """Put each new object for good into its source's last batch, until that is full."""
        if not new:
            return
        sizes = Counter(row["source"] for row in self._known.values())
        start, now = query.count(self._db, "objects") if self._db else 0, datetime.now(UTC)
        for position, row in enumerate(new, start):
            batch = f"{_slug(row['source'])}-{sizes[row['source']] // BATCH_SIZE + 1:04d}"
            row.update(batch=batch, position=position, added_at=now, license=None)
            sizes[row["source"]] += 1

    def _link_copies(self, fresh: list[Row]) -> None:
        first: dict[str, str] = {}
        if self._db and fresh:
            hashes = among("content_hash", {row["content_hash"] for row in fresh if row["content_hash"]})
            sql = f"SELECT content_hash, arg_min(batch, position) FROM objects WHERE {hashes} GROUP BY ALL"
            first = dict(self._db.execute(sql).fetchall())
        for row in fresh:
            row["first_batch"] = first.setdefault(row["content_hash"] or row["object_id"], row["batch"])


@on_conflict
def update_catalog(lake: Lake, paths: Sequence[Path] = (), limit: int | None = None) -> int:
    """Returns how many objects are new or changed."""
    return Survey(lake, paths, limit).commit()


def retry_with_blender(lake: Lake) -> None:
    """Make the objects that failed for want of Blender pending again, if it is here now."""
    if find_blender() and query.count(query.connect(lake), "failures WHERE kind = 'needs_blender'"):
        lake.forget_failures("error_kind = 'needs_blender'")


def _composed(text: str) -> str:
    """macOS and Linux spell an accent differently, and an object keeps its id between them."""
    return unicodedata.normalize("NFC", printable(text))


def _slug(source: str) -> str:
    """A name that is safe as a folder and as a Dagster partition key, and still the source's alone."""
    plain = unicodedata.normalize("NFKD", source).encode("ascii", "ignore").decode()
    slug = re.sub(r"[^a-z0-9_]+", "-", plain.lower()).strip("-")[:40] or "source"
    return slug if slug == source else f"{slug}-{digest(source)[:6]}"
