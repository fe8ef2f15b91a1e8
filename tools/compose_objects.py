"""Objects made from others: rooms, groups, bare copies, and people in other clothes and poses."""

import io
import random
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image, ImageColor, ImageDraw

from trimarf_assets.geometry.color import to_linear
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.scene import Material, Part, bounds
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.textures import Picture, flip_v
from trimarf_assets.settings.geometry import Limits

SIDE = 1024
DYES = re.findall(
    r"\S+",
    """firebrick seagreen royalblue gold darkorange purple hotpink white #222222 gray teal saddlebrown
    skyblue olive navy tan #222222 #35507a #5b7fae gray tan saddlebrown darkolivegreen white maroon navy""",
)
SIZES = {  # The longest side of each piece of a room, in metres.
    "bedroom": (2.1, 1.8, 0.7, 1.1),
    "living room": (2.2, 1.8, 1.1, 1.2),
    "office": (1.8, 1.9, 1.3, 1.0),
    "kitchen": (1.1, 1.8, 0.9, 1.4),
    "bathroom": (1.9, 1.2, 0.9, 0.8),
}
SLOTS = [(0.5, -1, 0), (-1, 0.0, 90), (-0.5, 1, 90), (0.5, 0.75, 0)]


def linear(color: str) -> tuple[float, ...]:
    return tuple(to_linear(np.array(ImageColor.getrgb(color)) / 255 * 0.9).tolist())


def moved(parts: list[Part], matrix: np.ndarray, shift: np.ndarray) -> list[Part]:
    """`matrix` turns and scales evenly."""
    turn = matrix / np.cbrt(np.linalg.det(matrix))
    return [
        replace(
            part,
            positions=(part.positions @ matrix.T + shift).astype(np.float32),
            normals=None if part.normals is None else (part.normals @ turn.T).astype(np.float32),
        )
        for part in parts
    ]


def stood(parts: list[Part], size: float, degrees: float) -> tuple[list[Part], np.ndarray]:
    """On the floor at the origin, with its extents."""
    turn = trimesh.transformations.rotation_matrix(np.radians(degrees), (0, 1, 0))[:3, :3]
    parts = moved(parts, turn * size / np.ptp(bounds(parts), axis=0).max(), np.zeros(3))
    low, high = bounds(parts)
    return moved(parts, np.eye(3), -(low + high) / 2 * (1, 0, 1) - low * (0, 1, 0)), high - low


def slab(low: tuple[float, ...], high: tuple[float, ...], color: str) -> Part:
    box = trimesh.creation.box(bounds=[low, high])
    return Part(
        box.triangles.reshape(-1, 3).astype(np.float32),
        np.arange(36, dtype=np.int32).reshape(-1, 3),
        Material(color=linear(color), roughness=0.9),
        np.repeat(box.face_normals, 3, 0).astype(np.float32),
    )


def room(pieces: list[list[Part]], made: dict[str, Any]) -> list[Part]:
    half, height = 2.0, made["height"]
    parts = [
        slab((-half, -0.1, -half), (half, 0, half), made["floor"]),
        slab((-half - 0.1, -0.1, -half - 0.1), (half, height, -half), made["walls"]),
        slab((-half - 0.1, -0.1, -half), (-half, height, half), made["walls"]),
    ]
    for piece, size, (x, z, degrees) in zip(pieces, SIZES[made["room"]], SLOTS, strict=True):
        piece, extents = stood(piece, size, degrees)
        parts += moved(piece, np.eye(3), (half - extents / 2) * (x, 0, z))
    return parts


def group(pieces: list[list[Part]], made: dict[str, Any]) -> list[Part]:
    parts = []
    for index, piece in enumerate(pieces):
        column, line = divmod(index, 2) if len(pieces) > 3 else (index, 0)
        # Across the first view's line of sight, so that none hides another.
        place = np.array(
            [1.15 * column * 0.77 + 1.5 * line * 0.64, 0, -1.15 * column * 0.64 + 1.5 * line * 0.77]
        )
        parts += moved(stood(piece, 1, made["turns"][index])[0], np.eye(3), place)
    return parts


def arms_turned(parts: list[Part], degrees: list[float]) -> list[Part]:
    """A figure whose arms are stretched out along X, with each lowered about its shoulder."""
    low, high = bounds(parts)
    points, tall = np.concatenate([part.positions for part in parts]), high[1] - low[1]
    shoulder = np.array([0.1 * tall, np.median(points[np.abs(points[:, 0]) > 0.25 * tall, 1])])
    found = []
    for part in parts:
        x, y, z = part.positions.T
        side = np.where(x > 0, 1, -1)
        share = np.clip((np.abs(x) - 0.07 * tall) / (0.07 * tall), 0, 1) * np.clip(
            (y - shoulder[1]) / (0.04 * tall) + 3, 0, 1
        )
        spin = np.exp(-1j * np.radians(np.where(x > 0, *degrees)) * share * side)
        pivot = side * shoulder[0] + 1j * shoulder[1]
        flat, normal = (
            (x + 1j * y - pivot) * spin + pivot,
            (part.normals[:, 0] + 1j * part.normals[:, 1]) * spin,
        )
        found.append(
            replace(
                part,
                positions=np.column_stack([flat.real, flat.imag, z]).astype(np.float32),
                normals=np.column_stack([normal.real, normal.imag, part.normals[:, 2]]).astype(np.float32),
            )
        )
    return found


