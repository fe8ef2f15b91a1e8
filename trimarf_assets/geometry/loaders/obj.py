"""OBJ, through ufbx, which keeps double precision and so scans in map coordinates."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import ufbx

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.loaders import fbx
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.mtl import Library, Statements, plain_name
from trimarf_assets.geometry.loaders.polygons import UvNames, as_points
from trimarf_assets.geometry.references import material_libraries
from trimarf_assets.geometry.scene import Material, Model
from trimarf_assets.geometry.spelling import with_points
from trimarf_assets.geometry.textures import Texture


def load(bundle: Bundle) -> Model:
    data = bundle.data if b"\n" in bundle.data else bundle.data.replace(b"\r", b"\n")
    if b"\nf " not in data and not re.search(rb"[\r\n][ \t]*[flp][ \t]", data):
        return _only_vertices(with_points(data))
    libraries = material_libraries(bundle.store, bundle.path)
    library = Library(bundle, [found.path for found in libraries if found.path])
    data, used = _numbered(data)
    names = [library.called(name) for name in used]
    if all(name is None for name in names) and all(found.needed for found in libraries):
        only = library.only()
        if only is not None and not _has_better_colors(data, library.materials[only]):
            data, names = b"usemtl 0\n" + data, [only] * max(len(used), 1)
    # A normal or UV that the file lacks does no harm, and a vertex that it lacks is caught later.
    options: dict[str, Any] = {"index_error_handling": ufbx.IndexErrorHandling.NO_INDEX}
    if names:
        options["obj_mtl_data"] = library.written(names)
    replaced = None not in names and not all(found.needed for found in libraries)
    missing = tuple(found.name for found in libraries if not found.path and used and not replaced)

    def texture(use: Any) -> Texture:
        return library.textures[int(use.relative_filename)]

    def material(entry: Any) -> Material | None:
        found = fbx.material(entry, texture, srgb=b"Blender" not in bundle.data[:256])
        return found and replace(found, name=names[int(entry.name)] or "")

    def convert(scene: Any) -> Model:
        materials = [material(entry) for entry in fbx.elements(scene.materials)]
        return Model(fbx.parts(scene, materials, UvNames(), bundle), missing=missing)

    return fbx.consume(_parsed(with_points(data), options), convert)


def _numbered(data: bytes) -> tuple[bytes, list[str]]:
    """The file with each material named by its place in the list, since ufbx garbles names in code pages."""
    places: dict[str, int] = {}

    def number(line: re.Match[bytes]) -> bytes:
        return b"usemtl %d" % places.setdefault(plain_name(line[1]), len(places))

    return re.sub(rb"usemtl(?<!\Susemtl)(?!\S)([^\r\n]*)", number, data), list(places)


def _has_better_colors(data: bytes, material: Statements) -> bool:
    """Whether the vertices have colours, and the material no picture that could be mapped."""
    vertex = re.search(rb"(?m)^[ \t]*v[ \t]([^#\n]*)", data)
    return bool(vertex and len(vertex[1].split()) >= 6) and not ("map_Kd" in material and b"\nvt" in data)


def _parsed(data: bytes, options: dict[str, Any]) -> Any:
    try:
        return fbx.parse(data + b"\n", ufbx.FileFormat.OBJ, **options)
    except BadObject:
        # ufbx refuses what viewers forgive: Windows' spellings of NaN, and UVs or normals never given.
        mended = re.sub(rb"(?i)-?(nan\(\w*\)|1\.#\w+)", b"nan", data) + b"\nvt 0 0\nvn 0 0 0\n"
        return fbx.parse(mended, ufbx.FileFormat.OBJ, **options)


def _only_vertices(data: bytes) -> Model:
    lines = re.findall(rb"(?m)^[ \t]*v[ \t]+(.+)", data)
    if not lines:
        return Model([])
    rows = np.loadtxt(lines, ndmin=2)
    colors = rows[:, 3:6] / (255 if rows[:, 3:].max(initial=0) > 2 else 1)
    return Model([as_points(rows[:, :3], rgba(colors, srgb=True) if rows.shape[1] >= 6 else None)])
