"""FBX, through ufbx, which also reads OBJ for us."""

import ctypes
import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import ufbx

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import factor, is_neutral, rgba
from trimarf_assets.geometry.faults import check_triangles, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import UvNames, from_polygons
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.spelling import text
from trimarf_assets.geometry.textures import Picture, Texture, from_bottom_left
from trimarf_assets.settings.geometry import Axis

_AXES: tuple[Axis, ...] = ("x", "-x", "y", "-y", "z", "-z")


def load(bundle: Bundle) -> Model:
    options = {"evaluate_skinning": True, "use_blender_pbr_material": True}
    return consume(parse(bundle.data, ufbx.FileFormat.FBX, **options), lambda scene: _model(scene, bundle))


def _model(scene: Any, bundle: Bundle) -> Model:
    pictures: dict[str, Picture] = {}
    uv_names = UvNames()

    def texture(use: Any) -> Texture:
        name = text(use.raw_relative_filename or use.raw_filename) or use.name
        if content := use.content:
            picture = pictures.setdefault(name, Picture(name, lambda: content, bundle.limits))
        else:
            picture = bundle.picture(name, text(use.raw_absolute_filename))
        transform = from_bottom_left(np.array(use.texture_to_uv).T[:2, [0, 1, 3]])
        return Texture(picture, uv_names.number(use.uv_set), transform)

    srgb = "Blender" not in scene.metadata.creator
    materials = [material(entry, texture, srgb) for entry in elements(scene.materials)]
    axis = int(scene.settings.axes.up)
    return Model(
        parts(scene, materials, uv_names, bundle),
        up=_AXES[axis] if axis < len(_AXES) else None,
        animated=any(len(curve.keyframes) > 1 for curve in elements(scene.anim_curves)),
        rigged=len(scene.skin_deformers) > 0,
        metres_per_unit=scene.settings.unit_meters if b"UnitScaleFactor" in bundle.data else None,
    )


def parse(data: bytes, file_format: Any, **options: Any) -> Any:
    try:
        return ufbx.load_memory(data, file_format=file_format, **options)
    except ufbx.TruncatedFileError as error:
        raise cut_short("it stops inside a record") from error
    except ufbx.UnknownError as error:
        raise BadObject(
            "corrupt", f"The file is not valid {file_format.name}: it is damaged or cut short."
        ) from error


def consume(scene: Any, convert: Callable[[Any], Model]) -> Model:
    """Convert a scene and free it.

    In ufbx 0.0.5 the garbage collector crashes on whatever is left of a freed scene. So it is told to pass
    over the scene's context, and no traceback may keep an element alive.
    """
    for held in gc.get_referents(scene):
        if type(held).__name__ == "Context":
            ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(held))
    with scene:
        try:
            return convert(scene)
        except Exception as error:
            error.__cause__ = error.__context__ = None
            failure = error.with_traceback(None)
    raise failure


def elements(items: Any) -> Iterator[Any]:
    """A list of a scene's elements. ufbx 0.0.5 hands them out one reference short, and would then crash."""
    for index in range(len(items)):
        item = items[index]
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(item))
        yield item


def parts(scene: Any, materials: list[Material | None], uv_names: UvNames, bundle: Bundle) -> list[Part]:
    check_triangles(
        sum(mesh.num_triangles * len(mesh.instances) for mesh in elements(scene.meshes)), bundle.limits
    )
    found = []
    for mesh in elements(scene.meshes):
        by_materials: dict[tuple[int, ...], list[Part]] = {}
        for node in elements(mesh.instances):
            if (names := _names(node)) is None or not mesh.num_faces:
                continue
            slots = tuple(entry.typed_id for entry in elements(node.materials))
            if slots not in by_materials:
                by_materials[slots] = _mesh(mesh, [materials[slot] for slot in slots], uv_names)
            pose = np.eye(4)
            if mesh.skinned_is_local:
                pose[:3] = np.array(node.geometry_to_world).T
            found += [replace(part, poses=pose[None], names=names) for part in by_materials[slots]]
    return found


