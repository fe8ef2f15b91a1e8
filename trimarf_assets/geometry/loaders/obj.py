"""OBJ, through ufbx, which keeps double precision and so scans in map coordinates."""

import re
from codecs import BOM_UTF8
from typing import Any

import numpy as np
import ufbx

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.loaders import fbx
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points
from trimarf_assets.geometry.references import MTL_MAP, material_libraries, text
from trimarf_assets.geometry.scene import Model
from trimarf_assets.geometry.textures import Texture, from_bottom_left


def load(bundle: Bundle) -> Model:
    data = bundle.data.removeprefix(BOM_UTF8)
    if not re.search(rb"[\r\n][ \t]*[flp][ \t]", data):
        return _only_vertices(data)
    libraries = material_libraries(bundle.store, bundle.path)
    textures: list[Texture] = []
    definitions = b"\n".join(
        _numbered(bundle, library.path, textures) for library in libraries if library.path
    )
    # A normal or UV that the file lacks does no harm, and a vertex that it lacks is caught later.
    options: dict[str, Any] = {"index_error_handling": ufbx.IndexErrorHandling.NO_INDEX}
    if definitions.strip():
        options["obj_mtl_data"] = definitions

    def texture(use: Any) -> Texture | None:
        return textures[int(use.relative_filename)] if use.relative_filename.isdecimal() else None

    def convert(scene: Any) -> Model:
        srgb = b"Blender" not in data[:256]
        materials = [fbx.material(entry, texture, srgb) for entry in fbx.elements(scene.materials)]
        missing = tuple(library.name for library in libraries if not library.path and materials)
        return Model(fbx.parts(scene, materials, bundle), missing=missing)

    return fbx.consume(_parsed(data, options), convert)


def _parsed(data: bytes, options: dict[str, Any]) -> Any:
    try:
        return fbx.parse(data + b"\n", ufbx.FileFormat.OBJ, **options)
    except BadObject:
        # ufbx refuses what viewers forgive: Windows' spellings of NaN, and UVs or normals never given.
        mended = re.sub(rb"(?i)-?(nan\(\w*\)|1\.#\w+)", b"nan", data) + b"\nvt 0 0\nvn 0 0 0\n"
        return fbx.parse(mended, ufbx.FileFormat.OBJ, **options)


def _numbered(bundle: Bundle, path: str, textures: list[Texture]) -> bytes:
    """An MTL file with each map named by its place in `textures`, since ufbx drops a map's options."""

    def number(line: re.Match[bytes]) -> bytes:
        def option(flag: bytes, default: float) -> tuple[float, float]:
            given = re.search(flag + rb"\s+(\S+)(?:\s+(-?[\d.]+))?", line[2])
            return (float(given[1]), float(given[2] or default)) if given else (default, default)

        matrix = np.column_stack([np.diag(option(b"-s", 1)), option(b"-o", 0)])
        textures.append(
            Texture(bundle.picture(text(line[3]), owner=path), transform=from_bottom_left(matrix))
        )
        return b"%s %d" % (line[1], len(textures) - 1)

    return MTL_MAP.sub(number, bundle.store.read(path).removeprefix(BOM_UTF8)) + b"\n"


def _only_vertices(data: bytes) -> Model:
    lines = re.findall(rb"(?m)^[ \t]*v[ \t]+(.+)", data)
    if not lines:
        return Model([])
    rows = np.loadtxt(lines, ndmin=2)
    colors = rows[:, 3:6] / (255 if rows[:, 3:].max(initial=0) > 2 else 1)
    return Model([as_points(rows[:, :3], rgba(colors, srgb=True) if rows.shape[1] >= 6 else None)])
