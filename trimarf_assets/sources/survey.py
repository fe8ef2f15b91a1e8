"""Listing the sources into one DuckDB table, whatever their kind and size."""

import io
import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow.json import ParseOptions, ReadOptions, read_json

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS, SOURCES
from trimarf_assets.lake.state import State
from trimarf_assets.lake.store import Lake, among, literal
from trimarf_assets.sources.census import DESCRIPTION, Census, on_disk
from trimarf_assets.sources.identity import Row
from trimarf_assets.sources.layouts import REMOTE_CONTENT
from trimarf_assets.sources.registry import Registry, Source
from trimarf_assets.sources.spec import DATA_SETS, MANIFESTS, Spec, subset

MEMORY = "1200MB"
"""Beyond this DuckDB spills to the temporary folder."""
_GIVEN = pa.schema([column.field for column in DESCRIPTION] + [("seen", pa.bool_())])


class Survey:
    """What some sources hold now, in the table `listed` of `db`. Making one writes nothing to the lake.

    With no specs it looks at all the lake's sources, or at those of some `kinds`. `limit` keeps the first
    so many models. A `glance` reads no model: it is only good for telling whether to look properly.
    """

    def __init__(
        self,
        lake: Lake,
        state: State,
        specs: Sequence[Spec] = (),
        limit: int | None = None,
        kinds: Collection[str] | None = None,
        glance: bool = False,
    ) -> None:
        self.lake, self._settings, self._limit = lake, state.settings, limit
        exists = lake.settings_if_any() is not None
        # Taken before the reads, so that a commit fails if another catalog run got in between.
        self.versions = {t.name: lake.delta(t.name).version() if exists else 0 for t in (SOURCES, OBJECTS)}
        self.db = query.connect(lake, None if exists else (), state)
        columns = ", ".join(f'"{column.name}" {column.type}' for column in DESCRIPTION)
        self.db.execute(f"SET memory_limit = '{MEMORY}'; CREATE TEMP TABLE listed ({columns}, seen BOOLEAN)")
        self._registry = Registry(self.db)
        self._census = census = Census(self.db, self._registry, state.settings, glance)
        self.size = 0
        self.notes: list[str] = []
        """What the user should know of things that were left out."""
        self.faults: list[str] = []
        """Why sources or files could not be read just now. Their objects stay as they were."""
        if not (specs or kinds or self._registry.sources):
            raise TrimarfError("The lake has no sources yet. Name a folder of 3D models.")
        if specs:
            self._list_named(specs)
        else:
            self._list_known(kinds)
        self._drop_refused()
        self.db.register("given", _as_table(census.rows()))
        self.db.execute("""
            INSERT INTO listed BY NAME
            SELECT * REPLACE (coalesce(seen, true) AS seen, coalesce(missing, false) AS missing) FROM given
        """)
        self.size = query.count(self.db, "listed WHERE seen")
        self.refusals, self.confirmed, self.unread = (
            census.refusals,
            census.confirmed,
            census.inspector.unread,
        )
        self.notes += census.notes + self._listed_twice()
        self.faults += census.inspector.faults
        if census.refused:
            self.notes.append(f"Left out, as taken down: {census.refused:,} of the files.")

    @property
    def changed_sources(self) -> list[Source] | None:
        """All the sources, if any of them is new or has changed."""
        return list(self._registry.sources.values()) if self._registry.has_changed else None

    def found(self) -> pa.ChunkedArray:
        return self.db.sql("SELECT object_id FROM listed WHERE seen").to_arrow_table()["object_id"]

    def _list_named(self, specs: Sequence[Spec]) -> None:
        named = list(self._named(specs))
        self._census.expect(source for source, _ in named if isinstance(source, Source))
        empty = [_why_empty(source, places) for source, places in named if self._list(source, places)]
        if not self.size:
            causes = [*self._census.inspector.faults, *self.notes, *self._census.notes]
            raise TrimarfError(" ".join([*empty, *causes[:1]]))
        self.notes += empty

    def _list_known(self, kinds: Collection[str] | None) -> None:
        sources = [source for source in self._registry.sources.values() if not kinds or source.kind in kinds]
        self._census.expect(sources)
        for source in sources:
            has_objects = any(not row["missing"] for row in self._census.held(source))
            if source.has_vanished:
                self.notes += [f"The source {source.root} is gone. Its rows are kept."] * has_objects
                continue
            try:
                if self._list(source, places := self._places(source)) and has_objects:
                    self.notes.append(f"{_why_empty(source, places)} Its rows are kept.")
            except TrimarfError as fault:
                self.faults.append(str(fault))

    def _named(self, specs: Sequence[Spec]) -> Iterator[tuple[Source | Spec, Sequence[str]]]:
        """Each source, with the places in it or the selections of it."""
        paths = [Path(spec.location) for spec in specs if spec.kind == "folder"]
        yield from ((self._registry.sources[name], at) for name, at in self._registry.select(paths).items())
        for spec in specs:
            if spec.kind in DATA_SETS and self._limit:
                # Remembered, or the next refresh would catalogue the whole data set.
                spec = replace(spec, location=f"{spec.location},limit={self._limit}".lstrip(","))
            if spec.kind == "manifest":
                yield self._registry.find(spec.kind, spec.location) or spec, [""]
            elif spec.kind != "folder":
                yield self._registry.add(spec), [spec.location]

    def _places(self, source: Source) -> list[str]:
        if source.kind in DATA_SETS:
            # A list of ids that has been deleted leaves its objects as they are.
            lists = {text: subset(Spec(source.kind, text)).ids for text in source.selections}
            return [text for text, ids in lists.items() if ids is None or ids.exists()]
        return [""] if source.whole else sorted(set(map(on_disk, self._census.held(source))))

    def _list(self, source: Source | Spec, places: Sequence[str]) -> bool:
        """Returns whether it was listed and has nothing."""
        room, before = self._limit and max(0, self._limit - self.size), self.size
        if room == 0:
            return False
        if isinstance(source, Source) and source.kind in DATA_SETS:
            for place in places:
                self.size += self._list_data_set(source, place)
        else:
            self.size += self._census.add(source, places, room)
        return self.size == before and not self._census.inspector.unread

    def _list_data_set(self, source: Source, place: str) -> int:
        from trimarf_assets.sources.data_sets import data_set
        from trimarf_assets.sources.web import Web

        try:
            select = data_set(self.db, Spec(source.kind, place), Web(self._settings.downloads), self.notes)
            return self.db.execute(f"""
                INSERT INTO listed BY NAME
                SELECT
                    *,
                    {literal(source.name)} AS source,
                    left(sha256(concat({literal(source.name)}, chr(10), source_id)), 24) AS object_id,
                    true AS seen,
                    false AS missing,
                    if(error IS NULL, NULL, 'bad_id') AS error_kind,
                    if(error IS NULL, {REMOTE_CONTENT}, NULL) AS content_hash
                FROM ({select})
            """).fetchall()[0][0]
        except (duckdb.InvalidInputException, duckdb.BinderException) as error:
            raise TrimarfError(
                f"An index of {source.name} is damaged: {str(error).splitlines()[0]}"
            ) from None

    def _listed_twice(self) -> list[str]:
        """Of the files that enter the lake for a second time, through another source."""
        sources = self._registry.sources.values()
        local = [source.name for source in sources if source.kind in ("folder", "manifest")]
        if len(local) < 2 or all(source.kind != "manifest" for source in sources):
            return []
        pairs = self.db.execute(f"""
            WITH here AS (
                SELECT source, uri, object_id NOT IN (SELECT object_id FROM objects) AS is_new FROM (
                    SELECT object_id, source, uri, missing FROM listed
                    UNION ALL
                    SELECT object_id, source, uri, missing FROM objects ANTI JOIN listed USING (object_id)
                )
                WHERE NOT missing AND {among("source", local)}
            )
            SELECT first.source, second.source, count(DISTINCT uri), min(uri)
            FROM here AS first JOIN here AS second USING (uri)
            WHERE second.is_new AND first.source <> second.source
                AND (NOT first.is_new OR first.source < second.source)
            GROUP BY ALL ORDER BY ALL
        """).fetchall()
        return [
            f"The sources `{first}` and `{second}` both list {files:,} of the files, such as {example}. "
            "Each of those becomes two objects, which are reviewed apart, and a manifest's columns go only "
            "to its own. An XMP sidecar beside the file has the columns of both. "
            "For one object a file, give only one of the sources to a new lake."
            for first, second, files, example in pairs
        ]

    def _drop_refused(self) -> None:
        """Of the data sets' rows: the repeated, and what was taken down, but for copies in the catalog."""
        if query.count(self.db, "listed"):
            self.db.execute("""
                DELETE FROM listed WHERE rowid NOT IN (
                    SELECT min(rowid) FROM listed ANTI JOIN removals USING (object_id) GROUP BY object_id
                );
                DELETE FROM listed WHERE object_id IN (
                    SELECT object_id
                    FROM (FROM listed WHERE sha256 IN (SELECT unnest(contents) FROM removals))
                    ANTI JOIN objects USING (object_id, sha256)
                )
            """)


def _why_empty(source: Source | Spec, places: Sequence[str]) -> str:
    if source.kind in DATA_SETS:
        return f"Found no objects in {Spec(source.kind, next(iter(places), ''))}."
    path = Path(source.location, *places[:1]) if source.kind == "folder" else None
    if path and path.is_file() and path.suffix.lower() != ".zip":
        return (
            f"{path} is neither a 3D file nor a manifest. "
            f"Save a list of models as one of: {', '.join(MANIFESTS)}."
        )
    if path and os.access(path, os.R_OK) and path.is_dir() and not any(path.iterdir()):
        return f"Found no 3D files in {path}: it is empty. If a disk belongs there, mount it."
    return f"Found no 3D files in {path or source.location}."


def _as_table(rows: Sequence[Row]) -> pa.Table:
    """Not `from_pylist`, which imports pandas: a fifth of a run that has nothing to do."""
    if not rows:
        return pa.Table.from_batches([], _GIVEN)
    lines, names = io.BytesIO(), _GIVEN.names
    lines.writelines(json.dumps({name: row.get(name) for name in names}).encode() + b"\n" for row in rows)
    lines.seek(0)
    return read_json(lines, ReadOptions(block_size=2**24), ParseOptions(explicit_schema=_GIVEN))
