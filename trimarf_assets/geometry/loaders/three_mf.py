"""3MF, with its materials and production extensions."""

import io
import posixpath
import zipfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import check_size, check_triangles, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import from_polygons
from trimarf_assets.geometry.loaders.three_mf_colors import Palette
from trimarf_assets.geometry.loaders.three_mf_slicers import NOT_PRINTED, Project
from trimarf_assets.geometry.loaders.three_mf_xml import Attributes, Document, Resource, parse
from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.geometry.spelling import number
from trimarf_assets.geometry.storage import fold
from trimarf_assets.geometry.textures import Picture

_METRES = {
    "micron": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "foot": 0.3048,
    "meter": 1.0,
}
_DEEPEST = 64


class _Use(NamedTuple):
    """An object in one of the package's model files, and the filament that a slicer gives it."""

    file: str
    id: str
    filament: int


def load(bundle: Bundle) -> Model:
    if bundle.data.startswith(b"PK") and not zipfile.is_zipfile(io.BytesIO(bundle.data)):
        raise cut_short("its table of contents is missing")
    return _Package(bundle).model()


class _Package:
    def __init__(self, bundle: Bundle) -> None:
        self._limits = bundle.limits
        self._zip = zipfile.ZipFile(io.BytesIO(bundle.data))
        check_size(sum(member.file_size for member in self._zip.infolist()), bundle.limits)
        self._members = {_part_name(member.filename): member for member in self._zip.infolist()}
        self._project = Project(self._read)
        self._document = cache(self._parsed)
        self._picture = cache(self._opened)
        self._palette = cache(lambda file: Palette(self._document(file).resources, self._picture))
        self._meshes: dict[_Use, dict[_Use, np.ndarray]] = {}

    def model(self) -> Model:
        root = self._root()
        document = self._document(root)
        items = document.items or [{"objectid": str(n)} for n, r in document.resources.items() if r.corners]
        placed = self._joined(root, None, items, 0)
        filaments = {use: self._filaments(use) for use in placed}
        # One filament's colour says what was in the printer, and nothing about the object.
        several = len({n for found in filaments.values() for n in np.unique(found)} - {NOT_PRINTED}) > 1
        parts = [
            replace(part, poses=poses, names=(self._object(use).attributes.get("name", ""),))
            for use, poses in placed.items()
            for part in self._parts(use, filaments[use], several)
        ]
        return Model(parts, up="z", metres_per_unit=_METRES.get(document.unit))

    def _root(self) -> str:
        targets = []

        def note(tag: str, values: Attributes) -> None:
            if values.get("Type", "").endswith("/3dmodel"):
                targets.append(_part_name(values.get("Target", "")))

        if relationships := self._read("_rels/.rels"):
            parse([relationships], note)
        targets += ["3d/3dmodel.model", *(name for name in self._members if name.endswith(".model"))]
        if not (root := next((name for name in targets if name in self._members), None)):
            raise BadObject("corrupt", "The file is not valid 3MF: it holds no model.")
        return root

    def _read(self, name: str) -> bytes:
        member = self._members.get(_part_name(name))
        return self._zip.read(member) if member else b""

    def _parsed(self, file: str) -> Document:
        if file not in self._members:
            raise BadObject("missing_file", f"The model needs {file}, which is not inside its package.")
        with self._zip.open(self._members[file]) as opened:
            return Document(opened, self._limits)

    def _opened(self, name: str) -> Picture:
        data = self._read(name)
        return Picture(posixpath.basename(name) or "unnamed", lambda: data, self._limits)

    def _object(self, use: _Use) -> Resource:
        found = self._document(use.file).resources.get(int(use.id))
        if not found or found.kind != "object":
            raise BadObject("corrupt", f"The model places object {use.id}, which it does not have.")
        return found

    def _joined(
        self, file: str, owner: _Use | None, entries: list[Attributes], depth: int
    ) -> dict[_Use, np.ndarray]:
        """The meshes under a build's items or an object's components, each with its (k, 4, 4) poses."""
        if depth > _DEEPEST:
            raise BadObject("corrupt", f"The model's objects hold themselves, or nest over {_DEEPEST} deep.")
        found, count = defaultdict(list), 0
        for entry in entries:
            target, project = entry.get("objectid", ""), self._project
            filament = (
                project.filament(owner.id, target, owner.filament)
                if owner
                else project.filament(target, None, 1)
            )
            use = _Use(_part_name(entry.get("path", "")) or file, target, filament)
            if filament == NOT_PRINTED or "support" in (thing := self._object(use)).attributes.get(
                "type", ""
            ):
                continue
            if use not in self._meshes:
                below = {use: np.eye(4)[None]} if thing.corners else None
                self._meshes[use] = below or self._joined(use.file, use, thing.entries, depth + 1)
            for mesh, poses in self._meshes[use].items():
                check_triangles(
                    count := count + len(poses) * len(self._object(mesh).corners) // 3, self._limits
                )
                found[mesh].append(_pose(entry) @ poses)
        return {mesh: np.concatenate(poses) for mesh, poses in found.items()}

    def _filaments(self, use: _Use) -> np.ndarray:
        mesh = self._object(use)
        return self._project.filaments(use.id, len(mesh.corners) // 3, mesh.paint, use.filament)

    def _parts(self, use: _Use, filaments: np.ndarray, several: bool) -> list[Part]:
        mesh = self._object(use)
        positions, faces = np.array(mesh.numbers).reshape(-1, 3), np.array(mesh.corners).reshape(-1, 3)
        if mesh.properties or "pid" in mesh.attributes:
            return list(self._palette(use.file).parts(mesh, positions, faces))
        printed = filaments != NOT_PRINTED
        if printed.all() and not several:
            return [Part(positions, faces)]
        return from_polygons(
            positions,
            np.full(printed.sum(), 3),
            faces[printed].ravel(),
            materials=self._project.materials if several else (),
            chosen=filaments[printed],
        )


def _part_name(name: str) -> str:
    """A package's names are addresses, in which letter case does not count."""
    return fold(unquote(name)).replace("\\", "/").lstrip("/")


def _pose(entry: Attributes) -> np.ndarray:
    pose = np.eye(4)
    if written := entry.get("transform", "").split():
        pose[:3] = np.reshape([number(word) for word in written], (4, 3)).T
    return pose
