"""Listing the sources into one DuckDB table, whatever their kind and size."""

import io
import json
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
from trimarf_assets.sources.folder import Row, folder_rows
from trimarf_assets.sources.layouts import SELF_CONTAINED
from trimarf_assets.sources.registry import Registry, Source
from trimarf_assets.sources.spec import DATA_SETS, Spec, selection

MEMORY = "1200MB"
"""Beyond this DuckDB spills to the temporary folder."""
PLACEMENT = ("batch", "first_batch", "position", "added_at")
DESCRIPTION = [column for column in OBJECTS.columns if column.name not in PLACEMENT]
_GIVEN = pa.schema(
    [("key", pa.string()), ("seen", pa.bool_())]
    + [column.field for column in DESCRIPTION if column.name not in ("object_id", "source")]
)


class Survey:
    """What some sources hold now, in the table `listed` of `db`. Making one writes nothing to the lake.

    With no specs it looks at all the lake's sources, or at those of some `kinds`. `limit` keeps the first
    so many models.
    """

    def __init__(
        self,
        lake: Lake,
        state: State,
        specs: Sequence[Spec] = (),
        limit: int | None = None,
        kinds: Collection[str] | None = None,
    ) -> None:
        self.lake, self._settings, self._limit = lake, state.settings, limit
        exists = lake.settings_if_any() is not None
        # Taken before the reads, so that a commit fails if another catalog run got in between.
        self.versions = {t.name: lake.delta(t.name).version() if exists else 0 for t in (SOURCES, OBJECTS)}
        self.db = query.connect(lake, None if exists else (), state)
        columns = ", ".join(f'"{column.name}" {column.type}' for column in DESCRIPTION)
        self.db.execute(f"SET memory_limit = '{MEMORY}'; CREATE TEMP TABLE listed ({columns}, seen BOOLEAN)")
        self._registry = Registry(self.db)
        self._before = dict(self._registry.sources)
        self.complete: list[str] = []
        """The sources of which `listed` has every object that is still there."""
        self.size = 0
        if not (specs or kinds or self._before):
            raise TrimarfError("The lake has no sources yet. Name a folder of 3D models.")
        for source, places in self._named(specs) if specs else self._known(kinds):
            if self._room != 0:
                self._list(source, places)
        if specs and not self.size:
            raise TrimarfError(f"Found no 3D files in {', '.join(map(str, specs))}.")
        first = "SELECT min(rowid) FROM listed ANTI JOIN removals USING (object_id) GROUP BY object_id"
        self.db.execute(f"DELETE FROM listed WHERE rowid NOT IN ({first})")
        self.size = query.count(self.db, "listed WHERE seen")

    @property
    def vanished(self) -> list[Source]:
        return [source for source in self._registry.sources.values() if source.has_vanished]

    @property
    def changed_sources(self) -> list[Source] | None:
        """All the sources, if any of them is new or has changed."""
        return None if self._registry.sources == self._before else list(self._registry.sources.values())

    def found(self) -> pa.ChunkedArray:
        return self.db.sql("SELECT object_id FROM listed WHERE seen").to_arrow_table()["object_id"]

    @property
    def _room(self) -> int | None:
        return self._limit and max(0, self._limit - self.size)

    def _named(self, specs: Sequence[Spec]) -> Iterator[tuple[Source, Sequence[str]]]:
        """Each source, with the places in it or the selections of it."""
        paths = [Path(spec.location) for spec in specs if spec.kind == "folder"]
        yield from ((self._registry.sources[name], at) for name, at in self._registry.select(paths).items())
        for spec in specs:
            if spec.kind in DATA_SETS and self._limit:
                # Remembered, or the next refresh would catalogue the whole data set.
                spec = replace(spec, location=f"{spec.location},limit={self._limit}".lstrip(","))
            if spec.kind != "folder":
                yield self._registry.add(spec), [spec.location]

    def _known(self, kinds: Collection[str] | None) -> Iterator[tuple[Source, Sequence[str]]]:
        for source in self._before.values():
            if source.has_vanished or (kinds and source.kind not in kinds):
                continue
            if source.kind in DATA_SETS:
                # A list of ids that has been deleted leaves its objects as they are.
                lists = {text: selection(Spec(source.kind, text)).ids for text in source.selections}
                yield source, [text for text, ids in lists.items() if ids is None or ids.exists()]
            elif source.whole:
                yield source, [""]
            else:
                yield source, sorted({(row["files"] or [row["path"]])[0] for row in self._catalog(source)})

    def _list(self, source: Source, places: Sequence[str]) -> None:
        if source.kind in DATA_SETS:
            from trimarf_assets.sources.data_sets import data_set
            from trimarf_assets.sources.web import Web

            for place in places:
                try:
                    self._insert(
                        source, data_set(self.db, Spec(source.kind, place), Web(self._settings.downloads))
                    )
                except (duckdb.InvalidInputException, duckdb.BinderException) as error:
                    raise TrimarfError(
                        f"An index of {source.name} is damaged: {str(error).splitlines()[0]}"
                    ) from None
            return
        rows = self._rows(source, places)
        self.db.register("given", _as_table(rows))
        self._insert(source, "FROM given")
        if rows and self._limit is None and source.kind != "folder":
            self.complete.append(source.name)

    def _rows(self, source: Source, places: Sequence[str]) -> list[Row]:
        # Imported on demand, as they are slow to load and most runs have only folders.
        if source.kind == "s3":
            from trimarf_assets.sources.s3_prefix import prefix_rows

            return prefix_rows(source.location, {row["path"] for row in self._catalog(source)}, self._room)
        known, limits = self._catalog(source), self._settings.limits
        if source.kind == "manifest":
            from trimarf_assets.sources.manifest import manifest_rows

            return manifest_rows(source.root, {row["uri"]: row for row in known}, limits, self._room)
        inner = [other.root for other in self._registry.inside(source.root) if other.name != source.name]
        return folder_rows(source.root, places, inner, known, limits, self._room)

    def _catalog(self, source: Source) -> list[Row]:
        described = f"SELECT * EXCLUDE ({', '.join(PLACEMENT)}) FROM objects"
        return query.rows(self.db, f"{described} WHERE source = {literal(source.name)} ORDER BY position")

    def _insert(self, source: Source, select: str) -> None:
        """Work out what a listing leaves open. A remote file is known by its digest or its address."""
        self.db.register("no_rows", _as_table([]))
        kind = r"lower(regexp_extract(path, '\.[^./]*$'))"
        self.db.execute(f"""
            INSERT INTO listed BY NAME
            SELECT
                * EXCLUDE (key, seen, missing, content_hash, error_kind),
                {literal(source.name)} AS source,
                left(sha256(concat({literal(source.name)}, chr(10), key)), 24) AS object_id,
                coalesce(seen, true) AS seen,
                coalesce(missing, false) AS missing,
                coalesce(error_kind, if(error IS NULL, NULL, 'bad_id')) AS error_kind,
                coalesce(content_hash, CASE
                    WHEN error IS NOT NULL THEN NULL
                    WHEN sha256 IS NOT NULL AND {among(kind, SELF_CONTAINED)}
                        THEN sha256({kind} || ' ' || sha256)
                    ELSE sha256(concat(uri, ' ', sha256))
                END) AS content_hash
            FROM (({select}) UNION ALL BY NAME FROM no_rows)
        """)
        self.size = query.count(self.db, "listed WHERE seen")


def _as_table(rows: Sequence[Row]) -> pa.Table:
    """Not `from_pylist`, which imports pandas: a fifth of a run that has nothing to do."""
    if not rows:
        return pa.Table.from_batches([], _GIVEN)
    lines, names = io.BytesIO(), _GIVEN.names
    lines.writelines(json.dumps({name: row.get(name) for name in names}).encode() + b"\n" for row in rows)
    lines.seek(0)
    return read_json(lines, ReadOptions(block_size=2**24), ParseOptions(explicit_schema=_GIVEN))
