"""OBJ, through ufbx, which keeps double precision and so scans in map coordinates."""

import re
from typing import Any

import numpy as np
import ufbx

from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.loaders import fbx
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points
from trimarf_assets.geometry.references import material_libraries, text
from trimarf_assets.geometry.scene import Model
from trimarf_assets.geometry.textures import Picture


def load(bundle: Bundle) -> Model:
    data = bundle.data.removeprefix(b"\xef\xbb\xbf")
    if not re.search(rb"[\r\n][ \t]*[flp][ \t]", data):
        return _only_vertices(data)
    libraries = material_libraries(bundle.store, bundle.path)
    found = [library.path for library in libraries if library.path]
    definitions = "\n".join(text(bundle.store.read(path)) for path in found)

    def picture(texture: Any) -> Picture:
        name = texture.relative_filename.strip('"')
        return bundle.picture(name, owner=found[0])

    options = {"obj_mtl_data": definitions.encode()} if definitions.strip() else {}
    from_blender = b"Blender" in data[:256]
    with fbx.opened(
        data + b"\n",
        ufbx.FileFormat.OBJ,
        index_error_handling=ufbx.IndexErrorHandling.ABORT_LOADING,
        **options,
    ) as scene:
        materials = [
            fbx.material(entry, picture, srgb=not from_blender) for entry in fbx.elements(scene.materials)
        ]
        parts = fbx.parts(scene, materials, bundle)
    missing = tuple(library.name for library in libraries if not library.path and materials)
    return Model(parts, missing=missing)


def _only_vertices(data: bytes) -> Model:
    lines = re.findall(rb"(?m)^[ \t]*v[ \t]+(.+)", data)
    if not lines:
        return Model([])
    rows = np.loadtxt(lines, ndmin=2)
    colors = rows[:, 3:6] / (255 if rows[:, 3:].max(initial=0) > 2 else 1)
    return Model([as_points(rows[:, :3], rgba(colors, srgb=True) if rows.shape[1] >= 6 else None)])
