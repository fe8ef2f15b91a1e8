"""glTF 2.0 scenes. trimesh drops their skins, morphs, GPU instances and meshopt streams, so we walk them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.gltf_data import Document, Json, extension_of
from trimarf_assets.geometry.loaders.gltf_materials import materials
from trimarf_assets.geometry.scene import Model, Part

_POINTS, _LINES, _LINE_LOOP, _LINE_STRIP, _TRIANGLES, _STRIP, _FAN = range(7)


def load(bundle: Bundle) -> Model:
    document = Document(bundle)
    nodes, looks = document["nodes"], materials(document)
    placed = {index: (pose, names) for index, pose, names in _walk(document)}
    users = defaultdict(list)
    for index in placed:
        if "mesh" in nodes[index]:
            users[nodes[index]["mesh"]].append(index)
    if not nodes:  # A library of meshes, with no scene.
        nodes = [{"mesh": number} for number in range(len(document["meshes"]))]
        placed = dict.fromkeys(range(len(nodes)), (np.eye(4), ()))
        users.update({number: [number] for number in placed})
    check_triangles(sum(_count(document, nodes[i]) for group in users.values() for i in group), bundle.limits)

    parts = []
    for number, indices in users.items():
        mesh = document["meshes"][number]
        for primitive in mesh.get("primitives", []):
            if "POSITION" not in primitive.get("attributes", {}):
                continue
            attributes, flat = document.primitive(primitive)
            material = looks[primitive["material"]] if primitive.get("material") is not None else None
            rest = replace(_part(attributes, flat, primitive.get("mode", _TRIANGLES)), material=material)
            for index in indices:
                node, (pose, names) = nodes[index], placed[index]
                part = _morphed(document, rest, primitive, node.get("weights") or mesh.get("weights") or [])
                if "skin" in node and {"JOINTS_0", "WEIGHTS_0"} <= attributes.keys():
                    part = _skinned(part, attributes, _joints(document, node["skin"], placed))
                else:
                    part = replace(part, poses=pose @ _instances(document, node))
                parts.append(replace(part, names=names))
    rigged = any("skin" in nodes[index] for indices in users.values() for index in indices)
    return Model(parts, up="y", animated=bool(document["animations"]), rigged=rigged, metres_per_unit=1.0)


def _walk(document: Document) -> Iterator[tuple[int, np.ndarray, tuple[str, ...]]]:
    """Each visible node of the default scene, its (4, 4) pose in the world, and the names down to it."""
    nodes, scenes = document["nodes"], document["scenes"]
    roots = scenes[document.json.get("scene") or 0].get("nodes") if scenes else None
    if not roots:
        below = {child for node in nodes for child in node.get("children", [])}
        below |= {lower for node in nodes for lower in (extension_of(node, "MSFT_lod") or {}).get("ids", [])}
        roots = [index for index in range(len(nodes)) if index not in below]
    stack: list[tuple[int, np.ndarray, tuple[str, ...]]] = [
        (root, np.eye(4), ()) for root in dict.fromkeys(roots)
    ]
    seen = set()
    while stack:
        index, parent, names = stack.pop()
        if index in seen:
            raise BadObject("corrupt", "The file's nodes form a loop, or one of them has two parents.")
        seen.add(index)
        node = nodes[index]
        if not (extension_of(node, "KHR_node_visibility") or {}).get("visible", True):
            continue
        if "matrix" in node:
            pose = parent @ np.reshape(node["matrix"], (4, 4)).T
        else:
            pose = parent @ _poses({key.upper(): np.array([node[key]]) for key in _MOVES if key in node})[0]
        names = (*names[-8:], node.get("name") or "")
        yield index, pose, names
        stack += [(child, pose, names) for child in node.get("children", [])]


_MOVES = ("translation", "rotation", "scale")


def _poses(moves: dict[str, np.ndarray]) -> np.ndarray:
    """(k, 4, 4) from k translations, quaternions and scales, any of which may be absent."""
    poses = np.tile(np.eye(4), (max(map(len, moves.values()), default=1), 1, 1))
    if "ROTATION" in moves:
        quaternions = moves["ROTATION"].astype(float)
        x, y, z, w = (quaternions / np.maximum(np.linalg.norm(quaternions, axis=1, keepdims=True), 1e-12)).T
        cross = np.array([[0 * x, -z, y], [z, 0 * x, -x], [-y, x, 0 * x]]).transpose(2, 0, 1)
        poses[:, :3, :3] += 2 * (w[:, None, None] * cross + cross @ cross)
    if "SCALE" in moves:
        poses[:, :3, :3] *= moves["SCALE"][:, None, :]
    poses[:, :3, 3] = moves.get("TRANSLATION", 0)
    return poses


def _instance_accessors(node: Json) -> dict[str, int]:
    return (extension_of(node, "EXT_mesh_gpu_instancing") or {}).get("attributes", {})


def _instances(document: Document, node: Json) -> np.ndarray:
    return _poses({name: document.array(index) for name, index in _instance_accessors(node).items()})


def _count(document: Document, node: Json) -> int:
    """The node's elements by the file's own word, known before anything is decoded."""
    accessors = document["accessors"]
    copies = max((accessors[index]["count"] for index in _instance_accessors(node).values()), default=1)
    total = 0
    for primitive in document["meshes"][node["mesh"]].get("primitives", []):
        if (index := primitive.get("indices", primitive.get("attributes", {}).get("POSITION"))) is not None:
            total += accessors[index]["count"] // {_TRIANGLES: 3, _LINES: 2}.get(
                primitive.get("mode", _TRIANGLES), 1
            )
    return total * copies


def _part(attributes: dict[str, np.ndarray], flat: np.ndarray | None, mode: int) -> Part:
    positions = attributes["POSITION"].astype(np.float32, copy=False)
    flat = np.arange(len(positions), dtype=np.uint32) if flat is None else flat
    if mode in (_POINTS, _LINES, _TRIANGLES):
        width = {_POINTS: 1, _LINES: 2, _TRIANGLES: 3}[mode]
        indices = flat[: len(flat) // width * width].reshape(-1, width)
    elif mode in (_LINE_LOOP, _LINE_STRIP):
        indices = np.column_stack([flat, np.roll(flat, -1)])[: None if mode == _LINE_LOOP else -1]
    else:
        indices = np.column_stack([flat[:-2], flat[1:-1], flat[2:]])
        if mode == _FAN:
            indices[:, 0] = flat[:1]
        else:
            indices[1::2] = indices[1::2, ::-1]
    colors = attributes.get("COLOR_0")
    if colors is not None and colors.dtype.kind != "f":
        colors = colors / np.iinfo(colors.dtype).max
    return Part(
        positions,
        indices,
        normals=attributes.get("NORMAL"),
        uvs={int(name[9:]): uv for name, uv in attributes.items() if name.startswith("TEXCOORD_")},
        colors=None if colors is None else rgba(colors, srgb=False),
    )


def _morphed(document: Document, part: Part, primitive: Json, weights: list[float]) -> Part:
    for target, weight in zip(primitive.get("targets", []), weights, strict=False):
        if weight and "POSITION" in target:
            part = replace(part, positions=part.positions + weight * document.array(target["POSITION"]))
        if weight and "NORMAL" in target and part.normals is not None:
            part = replace(part, normals=part.normals + weight * document.array(target["NORMAL"]))
    return part


def _joints(
    document: Document, index: int, placed: dict[int, tuple[np.ndarray, tuple[str, ...]]]
) -> np.ndarray:
    """(j, 4, 4): how each joint of a skin has moved since the mesh was bound to it."""
    skin = document["skins"][index]
    poses = np.array([placed[joint][0] if joint in placed else np.eye(4) for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return poses
    return (
        poses @ document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)[: len(poses)]
    )


def _skinned(part: Part, attributes: dict[str, np.ndarray], joints: np.ndarray) -> Part:
    sets = [name[7:] for name in sorted(attributes) if name.startswith("JOINTS_")]
    chosen = np.hstack([attributes[f"JOINTS_{n}"] for n in sets]).astype(int).clip(0, len(joints) - 1)
    weights = np.hstack([attributes[f"WEIGHTS_{n}"] for n in sets]).astype(float)
    weights[~np.isfinite(weights)] = 0  # An exporter that scales no weights to a sum of 1 writes NaN.
    weights[weights.sum(1) <= 0, 0] = 1
    weights /= weights.sum(1, keepdims=True)
    blend = np.zeros((len(weights), 3, 4))
    for joint, weight in zip(chosen.T, weights.T, strict=True):
        blend += joints[joint, :3] * weight[:, None, None]
    return replace(
        part,
        positions=np.einsum("nij,nj->ni", blend[:, :, :3], part.positions) + blend[:, :, 3],
        normals=None if part.normals is None else np.einsum("nij,nj->ni", blend[:, :, :3], part.normals),
    )
