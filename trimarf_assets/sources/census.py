"""The objects of folders, manifests and S3 prefixes: listing them, and telling which is which."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

import pyarrow as pa

from trimarf_assets.errors import TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import among
from trimarf_assets.settings import Settings
from trimarf_assets.sources.addresses import is_remote, stored
from trimarf_assets.sources.folder import Found, folder_rows, located, with_ids
from trimarf_assets.sources.identity import LIKENESS, Identities, Row, likeness, new_id, place_id, place_of
from trimarf_assets.sources.inspector import Inspector
from trimarf_assets.sources.refusals import Refusals
from trimarf_assets.sources.registry import Registry, Source
from trimarf_assets.sources.spec import DATA_SETS, Spec

PLACEMENT = ("batch", "first_batch", "position", "added_at", "export_id")
"""The columns of `objects` that are given when the catalog is written. A listing gives the others."""
DESCRIPTION = [column for column in OBJECTS.columns if column.name not in PLACEMENT]
_DESCRIBED = ", ".join(f'"{column.name}"' for column in DESCRIPTION)


class Census:
    """Sources are added one at a time, and `rows` then compares them all with the catalog, so that an
    object is followed from one source into another.
    """

    def __init__(self, db: query.Connection, registry: Registry, settings: Settings, glance: bool) -> None:
        self._db, self._registry, self._settings, self._glance = db, registry, settings, glance
        self.inspector, self.refusals = Inspector(settings.limits, glance), Refusals(db)
        self._found: dict[str, Found] = {}
        self._catalog: dict[str, list[Row]] = {}
        self._failed = cache(lambda: self._ids("failures", self._sources_of("manifest")))
        self.notes: list[str] = []
        self.confirmed: list[Row] = []
        """Rows of `downloads` to write again."""
        self.refused = 0

    def add(self, source: Source | Spec, places: Sequence[str], limit: int | None) -> int:
        """Returns how many objects it shows. A Spec is a manifest that is new at its place."""
        if isinstance(source, Spec):
            found = self._manifest(Path(source.location), self._of_vanished_manifests, limit)
            source = self._registry.add(source, [likeness(row) for row in found.rows])
        else:
            found = self._list(source, places, limit)
        # A source with nothing in it is more likely an unmounted disk than a deletion.
        if limit is not None or not found.rows:
            found.covers = lambda row: False
        self._found[source.name] = found
        if found.headings is not None:
            self._registry.set_headings(source, found.headings)
        self.notes += found.notes
        return len(found.rows)

    def held(self, source: Source) -> list[Row]:
        """Its objects in the catalog, the missing ones first."""
        self.expect([source])
        return self._catalog[source.name]

    def expect(self, sources: Iterable[Source]) -> None:
        """Read the objects of many sources with one query. A data set's are too many, and never move."""
        unread = {source.name: source.kind for source in sources if source.name not in self._catalog}
        self._catalog |= {name: [] for name in unread}
        if names := [name for name, kind in unread.items() if kind not in DATA_SETS]:
            chosen = f"SELECT {_DESCRIBED} FROM objects WHERE {among('source', names)}"
            for row in query.rows(self._db, f"{chosen} ORDER BY NOT missing, position"):
                self._catalog[row["source"]].append(row)

    def rows(self) -> list[Row]:
        """The objects that were found, and with `seen` false the others of the same sources."""
        found = [row for name, listing in self._found.items() for row in _placed(name, listing.rows)]
        known = [row for name in self._found for row in self.held(self._registry.sources[name])]
        kinds = {name: source.kind for name, source in self._registry.sources.items()}
        unrefused = [row for row in found if not self.refusals.is_known(row)]
        before = Identities(unrefused, known, self._left, kinds).before
        kept = [row for row in unrefused if not self.refusals.refuses(row, before.get(row["place_id"]))]
        self.refused = len(found) - len(kept)
        taken = {row["object_id"] for row in known}
        if any(row["place_id"] not in before for row in kept):
            taken |= self._ids("objects WHERE place_id IS NOT NULL") | self._ids("removals")
        for row in kept:
            old = before.get(row["place_id"])
            row["object_id"] = old["object_id"] if old else new_id(row["place_id"], taken)
        self._settle_remote([(row, before[row["place_id"]]) for row in kept if row["place_id"] in before])
        ids, places = {row["object_id"] for row in kept}, {row["place_id"] for row in found}
        rest = [row for name in self._found for row in self._rest(name, ids, places)]
        return [
            row | {"place_id": None} if row["place_id"] == row["object_id"] else row for row in kept
        ] + rest

    def _list(self, source: Source, places: Sequence[str], limit: int | None) -> Found:
        known = self.held(source)
        if source.kind == "s3":
            # Imported on demand, as they are slow to load and most runs have only folders.
            from trimarf_assets.sources.s3_prefix import prefix_rows

            return prefix_rows(source.location, {row["path"] for row in known}, limit)
        if source.kind == "manifest":
            return self._manifest(source.root, {stored(row["uri"]): row for row in known}, limit)
        inner = [other.root for other in self._registry.inside(source.root) if other.name != source.name]
        return folder_rows(source.root, places, inner, known, self.inspector, limit)

    def _manifest(self, path: Path, known: dict[str, Row], limit: int | None) -> Found:
        from trimarf_assets.sources.manifest import manifest_rows

        return manifest_rows(path, known, self._failed, self.inspector, limit)

    def _left(self, arrivals: Sequence[Row], paired: Collection[str]) -> Iterator[Row]:
        """Those that no listing has covered are looked for now."""
        if not (wanted := {likeness(row) for row in arrivals}):
            return
        self._db.register("wanted", pa.table({"likeness": list(wanted)}))
        holders = self._db.execute(f"""
            SELECT DISTINCT source FROM objects
            WHERE {among("source", self._sources_of("folder", "manifest", "s3"))}
                AND {LIKENESS} IN (FROM wanted)
        """).fetchall()
        self.expect(self._registry.sources[name] for (name,) in holders)
        for (name,) in sorted(holders):
            rows = self._catalog[name]
            covers = self._found[name].covers if name in self._found else lambda row: False
            alike = [row for row in rows if likeness(row) in wanted and row["object_id"] not in paired]
            yield from filter(covers, alike)
            if unsure := [row for row in alike if not covers(row)]:
                yield from self._gone(self._registry.sources[name], unsure)

    def _gone(self, source: Source, rows: list[Row]) -> list[Row]:
        if source.has_vanished:
            return rows
        try:
            now = self._list(source, [on_disk(row) for row in rows], None)
        except TrimarfError:
            return []
        there = {(row["place_id"], likeness(row)) for row in _placed(source.name, now.rows)}
        places = ((row, place_of(row)) for row in rows if now.covers(row))
        return [row for row, place in places if not {(place, likeness(row)), (place, None)} & there]

    def _rest(self, name: str, ids: Collection[str], places: Collection[str]) -> list[Row]:
        """A source's objects that were not found. A folder's are named here, among all the others."""
        source, found = self._registry.sources[name], self._found[name]
        rest: list[Row] = [
            row | {"seen": False, "missing": row["missing"] or found.covers(row) or place_of(row) in places}
            for row in self.held(source)
            if row["object_id"] not in ids
        ]
        for row in rest:
            row |= located(source.root, row["path"]) if source.kind == "folder" else _without_query(row)
        if source.kind == "folder":
            with_ids(found.rows + rest)
        return rest

    def _settle_remote(self, pairs: Sequence[tuple[Row, Row]]) -> None:
        """A remote object keeps its content until its source or its host shows other bytes."""
        pairs = [(row, old) for row, old in pairs if is_remote(row["uri"]) and is_remote(old["uri"])]
        if not pairs:
            return
        from trimarf_assets.sources.rechecking import Recheck

        sources = among("source", {old["source"] for _, old in pairs})
        current = f"FROM downloads SEMI JOIN (FROM objects WHERE {sources}) USING (object_id, content_hash)"
        downloads = {row["object_id"]: row for row in query.rows(self._db, current)}
        etags = {name: found.etags for name, found in self._found.items() if found.etags is not None}
        to_check = []
        for row, old in pairs:
            was_read = row["object_id"] in downloads
            if row["source"] in etags:
                is_same = likeness(row) == likeness(old) or row["content_hash"] == old["content_hash"]
            else:
                is_same = row.get("sha256") == old["sha256"] and (
                    was_read or row["uri"] == stored(old["uri"])
                )
            if is_same:
                row["content_hash"] = old["content_hash"]
                # A glance asks no host about single files.
                if was_read and (row["source"] in etags or not self._glance):
                    to_check.append(row)
        recheck = Recheck(self._settings, etags, self._glance)
        recheck.run(to_check, downloads)
        self.confirmed = recheck.confirmed
        self.notes += [
            f"Can't tell whether files have changed at {why}." for why in recheck.unreachable.values()
        ]

    def _ids(self, relation: str, sources: Collection[str] | None = None) -> set[str]:
        only = "" if sources is None else f"WHERE {among('source', sources)}"
        return {id_ for (id_,) in self._db.execute(f"SELECT object_id FROM {relation} {only}").fetchall()}

    def _sources_of(self, *kinds: str) -> list[str]:
        return [name for name, source in self._registry.sources.items() if source.kind in kinds]

    @cached_property
    def _of_vanished_manifests(self) -> dict[str, Row]:
        """Their objects, by uri. A manifest that is new at its place may be one of them, renamed."""
        sources = [s for s in self._registry.sources.values() if s.kind == "manifest" and s.has_vanished]
        self.expect(sources)
        return {stored(row["uri"]): row for source in sources for row in self.held(source)}


def _placed(source: str, rows: list[Row]) -> list[Row]:
    for row in rows:
        row |= {"source": source, "place_id": place_id(source, row["key"])}
    return rows


def on_disk(row: Row) -> str:
    return (row["files"] or [row["path"]])[0]


def _without_query(row: Row) -> Row:
    return {"uri": stored(row["uri"])} | (
        {"source_id": stored(row["uri"])} if row["source_id"] == row["uri"] else {}
    )
