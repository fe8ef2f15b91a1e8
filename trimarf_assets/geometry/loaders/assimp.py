"""Collada and 3MF, through Assimp."""

import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import assimp_py
import numpy as np
import trimesh

from trimarf_assets.geometry.color import factor, rgba
from trimarf_assets.geometry.faults import check_size, cut_short
from trimarf_assets.geometry.formats import extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.textures import Texture, flip_v
from trimarf_assets.settings.geometry import Axis

_UP: dict[bytes, Axis] = {b"X": "x", b"Y": "y", b"Z": "z"}


def load(bundle: Bundle) -> Model:
    return _printing(bundle) if extension(bundle.path) == ".3mf" else _collada(bundle)


def _collada(bundle: Bundle) -> Model:
    data = bundle.data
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
    return Model(parts(bundle, data), up=_UP[declared[1]] if declared else "y", animated=animated)


def _printing(bundle: Bundle) -> Model:
    if bundle.data.startswith(b"PK") and not zipfile.is_zipfile(io.BytesIO(bundle.data)):
        raise cut_short("its table of contents is missing")
    with zipfile.ZipFile(io.BytesIO(bundle.data)) as package:
        check_size(sum(member.file_size for member in package.infolist()), bundle.limits)
        models = [name for name in package.namelist() if name.lower().endswith(".model")]
    if len(models) <= 1:
        return Model(parts(bundle, bundle.data), up="z")
    # Slicers keep each object in a file of its own. trimesh follows those links, though it reads no colours.
    scene = trimesh.load_scene(io.BytesIO(bundle.data), file_type="3mf", process=False)
    placed = (
        (pose, scene.geometry[name]) for pose, name in (scene.graph[n] for n in scene.graph.nodes_geometry)
    )
    return Model(
        [Part(np.asarray(m.vertices), np.asarray(m.faces), poses=pose[None]) for pose, m in placed], up="z"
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

    color_map = texture(assimp_py.TextureType_DIFFUSE)
    if entry.get("NAME", "DefaultMaterial") == "DefaultMaterial" and not color_map:
        return None
    # Exporters disagree on which way transparency runs, so none at all means the opposite.
    opacity = entry.get("OPACITY") or 1.0
    return Material(
        color=(1, 1, 1) if color_map else factor(entry.get("COLOR_DIFFUSE", (1, 1, 1)), srgb),
        opacity=opacity,
        emission=factor(entry.get("COLOR_EMISSIVE", (0, 0, 0)), srgb) if not color_map else (0, 0, 0),
        color_map=color_map,
        normal_map=texture(assimp_py.TextureType_NORMALS),
        alpha="blend" if opacity < 1 or texture(assimp_py.TextureType_OPACITY) else "opaque",
        name=entry.get("NAME", ""),
    )