def dyed_texture(parts: list[Part], top: str, bottom: str) -> list[Part]:
    """A figure with one texture, in which what is not skin gets one dye above the waist and one below."""
    body = max(parts, key=lambda part: len(part.indices))
    texture, (low, high) = body.material.color_map, bounds(parts)
    pixels = texture.picture.pixels(SIDE)[..., :3].astype(float)
    matrix = np.reshape(texture.transform, (2, 3))
    corners = ((body.uvs[texture.uv_set] @ matrix[:, :2].T + matrix[:, 2]) * pixels.shape[1::-1])[
        body.indices
    ]
    middles = body.positions[body.indices].mean(1)
    heights, reach = (middles[:, 1] - low[1]) / (high[1] - low[1]), np.abs(middles[:, 0]) / high[0]
    red, green, blue = np.moveaxis(pixels, 2, 0)
    skin = (red > 1.12 * green) & (green > 1.03 * blue) & (red > 45)
    for dye, chosen in (
        (top, (heights > 0.53) & ((heights < 0.85) | (reach > 0.15)) & (reach < 0.8)),
        (bottom, (heights > 0.05) & (heights <= 0.53)),
    ):
        mask = Image.new("1", pixels.shape[1::-1])
        for triangle in corners[chosen]:
            ImageDraw.Draw(mask).polygon(triangle.ravel().tolist(), fill=1, outline=1)
        if (cloth := np.array(mask) & ~skin).any():
            light = pixels[cloth].mean(1) + 15
            shade = (light / np.median(light))[:, None]
            # A shirt under a dark jacket is far lighter than the rest, and keeps its colour.
            pixels[cloth] = np.where(shade > 2.2, pixels[cloth], shade * 0.85 * ImageColor.getrgb(dye))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(encoded := io.BytesIO(), "BMP")
    material = replace(
        body.material, color_map=replace(texture, picture=Picture("dyed", encoded.getvalue, Limits()))
    )
    return [replace(part, material=material) if part is body else part for part in parts]


def dyed_materials(parts: list[Part], seed: int) -> list[Part]:
    def dyed(material: Material) -> Material:
        if re.search("skin|hair|eye|moustache", material.name, re.I):
            return material
        return replace(
            material, color=linear(random.Random(f"{seed}{material.name}").choice(DYES)), metallic=0.0
        )

    return [replace(part, material=dyed(part.material)) for part in parts]


def mesh(part: Part) -> trimesh.Trimesh:
    """With the part's colours, but none of its other maps."""
    found = trimesh.Trimesh(part.positions, part.indices, vertex_normals=part.normals, process=False)
    if material := part.material:
        uv = image = None
        if texture := material.color_map:
            matrix = np.reshape(texture.transform, (2, 3))
            uv = flip_v(part.uvs[texture.uv_set] @ matrix[:, :2].T + matrix[:, 2])
            image = Image.fromarray(texture.picture.pixels(SIDE))
        paint = trimesh.visual.material.PBRMaterial(
            baseColorFactor=np.clip([*material.color, material.opacity], 0.0, 1.0),
            baseColorTexture=image,
            # A map of metalness is mostly zero, and its factor mostly one.
            metallicFactor=0.0 if material.metal_rough_map else material.metallic,
            roughnessFactor=material.roughness,
            alphaMode={"opaque": "OPAQUE", "blend": "BLEND"}.get(material.alpha, "MASK"),
            doubleSided=True,
        )
        found.visual = trimesh.visual.TextureVisuals(uv, paint)
    return found


def compose(made: dict[str, Any], files: list[Path]) -> bytes:
    """The GLB that a recipe makes of its files."""
    with ExitStack() as stack:
        pieces = [
            stack.enter_context(
                open_scene(ModelFile(file.parent, file.name), Stance("y"), SIDE, Limits())
            ).parts
            for file in files
        ]
        parts = (
            room(pieces, made) if "room" in made else group(pieces, made) if "turns" in made else pieces[0]
        )
        if "top" in made:
            parts = dyed_texture(parts, made["top"], made["bottom"])
        if "dye" in made:
            parts = dyed_materials(parts, made["dye"])
        if "arms" in made:
            parts = arms_turned(parts, made["arms"])
        if "bare" in made:
            parts = [replace(part, material=None) for part in parts]
        meshes = [mesh(part) for part in parts if part.corners == 3]
        return trimesh.Scene(meshes).export(file_type="glb")
