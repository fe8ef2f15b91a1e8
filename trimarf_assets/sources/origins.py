"""What the lake knows of where its remote objects come from, and of what was read there."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from trimarf_assets.errors import Postponed, TrimarfError
from trimarf_assets.lake import query
from trimarf_assets.lake.schemas import DOWNLOADS, REMOVALS, SOURCES
from trimarf_assets.lake.store import Lake, among, literal
from trimarf_assets.sources import objaverse
from trimarf_assets.sources.addresses import bare, is_hidden
from trimarf_assets.sources.identity import Row

_WITNESSES = 3


def may_change(uri: str, kind: str) -> bool:
    """Whether other bytes may come to lie at a remote object's address. A data set's files are fixed."""
    return kind in ("manifest", "s3") and not (
        objaverse.GITHUB.fullmatch(uri) or objaverse.sketchfab_uid(uri)
    )


def record(lake: Lake, downloads: Iterable[Row]) -> None:
    """Commit rows of `downloads`."""
    by_batch = defaultdict(list)
    for row in downloads:
        by_batch[row["batch"]].append(row)
    for batch, rows in by_batch.items():
        removed = {row["object_id"] for row in lake.small_rows(REMOVALS.name)}
        if kept := [row for row in rows if row["object_id"] not in removed]:
            lake.replace_objects(DOWNLOADS, batch, pa.Table.from_pylist(kept, DOWNLOADS.schema))


def downloaded(db: query.Connection, object_ids: Collection[str]) -> dict[str, str]:
    """By object, the sha256 of its main file as it was read. The catalog has never seen a remote file."""
    sql = f"SELECT object_id, sha256s[1] FROM downloads WHERE {among('object_id', object_ids)}"
    return dict(db.execute(sql).fetchall())


class Origins:
    """For one step. A variant's objects come from where its lake's do."""

    def __init__(self, lake: Lake) -> None:
        self._given = lake
        self._addresses: dict[str, dict[str, str]] = {}
        self._reading = threading.Lock()

    def address(self, row: Row) -> str:
        """With the query string that only its manifest holds."""
        if not is_hidden(uri := row["uri"]):
            return uri
        from trimarf_assets.sources.manifest import addresses_in

        manifest = self._sources[row["source"]]["location"]
        with self._reading:
            if manifest not in self._addresses:
                try:
                    self._addresses[manifest] = addresses_in(Path(manifest))
                except TrimarfError as fault:
                    raise Postponed(f"Only their manifest has the whole addresses. {fault}") from None
        addresses = self._addresses[manifest]
        if address := addresses.get(uri) or addresses.get(bare(uri)):
            return address
        raise Postponed(f"{manifest} no longer lists {bare(uri)} as it did. `trimarf run` reads it again.")

    def unrecorded(self, objects: Sequence[Row]) -> set[str]:
        """The ids of those that may change, and of which the lake can't yet tell it."""
        watched = [row for row in objects if may_change(row["uri"], self._sources[row["source"]]["kind"])]
        if not watched:
            return set()
        db = query.connect(self._lake, {row["batch"] for row in watched})
        chosen = among("object_id", [row["object_id"] for row in watched])
        known = dict(db.execute(f"SELECT object_id, content_hash FROM downloads WHERE {chosen}").fetchall())
        return {row["object_id"] for row in watched if known.get(row["object_id"]) != row["content_hash"]}

    def record(self, downloads: Iterable[Row]) -> None:
        record(self._lake, downloads)

    def was_taken_down(self, row: Row, sha256: str) -> bool:
        """Before the object entered the lake, when nothing could tell its content."""
        return any(removal["removed_at"] < row["added_at"] for removal in self._removals.get(sha256, ()))

    def witnesses(self, row: Row, but: Iterable[str]) -> list[Row]:
        """A few other objects of its partition and host, first of all those that were drawn."""
        host = "/".join(row["uri"].split("/")[:3]) + "/"
        return query.rows(
            query.connect(self._lake, [row["batch"]]),
            f"""FROM objects ANTI JOIN failures USING (object_id)
            WHERE starts_with(uri, {literal(host)}) AND NOT {among("object_id", list(but))}
            ORDER BY object_id IN (SELECT object_id FROM renders) DESC, object_id DESC LIMIT {_WITNESSES}""",
        )

    @cached_property
    def _lake(self) -> Lake:
        return self._given.main

    @cached_property
    def _sources(self) -> dict[str, Row]:
        return {row["source"]: row for row in self._lake.small_rows(SOURCES.name)}

    @cached_property
    def _removals(self) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for removal in self._lake.small_rows(REMOVALS.name):
            for content in removal.get("contents") or ():
                found[content].append(removal)
        return found
