"""The object that an edit starts from: a file or one of a lake's objects, with its licence and its views."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from trimarf_assets.agents.subject import Row, Subject
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.engine.mesh_work import as_drawn, standing
from trimarf_assets.engine.one_file import catalog_of, catalog_row, rows_of_objects
from trimarf_assets.engine.tools import Toolbox
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.cameras import Camera
from trimarf_assets.geometry.provenance import Provenance, stated_in
from trimarf_assets.geometry.scene import Scene
from trimarf_assets.geometry.upright import rotation
from trimarf_assets.lake import query
from trimarf_assets.lake.replies import SUBJECT, open_replies
from trimarf_assets.lake.schemas import OBJECTS
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.settings.geometry import Sitting
from trimarf_assets.sources.made import origin_of
from trimarf_assets.sources.origins import downloaded


@dataclass(frozen=True)
class Sitter:
    """What `geometry.sitting` gives."""

    scene: Scene
    cameras: list[Camera]
    pictures: list[np.ndarray]
    depths: list[np.ndarray]
    provenance: Provenance
    """For whatever is made from it."""

    @property
    def placement(self) -> np.ndarray:
        """(4, 4), from the unit ball back to the file's place and size, but with Y up and in metres."""
        upright = np.eye(4)
        upright[:3, :3] = rotation(self.scene.up) * (self.scene.metres_per_unit or 1)
        return upright @ np.linalg.inv(self.scene.transform)


class Workshop:
    """The models and workers of one command. The lake need not exist, and its settings are not changed."""

    def __init__(self, lake: Lake, profiles: Sequence[str], pairs: Sequence[str], scratch: Path) -> None:
        change = Change(lake, profiles, pairs)
        self.lake = lake if change.before else None
        self.settings, self.scratch = change.settings, scratch
        self.replies = open_replies(self.lake or open_lake(scratch), f"edit-{uuid.uuid4().hex}")
        self.tools = Toolbox(self.settings, self.replies, self.lake)

    def original(self, name: str) -> Sitter:
        """`name` is a file's path, or else an `object_id` or a `source_id`."""
        if (path := Path(os.path.expanduser(name))).exists():  # noqa: PTH111 (pathlib's raises for "~an id")
            return self._file(path)
        if not (self.lake and (found := query.objects_named(query.connect(self.lake), name))):
            raise TrimarfError(f"There is no file, and no object in a lake, named {name!r}.")
        row = min(found, key=lambda row: row["missing"])
        db = query.connect(self.lake, [row["batch"]])
        sitter = self._begin(*as_drawn(db, [row]))
        if row["sha256"] is None:
            sitter.provenance.made_from[:0] = downloaded(db, [row["object_id"]]).values()
        return sitter

    def drawn(self, glb: bytes) -> list[np.ndarray]:
        """Views of a result, as a run would read it."""
        (path := self.scratch / "result.glb").write_bytes(glb)
        row = catalog_row(path, self.settings) | {"object_id": "result"}
        return self._sit(standing(row, [])).pictures

    def _file(self, path: Path) -> Sitter:
        row = catalog_row(path, self.settings) | {"object_id": "none"}
        # The lake may know its licence.
        for known in sorted(self._copies(row), key=lambda known: known["uri"] != row["uri"])[:1]:
            row |= {column: known[column] for column in ("object_id", "license", "metadata", "up")}
        [rows] = rows_of_objects(catalog_of([row]), self.settings, ["orientations"], self.replies)
        if isinstance(rows, BadObject):
            raise TrimarfError(f"Can't read {path}: {rows}")
        sitter = self._begin(standing(row, rows["orientations"].to_dicts()))
        license_, credit = stated_in(path)
        sitter.provenance.license = sitter.provenance.license or license_
        sitter.provenance.credit = sitter.provenance.credit or credit
        return sitter

    def _copies(self, row: Row) -> list[Row]:
        alike = among("content_hash", [row["content_hash"] or ""])
        sql = f"FROM objects WHERE {alike} ORDER BY missing, position"
        return query.rows(query.connect(self.lake), sql) if self.lake else []

    def _begin(self, original: Subject) -> Sitter:
        [row] = original.rows(OBJECTS.name)
        # By content, as the file may enter the lake only later, and be taken down then.
        SUBJECT.set(row["sha256"] or row["object_id"])
        return self._sit(original)

    def _sit(self, subject: Subject) -> Sitter:
        [row] = subject.rows(OBJECTS.name)
        if row["error"]:
            raise TrimarfError(f"Can't read {row['uri']}: {row['error']}")
        [outcome] = self.tools.meshes([subject], Sitting())
        self.tools.fetcher.finish()
        if not (isinstance(outcome, list) and outcome):
            raise TrimarfError(f"Can't read {row['uri']}: {outcome or 'It has changed since the last run.'}")
        provenance = origin_of(row)
        provenance.made_from[:0] = filter(None, [row["sha256"]])
        return Sitter(**outcome[0], provenance=provenance)


@contextmanager
def open_workshop(lake: Lake, profiles: Sequence[str] = (), pairs: Sequence[str] = ()) -> Iterator[Workshop]:
    with TemporaryDirectory(prefix="trimarf-", ignore_cleanup_errors=True) as scratch:
        yield Workshop(lake, profiles, pairs, Path(scratch))
