"""Small 3D files, built in the test that reads them, and ways to look at what came back."""

import base64
import io
import json
import struct
from contextlib import contextmanager

import numpy as np
import pytest
import trimesh
from PIL import Image

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import to_linear, to_srgb
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.settings.geometry import Limits

RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
SQUARE_FACES = np.uint32([[0, 1, 2], [0, 2, 3]])
SQUARE_UV = np.float32([[0, 1], [1, 1], [1, 0], [0, 0]])
SQUARE_OBJ = (
    "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3 4/4\n"
)
QUARTERS = [RED, GREEN, BLUE, YELLOW]
"""The colours of `picture()`, in reading order."""

_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def picture(kind="PNG", colors=QUARTERS, size=32):
    image = Image.fromarray(np.uint8(colors).reshape(2, 2, -1)).resize((size, size), Image.Resampling.NEAREST)
    encoded = io.BytesIO()
    image.save(encoded, kind, **({"lossless": True} if kind == "WEBP" else {}))
    return encoded.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def chair():
    """Y up, standing on zero, with its back towards -Z."""
    boxes = [((0.1, 1, 0.1), (x, 0.5, z)) for x in (-0.45, 0.45) for z in (-0.45, 0.45)]
    boxes += [((1, 0.1, 1), (0, 1, 0)), ((1, 1, 0.1), (0, 1.5, -0.45))]
    return trimesh.util.concatenate([trimesh.creation.box(size).apply_translation(at) for size, at in boxes])


class Gltf:
    def __init__(self):
        self.json = {"asset": {"version": "2.0"}}
        self.binary = b""

    def add(self, key, **entry):
        self.json.setdefault(key, []).append(entry)
        return len(self.json[key]) - 1

    def view(self, data):
        start = len(self.binary)
        self.binary += data + b"\0" * (-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data))

    def accessor(self, array, stored=True, **more):
        array = array.reshape(len(array), -1)
        place = {"bufferView": self.view(array.tobytes())} if stored else {}
        kind = {"componentType": _COMPONENTS[array.dtype.name], "type": _TYPES[array.shape[1]]}
        return self.add("accessors", count=len(array), **kind, **place, **more)

    def texture(self, data):
        return {"index": self.add("textures", source=self.add("images", bufferView=self.view(data)))}

    def material(self, color=(1, 1, 1, 1), texture=None, metallic=0, **more):
        pbr = {
            "baseColorFactor": color,
            "metallicFactor": metallic,
            "roughnessFactor": 0.3 if metallic else 0.8,
        }
        return self.add(
            "materials", pbrMetallicRoughness=pbr | ({"baseColorTexture": texture} if texture else {}), **more
        )

    def mesh(self, positions=SQUARE, faces=SQUARE_FACES, attributes=None, **more):
        arrays = {"POSITION": np.float32(positions), **(attributes or {})}
        primitive = {"attributes": {name: self.accessor(array) for name, array in arrays.items()}, **more}
        if faces is not None:
            primitive["indices"] = self.accessor(np.uint32(faces).ravel())
        return self.add("meshes", primitives=[primitive])

    def shape(self, shape, node=None, **more):
        return self.add("nodes", mesh=self.mesh(shape.vertices, shape.faces, **more), **(node or {}))

    def square(self, material):
        return self.add("nodes", mesh=self.mesh(attributes={"TEXCOORD_0": SQUARE_UV}, material=material))

    def save(self, path, uri=None):
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            buffer["uri"] = uri or "data:;base64," + base64.b64encode(self.binary).decode()
            return write(path, json.dumps(self.json | {"buffers": [buffer]}))
        text = json.dumps(self.json | {"buffers": [buffer]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return write(path, struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def model_file(path, root=None):
    root = root or path.parent
    return ModelFile(root, path.relative_to(root).as_posix())


def load(path, root=None, up=None, front=None, **limits):
    with open_scene(model_file(path, root), Stance(up, front), 256, Limits(**limits)) as scene:
        return scene


@contextmanager
def refused(kind, words=""):
    with pytest.raises(BadObject, match=words or None) as caught:
        yield
    assert caught.value.kind == kind, caught.value.reason


def faces(scene):
    return sum(len(part.indices) for part in scene.parts if part.corners == 3)


def file_positions(scene):
    """(n, 3): the scene's vertices, back in the file's coordinates."""
    positions = np.concatenate([part.positions for part in scene.parts])
    return trimesh.transform_points(positions, np.linalg.inv(scene.transform))


def quarters(scene):
    """The sRGB colours of an upright square, in reading order."""
    (part,) = scene.parts
    material = part.material
    plane = np.linalg.lstsq(
        np.c_[part.positions[:, :2], np.ones(len(part.positions))], part.uvs[material.color_map.uv_set]
    )[0]
    uv = np.array([[-0.3, 0.3, 1], [0.3, 0.3, 1], [-0.3, -0.3, 1], [0.3, -0.3, 1]]) @ plane
    return [tuple(texel[:3]) for texel in material.color_map.sample(uv, 256).tolist()]


def plain_colors(scene):
    return {tuple((to_srgb(part.material.color) * 255).round().tolist()) for part in scene.parts}


def surface_colors(scene):
    """The sRGB colours in the middles of the faces, or of the points, whatever gives them."""
    found = set()
    for part in scene.parts:
        color = np.tile(part.material.color, (len(part.indices), 1))
        if texture := part.material.color_map:
            texels = texture.sample(part.uvs[texture.uv_set][part.indices].mean(1), 256)
            color = color * to_linear(texels[:, :3] / 255)
        if part.colors is not None:
            color = color * part.colors[part.indices].mean(1)[:, :3]
        found |= set(map(tuple, (to_srgb(color) * 255).round().astype(int).tolist()))
    return found


def swatch(color):
    return picture(colors=[color] * 4)


def pixels(row):
    return np.asarray(Image.open(io.BytesIO(row["image"]))).astype(int)


def silhouette(row):
    return np.abs(pixels(row) - row["background"]).max(2) > 12


def cloud(row):
    return np.frombuffer(row["xyz"], "<f4").reshape(-1, 3), np.frombuffer(row["rgb"], np.uint8).reshape(-1, 3)


def project(xyz, row):
    """(n, 2) int rows and columns of the pixels that points fall on in a view, and their (n,) depths."""
    seen = trimesh.transform_points(xyz, np.linalg.inv(np.reshape(row["camera_pose"], (4, 4))))
    flat = seen[:, [1, 0]] * (-1, 1) / -seen[:, 2:] / np.tan(row["camera_yfov"] / 2)
    size = len(pixels(row))
    return ((flat + 1) / 2 * size).astype(int).clip(0, size - 1), -seen[:, 2]


def hues(rgb):
    """The shares of (n, 3) colours that are plainly red, green, blue and black."""
    rgb = rgb.astype(int)
    leads = rgb.max(1) - np.median(rgb, axis=1) > 40
    shares = {name: (leads & (rgb.argmax(1) == n)).mean() for n, name in enumerate(("red", "green", "blue"))}
    return shares | {"black": (rgb.max(1) < 40).mean()}
