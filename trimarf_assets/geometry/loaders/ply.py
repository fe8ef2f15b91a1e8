"""PLY meshes, scans and Gaussian splats, parsed by trimesh.

Only this module uses private names of trimesh, which pyproject.toml therefore holds to one minor version.
"""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
from trimesh.exchange.ply import _parse_header, _ply_ascii, _ply_binary

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles, cut_short
from trimarf_assets.geometry.loaders import assimp
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points, from_polygons
from trimarf_assets.geometry.references import ply_textures
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.spelling import text, with_points
from trimarf_assets.geometry.textures import Texture
from trimarf_assets.settings.geometry import Axis

Element = dict[str, Any]

_SH_CONSTANT = 0.28209479


def load(bundle: Bundle) -> Model:
    header = text(bundle.data[: 1 << 16].partition(b"end_header")[0])
    sizes = {name: int(count) for name, count in re.findall(r"element\s+(\w+)\s+(\d+)", header)}
    if not header.lower().startswith("ply") or "vertex" not in sizes:
        raise BadObject("corrupt", "The file does not start with a PLY header that lists vertices.")
    if "chunk" in sizes:
        raise BadObject("unsupported", "Compressed Gaussian splats are not supported. Export a plain PLY.")
    check_triangles(sizes.get("face") or sizes["vertex"], bundle.limits)
    if "ascii" in header and (lines := bundle.data.count(b"\n") - header.count("\n")) < sum(sizes.values()):
        raise cut_short(f"it has {max(lines, 0):,} of {sum(sizes.values()):,} lines")
    likely_up: Axis = "z" if "blender" in header.lower() else "y"
    # load_ply would go on to build a mesh of its own, which is slow and fails on some textured files.
    file = io.BytesIO(with_points(bundle.data) if "format ascii" in header else bundle.data)
    elements, is_ascii, _ = _parse_header(file)
    try:
        (_ply_ascii if is_ascii else _ply_binary)(elements, file)
    except ValueError as error:
        if "unexpected length" not in str(error):
            raise
        return Model(_irregular(bundle, header, sizes), likely_up=likely_up)
    if not sizes["vertex"]:
        return Model([])
    vertex = elements["vertex"]
    positions, colors = _columns(vertex, "x y z"), _colors(vertex)
    assert positions is not None
    if sizes.get("face"):
        return Model(_faces(bundle, vertex, elements["face"], positions, colors), likely_up=likely_up)
    if (harmonics := _columns(vertex, "f_dc_0 f_dc_1 f_dc_2")) is not None:
        splats = as_points(positions, rgba(0.5 + _SH_CONSTANT * harmonics, srgb=True))
        # Opacity is a logit, and the faintest splats are haze. COLMAP's Y axis points down.
        opacity = _columns(vertex, "opacity")
        if opacity is not None and (solid := opacity[:, 0] > -2).any():
            splats = splats.keep(solid)
        return Model([splats], likely_up="-y")
    if sizes.get("edge") and (edges := _columns(elements["edge"], "vertex1 vertex2")) is not None:
        return Model([Part(positions, edges.astype(int), colors=colors)], likely_up=likely_up)
    return Model([as_points(positions, colors)], likely_up=likely_up)


def _irregular(bundle: Bundle, header: str, sizes: dict[str, int]) -> list[Part]:
    """trimesh reads a binary file only if all its faces have as many corners. Assimp reads the others."""
    least = 0
    for name, block in re.findall(r"element\s+(\w+).*\n((?:(?!element).*\n)*)", header):
        kinds = re.findall(r"property\s+(\w+)", block)
        least += sizes[name] * sum(_BYTES.get(kind, 4) for kind in kinds)
        least += sizes[name] * sum(
            3 * _BYTES.get(kind, 4) for kind in re.findall(r"list\s+\w+\s+(\w+)\s+vertex", block)
        )
    if (present := len(bundle.data) - len(header)) < least:
        raise cut_short(f"it has {present:,} of at least {least:,} bytes of data")
    return [
        replace(part, material=part.material if part.material and part.material.maps else None)
        for part in assimp.parts(bundle, bundle.data)
    ]


_BYTES = {
    "list": 1,
    "char": 1,
    "uchar": 1,
    "int8": 1,
    "uint8": 1,
    "short": 2,
    "ushort": 2,
    "int16": 2,
    "uint16": 2,
    "double": 8,
    "float64": 8,
}


def _faces(
    bundle: Bundle, vertex: Element, face: Element, positions: np.ndarray, colors: np.ndarray | None
) -> list[Part]:
    counts, corners = _lists(face, next(name for name in face["properties"] if name.startswith("vertex_ind")))
    corners = corners.astype(int)

    def at_corners(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else values.take(corners, axis=0, mode="clip")

    materials = [
        Material(color_map=Texture(bundle.picture(name)), alpha="auto")
        for name in ply_textures(bundle.store, bundle.path)
    ]
    uv = None
    if materials and "texcoord" in face["properties"]:
        uv = _lists(face, "texcoord")[1].reshape(-1, 2)
    elif materials:
        uv = at_corners(_columns(vertex, "s t", "u v", "texture_u texture_v"))
    face_colors, numbers = _colors(face), _columns(face, "texnumber")
    if materials and uv is not None:
        colors = None  # A textured scan repeats its picture in them.
    else:
        colors = (
            at_corners(colors) if face_colors is None or colors is not None else face_colors.repeat(counts, 0)
        )
    return from_polygons(
        positions,
        counts,
        corners,
        normals=at_corners(_columns(vertex, "nx ny nz")),
        uv=uv,
        colors=colors,
        materials=materials if uv is not None else (),
        chosen=None if numbers is None else numbers[:, 0].astype(int),
    )


def _columns(element: Element, *spellings: str) -> np.ndarray | None:
    """(n, k): the first of these groups of properties that the element has."""
    for names in map(str.split, spellings):
        if all(name in element["properties"] for name in names):
            return np.column_stack([element["data"][name] for name in names])
    return None


def _colors(element: Element) -> np.ndarray | None:
    values = _columns(element, "red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b")
    if values is None:
        return None
    top = values.max()
    return rgba(
        values / (65535 if top > 255 else 255 if top > 1 or values.dtype.kind != "f" else 1), srgb=True
    )


def _lists(element: Element, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A list property's (f,) lengths and flat values."""
    rows = element["data"][name]
    if rows.dtype.names:
        rows = rows["f1"]
    if rows.dtype == object:
        return np.array([len(row) for row in rows]), np.concatenate(rows)
    rows = rows.reshape(element["length"], -1)
    return np.full(len(rows), rows.shape[1]), rows.ravel()
