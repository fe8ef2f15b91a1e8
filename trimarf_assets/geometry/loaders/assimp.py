"""Collada, through Assimp, which also reads some PLY files for us."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import assimp_py
import numpy as np

from trimarf_assets.geometry.color import factor, is_neutral, rgba
from trimarf_assets.geometry.faults import cut_short
from trimarf_assets.geometry.formats import extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.collada_uvs import counted_from_zero, with_bound_uvs
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.spelling import number, plain_xml, text
from trimarf_assets.geometry.textures import Texture, flip_v
from trimarf_assets.settings.geometry import Axis

_CONSTANT = 9
"""Assimp's number for a shader that takes no light."""
_UP: dict[bytes, Axis] = {b"X": "x", b"Y": "y", b"Z": "z"}


def load(bundle: Bundle) -> Model:
    data = plain_xml(bundle.data)
    if b"<COLLADA" in data[:4096] and b"</COLLADA>" not in data[-4096:]:
        raise cut_short("its XML stops half-way")
    animated = re.search(rb"<animation[\s>]", data) is not None
    if (
        b"<COLLADA" in data[:4096] and b"<geometry" not in data
    ):  # Assimp would make up a mesh for the skeleton.
        return Model([], animated=animated)
    declared = re.search(rb"<up_axis>\s*([XYZ])_UP", data)
    # The binding refuses any file with lines, and SketchUp writes the edges of its faces as such.
    data = re.sub(rb"(?s)<(lines|linestrips)[\s>].*?</\1>", b"", data)
    unit = re.search(rb"""<unit\s[^>]*?meter\s*=\s*["']\s*(\d*[.,]?\d+(?:[eE][-+]?\d+)?)""", data)
    return Model(
        parts(bundle, counted_from_zero(data)),
        up=_UP[declared[1]] if declared else "y",
        animated=animated,
        rigged=re.search(rb"<skin[\s>]", data) is not None,
        metres_per_unit=number(text(unit[1])) if unit else None,
    )


def parts(bundle: Bundle, data: bytes) -> list[Part]:
    # Assimp opens only files. Alone in a folder, this one leads it to no other.
    with TemporaryDirectory() as folder:
        path = Path(folder, "model" + extension(bundle.path))
        path.write_bytes(data)
        scene = assimp_py.import_file(
            str(path), assimp_py.Process_Triangulate | assimp_py.Process_SortByPType
        )
    srgb = b"Blender" not in bundle.data[:2048]
    materials = [_material(bundle, entry, srgb) for entry in scene.materials]
    meshes = [replace(_part(mesh), material=materials[mesh.material_index]) for mesh in scene.meshes]
    if extension(bundle.path) == ".dae" and any(len(mesh.uvs) > 1 for mesh in meshes):
        meshes = with_bound_uvs(meshes, plain_xml(bundle.data))
    # The root's own pose only converts the units and the up axis.
    stack: list[tuple[Any, np.ndarray, tuple[str, ...]]] = [(scene.root_node, np.eye(4), ())]
    found = []
    while stack:
        node, pose, names = stack.pop()
        found += [replace(meshes[index], poses=pose[None], names=names) for index in node.mesh_indices or []]
        stack += [(child, pose @ child.transformation, (*names, child.name)) for child in node.children]
    return found


def _part(mesh: Any) -> Part:
    def rows(values: memoryview) -> np.ndarray:
        return np.array(values).reshape(mesh.num_vertices, -1)

    return Part(
        rows(mesh.vertices),
        np.array(mesh.indices).reshape(mesh.num_faces, -1),
        normals=rows(mesh.normals) if mesh.normals else None,
        uvs={number: flip_v(rows(uv)) for number, uv in enumerate(mesh.texcoords or [])},
        colors=rgba(rows(mesh.colors[0]), srgb=True) if mesh.colors else None,
    )


def _material(bundle: Bundle, entry: dict[str, Any], srgb: bool) -> Material | None:
    def texture(kind: int) -> Texture | None:
        names = entry.get("TEXTURES", {}).get(kind)
        return Texture(bundle.picture(names[0])) if names else None

    color_map, emission_map = texture(assimp_py.TextureType_DIFFUSE), texture(assimp_py.TextureType_EMISSIVE)
    if entry.get("NAME", "DefaultMaterial") == "DefaultMaterial" and not color_map:
        return None
    color, glow = (entry.get(key, (0, 0, 0))[:3] for key in ("COLOR_DIFFUSE", "COLOR_EMISSIVE"))
    if not (color_map or emission_map) and is_neutral(color):  # Assimp calls the ambient slot a light map.
        color_map = texture(assimp_py.TextureType_LIGHTMAP) or texture(assimp_py.TextureType_AMBIENT)
    # A constant shader has only its emission, though Assimp gives it a grey too.
    if unlit := entry.get("SHADING_MODEL") == _CONSTANT and any(glow) and not color_map:
        color = (0, 0, 0)
    return Material(
        color=(1, 1, 1) if color_map else factor(color, srgb),
        opacity=entry.get("OPACITY", 1.0),
        emission=(1, 1, 1) if emission_map else (0, 0, 0) if color_map else factor(glow, srgb),
        unlit=unlit,
        color_map=color_map,
        emission_map=emission_map,
        normal_map=texture(assimp_py.TextureType_NORMALS),
        alpha="auto",
        name=entry.get("NAME", ""),
    ).masked(texture(assimp_py.TextureType_OPACITY))