def _names(node: Any) -> tuple[str, ...] | None:
    """Of the node and those above it. None if it is hidden, or a lower level of a LOD group."""
    if not node.visible:
        return None
    names = []
    while (parent := node.parent) is not None:
        if (
            parent.attrib_type == ufbx.ElementType.LOD_GROUP
            and next(elements(parent.children)).typed_id != node.typed_id
        ):
            return None
        names.append(node.name)
        node = parent
    return tuple(names)


def _rows(values: Any, width: int) -> np.ndarray:
    return np.fromiter(chain.from_iterable(values), float, len(values) * width).reshape(-1, width)


def _indices(values: Any) -> np.ndarray:
    return np.fromiter(values, np.int64, len(values))


def _mesh(mesh: Any, materials: list[Material | None], uv_names: UvNames) -> list[Part]:
    def at_corners(attribute: Any, width: int) -> np.ndarray | None:
        if not attribute.exists or not len(attribute.values):
            return None
        # A corner without a value has an index past the end, and gets zeros.
        values = np.vstack([_rows(attribute.values, width), np.zeros(width)], dtype=np.float32)
        return values.take(_indices(attribute.indices), axis=0, mode="clip")

    def uv(name: str) -> np.ndarray | None:
        named = (entry.vertex_uv for entry in elements(mesh.uv_sets) if name and entry.name == name)
        return at_corners(next(named, mesh.vertex_uv), 2)

    if mesh.num_triangles == mesh.num_faces and mesh.max_face_triangles == 1:
        counts = np.full(mesh.num_faces, 3)
    else:
        counts = np.fromiter((face.num_indices for face in mesh.faces), int)
    colors = at_corners(mesh.vertex_color, 4)
    # Beside a texture, an FBX file's vertex colours are data for a game's shader.
    textured = any(entry and entry.color_map for entry in materials)
    return from_polygons(
        _rows(mesh.skinned_position.values, 3),
        counts,
        _indices(mesh.vertex_indices),
        normals=at_corners(mesh.skinned_normal, 3) if mesh.vertex_normal.exists else None,
        uv=uv_names.sets(materials, uv),
        colors=None
        if colors is None or textured
        else rgba(colors[:, :3] / (255 if np.nanmax(colors) > 2 else 1), srgb=True),
        materials=materials,
        chosen=_indices(mesh.face_material) if len(materials) > 1 else None,
    )


def material(entry: Any, convert: Callable[[Any], Texture | None], srgb: bool) -> Material | None:
    """`convert` makes ours of a ufbx texture. `srgb` says how the exporter wrote its colours."""

    def texture(*slots: Any) -> Texture | None:
        use = next((slot.texture for slot in slots if slot.texture is not None), None)
        if use is None or not len(use.file_textures):
            return None
        return convert(next(elements(use.file_textures)))

    def value(slot: Any, default: float) -> float:
        return slot.value_vec4[0] if slot.has_value else default

    pbr, classic = entry.pbr, entry.fbx
    color_map = texture(pbr.base_color, classic.diffuse_color)
    mask = texture(pbr.opacity, classic.transparency_color, classic.transparency_factor)
    emission_map = texture(pbr.emission_color)
    # Scanners leave their picture in the ambient slot. Beside a real colour, it holds shadows.
    if not (color_map or emission_map) and is_neutral(pbr.base_color.value_vec4):
        color_map = texture(classic.ambient_color)
    glow = np.array(factor(pbr.emission_color.value_vec4, srgb)) * min(value(pbr.emission_factor, 1), 1)
    if not (pbr.base_color.has_value or color_map or emission_map or glow.any()):
        return None
    clear = value(classic.transparency_factor, 0) * value(classic.transparency_color, 1)
    return Material(
        color=(1, 1, 1) if color_map else factor(pbr.base_color.value_vec4, srgb),
        opacity=value(pbr.opacity, 1 - clear),
        metallic=0 if pbr.metalness.texture is not None else value(pbr.metalness, 0),
        roughness=max(value(pbr.roughness, 0.6), 0.3),
        emission=(1, 1, 1) if emission_map else (0, 0, 0) if color_map else tuple(glow.tolist()),
        color_map=color_map,
        normal_map=texture(pbr.normal_map),
        emission_map=emission_map,
        alpha="auto",
        name=entry.name,
    ).masked(mask)
