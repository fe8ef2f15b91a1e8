"""Which of the lake's objects each listed file is. Content decides before the name does."""

import hashlib
import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from trimarf_assets.sources.addresses import IS_REMOTE, is_remote

Row = dict[str, Any]

LIKENESS = f"if({IS_REMOTE}, coalesce(stamp, content_hash), content_hash)"
"""`likeness` in SQL."""


def place_id(source: str, key: str) -> str:
    """Of a path or an id in a source. An object's first place also gives it its `object_id`."""
    return hashlib.sha256(f"{source}\n{key}".encode()).hexdigest()[:24]


def place_of(row: Mapping[str, Any]) -> str:
    return row["place_id"] or row["object_id"]


def likeness(row: Mapping[str, Any]) -> str | None:
    """What an object is recognised by: its content or, if it is remote, what its source says of that."""
    return (is_remote(row["uri"]) and row.get("stamp")) or row.get("content_hash")


def contents(row: Mapping[str, Any]) -> set[str]:
    """All the digests under which its content may turn up."""
    return {likeness(row), row.get("content_hash"), row.get("sha256")} - {None}  # type: ignore[return-value]


class Identities:
    """Pairs the rows that were `found` with the `known` objects of their sources, in three rounds.

    1. An object is where it was, unchanged. An id that a manifest gives also counts as that.
    2. An object has moved: its content is in a new place, and no longer in the old one.
    3. An object has been edited: other content is in its place, and its own has turned up nowhere.

    What is left over is new. `left` gives the objects of any source that are like some rows, are not among
    some ids, and have left their place. `kinds` has each source's kind.
    """

    def __init__(
        self,
        found: Sequence[Row],
        known: Iterable[Row],
        left: Callable[[Sequence[Row], Collection[str]], Iterable[Row]],
        kinds: Mapping[str, str],
    ) -> None:
        self.before: dict[str, Row] = {}
        """By the place of a row that was found: its object, as the catalog has it."""
        self._taken: set[str] = set()
        at: dict[str, list[Row]] = defaultdict(list)
        for row in sorted(known, key=lambda row: row["missing"]):
            at[place_of(row)].append(row)
        for row in found:
            self._pair(row, (old for old in at[row["place_id"]] if _stays(row, old)))
        arrivals = [row for row in found if row["place_id"] not in self.before and likeness(row)]
        departed = sorted(left(arrivals, self._taken), key=lambda row: (row["missing"], row["uri"]))
        # Among exact copies, the one of the same name and source is the likeliest.
        self._move(arrivals, departed, lambda row: (row["source"], _name(row)))
        self._move(arrivals, departed, lambda row: (kinds[row["source"]], _name(row)))
        self._move(arrivals, departed, lambda row: row["source"])
        self._move(arrivals, departed, lambda row: kinds[row["source"]])
        for row in found:
            self._pair(row, at[row["place_id"]])

    def _move(
        self, arrivals: Sequence[Row], departed: Sequence[Row], also: Callable[[Row], Hashable]
    ) -> None:
        alike: dict[Hashable, deque[Row]] = defaultdict(deque)
        for old in departed:
            if old["object_id"] not in self._taken:
                alike[likeness(old), also(old)].append(old)
        for row in arrivals:
            if row["place_id"] not in self.before and (olds := alike.get((likeness(row), also(row)))):
                self._pair(row, [olds.popleft()])

    def _pair(self, row: Row, candidates: Iterable[Row]) -> None:
        old = next((old for old in candidates if old["object_id"] not in self._taken), None)
        if old and row["place_id"] not in self.before:
            self.before[row["place_id"]] = old
            self._taken.add(old["object_id"])


def new_id(place: str, taken: Collection[str]) -> str:
    """An object that has moved away keeps the id that it got from this place."""
    ids = (place_id(place, str(number)) if number else place for number in count())
    return next(id_ for id_ in ids if id_ not in taken)


def _stays(row: Row, old: Row) -> bool:
    return bool(row.get("has_id")) or likeness(row) in (None, likeness(old))


def _name(row: Row) -> str:
    return posixpath.basename(row["path"])
