"""A URDF robot, put together from its links' visual shapes with every joint at zero."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import trimesh

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import factor, is_neutral
from trimarf_assets.geometry.faults import check_size, check_triangles
from trimarf_assets.geometry.formats import LOADERS, extension
from trimarf_assets.geometry.loaders.any_format import load_model
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.robots import robot_in, role_drawn
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.spelling import number
from trimarf_assets.geometry.textures import Texture

_Y_UP_TO_Z_UP = np.eye(4)[[0, 2, 1, 3]] * [[1], [-1], [1], [1]]


def load(bundle: Bundle) -> Model:
    robot = robot_in(bundle.data)
    role = role_drawn(robot)
    # A material that is defined once, at the top or in a link, may be named anywhere.
    materials: dict[str | None, Material] = {}
    for element in (*robot.iterfind("{*}material"), *robot.iterfind("{*}link/{*}visual/{*}material")):
        if material := _material(element, bundle):
            materials.setdefault(element.get("name"), material)
    shapes, parts, count = _Shapes(bundle), [], 0
    for link, pose in _links(robot):
        for visual in link.iterfind(f"{{*}}{role}"):
            named = visual.find("{*}material")
            paint = None if named is None else _material(named, bundle) or materials.get(named.get("name"))
            for geometry in visual.iterfind("{*}geometry/*"):
                for part in _painted(shapes.of(geometry), paint):
                    check_triangles(count := count + len(part.indices) * len(part.poses), bundle.limits)
                    parts.append(replace(part, poses=pose @ _origin(visual) @ part.poses))
    return Model(parts, up="z", missing=tuple(shapes.missing), metres_per_unit=1.0)


def _links(robot: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Each link with its (4, 4) pose."""
    links = {link.get("name"): link for link in robot.iterfind("{*}link")}
    joints = defaultdict(list)
    for joint in robot.iterfind("{*}joint"):
        parent, child = (joint.find(f"{{*}}{end}") for end in ("parent", "child"))
        if parent is not None and child is not None:
            joints[parent.get("link")].append((child.get("link"), _origin(joint)))
    children = {child for below in joints.values() for child, _ in below}
    # A parent that is no link, usually "world", is a root too.
    waiting = [(name, np.eye(4)) for name in {**links, **joints} if name not in children]
    while waiting:
        name, pose = waiting.pop()
        if name in links:
            yield links.pop(name), pose
        waiting += [(child, pose @ origin) for child, origin in joints.pop(name, ())]
    if links:
        raise BadObject("corrupt", "The robot's joints form a loop.")


def _numbers(element: Any, name: str, default: str = "0 0 0") -> np.ndarray:
    written = element.get(name, "").strip() or default
    if "${" in written or "$(" in written:
        raise BadObject(
            "unsupported", "The robot has xacro macros in it. Make plain URDF of it with `xacro`."
        )
    return np.array([number(word.rstrip(",")) for word in written.split()])


def _origin(element: Any) -> np.ndarray:
    if (origin := element.find("{*}origin")) is None:
        return np.eye(4)
    roll, pitch, yaw = _numbers(origin, "rpy")
    pose = trimesh.transformations.euler_matrix(roll, pitch, yaw, "sxyz")
    pose[:3, 3] = _numbers(origin, "xyz")
    return pose


def _material(element: Any, bundle: Bundle) -> Material | None:
    color, texture = element.find("{*}color"), element.find("{*}texture[@filename]")
    name = element.get("name", "")
    if texture is not None and texture.get("filename"):
        return Material(color_map=Texture(bundle.picture(texture.get("filename"))), alpha="auto", name=name)
    if color is None:
        return None
    values = _numbers(color, "rgba", "1 1 1 1")
    opacity = min(float(values[3]), 1.0) if len(values) > 3 and values[3] > 0 else 1.0
    return Material(
        color=factor(np.resize(values, 3) / (255 if values[:3].max() > 2 else 1), srgb=True),
        opacity=opacity,
        alpha="blend" if opacity < 1 else "opaque",
        name=name,
    )


def _painted(parts: list[Part], paint: Material | None) -> list[Part]:
    """A mesh's own colours come first, as in RViz, but one plain grey is only its exporter's."""
    own = {part.material for part in parts if part.material}
    plain = len(own) == 1 and all(not m.maps and is_neutral(m.color) for m in own)
    return [
        replace(part, material=paint)
        if paint and part.colors is None and (plain or not part.material)
        else part
        for part in parts
    ]


class _Shapes:
    """Each mesh file is read once, however many links show it."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._meshes: dict[str, list[Part]] = {}
        self._size = 0
        self.missing: list[str] = []

    def of(self, geometry: Any) -> list[Part]:
        def length(name: str) -> float:
            return float(_numbers(geometry, name)[0])

        match geometry.tag.rpartition("}")[2]:
            case "mesh":
                scale = np.diag([*np.resize(_numbers(geometry, "scale", "1"), 3), 1])
                return [replace(p, poses=scale @ p.poses) for p in self._mesh(geometry.get("filename", ""))]
            case "box":
                solid = trimesh.creation.box(np.resize(_numbers(geometry, "size"), 3))
            case "cylinder":
                solid = trimesh.creation.cylinder(length("radius"), length("length"), sections=64)
            case "capsule":
                solid = trimesh.creation.capsule(length("length"), length("radius"))
            case "sphere":
                solid = trimesh.creation.icosphere(3, length("radius"))
            case _:
                return []
        return [Part(np.asarray(solid.vertices), np.asarray(solid.faces))]

    def _mesh(self, reference: str) -> list[Part]:
        path, store = self._bundle.path_of(reference), self._bundle.store
        if path not in self._meshes:
            self._size += store.size(path)
            check_size(self._size, store.limits)
            try:
                if extension(path) == ".urdf":
                    raise BadObject("corrupt", "It is a robot, not a mesh.")
                model = load_model(store, path)
            except BadObject as fault:
                raise BadObject(fault.kind, f"The robot's mesh {reference}: {fault.reason}") from fault
            self.missing += model.missing
            # ROS applies a mesh's unit. It ignores Collada's up axis, and turns only glTF.
            pose = np.diag([*[model.metres_per_unit or 1.0] * 3, 1])
            pose = _Y_UP_TO_Z_UP @ pose if LOADERS[extension(path)] == "gltf" else pose
            self._meshes[path] = [replace(part, poses=pose @ part.poses) for part in model.parts]
        return self._meshes[path]
