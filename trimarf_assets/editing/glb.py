"""Writing parts as a binary glTF file."""

import json
import struct
from typing import Any

import numpy as np

from trimarf_assets.geometry.provenance import Provenance
from trimarf_assets.geometry.scene import CLAY, Material, Part
from trimarf_assets.geometry.textures import Picture, Texture
from trimarf_assets.geometry.twins import has_twins

Json = dict[str, Any]

_FLOAT, _UNSIGNED_INT, _VERTICES, _INDICES = 5126, 5125, 34962, 34963
_MODES = {1: 0, 2: 1, 3: 4}
_WRAPS = {"repeat": 10497, "clamp": 33071, "mirror": 33648}
_NEAREST, _LINEAR = 9728, 9729


def glb(parts: list[Part], placement: np.ndarray, provenance: Provenance) -> bytes:
    """`placement` is (4, 4): a turn, one scale and a shift, from the parts' coordinates to the file's."""
    file = _File()
    # Faces that lie back to back would flicker if both were drawn from both sides.
    one_sided = has_twins(parts)
    primitives = [file.primitive(part, placement, one_sided) for part in parts]
    asset = {"extras": provenance.as_extras(), "version": "2.0", "generator": "trimarf-assets"}
    document = {
        "asset": asset | ({"copyright": provenance.notice} if provenance.notice else {}),
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": primitives}],
        "buffers": [{"byteLength": len(file.data)}],
        **file.lists,
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(file.data), b"BIN")
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks) + len(file.data)) + chunks + file.data


class _File:
    def __init__(self) -> None:
        self.data = bytearray()
        self.lists: dict[str, list] = {}
        self._images: dict[Picture, int] = {}

    def primitive(self, part: Part, placement: np.ndarray, one_sided: bool) -> Json:
        material = part.material or CLAY
        arrays = {"POSITION": part.positions @ placement[:3, :3].T + placement[:3, 3]}
        if part.normals is not None:
            normals = np.nan_to_num(part.normals @ placement[:3, :3].T)
            normals[~normals.any(1), 1] = 1
            arrays["NORMAL"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        if part.colors is not None:
            arrays["COLOR_0"] = part.colors.clip(0, 1)
        # A map's transform goes into its coordinates, so that a viewer needs no extension for it.
        sets = list(dict.fromkeys((texture.uv_set, texture.transform) for texture in material.maps.values()))
        for number, (uv_set, transform) in enumerate(sets):
            matrix = np.reshape(transform, (2, 3))
            arrays[f"TEXCOORD_{number}"] = np.nan_to_num(part.uvs[uv_set] @ matrix[:, :2].T + matrix[:, 2])
        maps = {
            name: {
                "index": self._texture(texture),
                "texCoord": sets.index((texture.uv_set, texture.transform)),
            }
            for name, texture in material.maps.items()
            if name != "specular_map"
        }
        return {
            "attributes": {name: self._accessor(array.astype("<f4")) for name, array in arrays.items()},
            "indices": self._accessor(part.indices.astype("<u4").reshape(-1, 1)),
            "mode": _MODES[part.corners],
            "material": self._material(material, maps, one_sided),
        }

    def _material(self, material: Material, maps: dict[str, Json], one_sided: bool) -> int:
        def mapped(**keys: str) -> Json:
            return {key: maps[name] for key, name in keys.items() if name in maps}

        extensions: Json = {"KHR_materials_unlit": {}} if material.unlit else {}
        if material.transmission:
            glass = {"transmissionFactor": material.transmission}
            extensions["KHR_materials_transmission"] = glass | mapped(transmissionTexture="transmission_map")
        for name in extensions.keys() - set(self.lists.get("extensionsUsed", ())):
            self._add("extensionsUsed", name)
        entry = {
            "name": material.name,
            "pbrMetallicRoughness": {
                "baseColorFactor": np.clip([*material.color, material.opacity], 0, 1).tolist(),
                "metallicFactor": float(material.metallic),
                "roughnessFactor": float(material.roughness),
                **mapped(baseColorTexture="color_map", metallicRoughnessTexture="metal_rough_map"),
            },
            "emissiveFactor": np.clip(material.emission, 0, 1).tolist(),
            "alphaMode": material.alpha.upper(),
            "doubleSided": not (one_sided or material.single_sided),
            **mapped(
                normalTexture="normal_map", occlusionTexture="occlusion_map", emissiveTexture="emission_map"
            ),
            **({"alphaCutoff": material.cutoff} if material.alpha == "mask" else {}),
            **({"extensions": extensions} if extensions else {}),
        }
        return self._add("materials", entry)

    def _texture(self, texture: Texture) -> int:
        if texture.picture not in self._images:
            data = texture.picture.encoded()
            kind = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
            self._images[texture.picture] = self._add(
                "images", {"bufferView": self._view(data), "mimeType": kind}
            )
        across, down = (_WRAPS[wrap] for wrap in texture.wrap)
        sampler = {"magFilter": _NEAREST if texture.nearest else _LINEAR, "wrapS": across, "wrapT": down}
        entry = {"source": self._images[texture.picture], "sampler": self._add("samplers", sampler)}
        return self._add("textures", entry)

    def _accessor(self, array: np.ndarray) -> int:
        is_indices = array.dtype.kind == "u"
        entry = {
            "bufferView": self._view(array.tobytes(), target=_INDICES if is_indices else _VERTICES),
            "componentType": _UNSIGNED_INT if is_indices else _FLOAT,
            "type": "SCALAR" if is_indices else f"VEC{array.shape[1]}",
            "count": len(array),
            "min": array.min(0).tolist(),
            "max": array.max(0).tolist(),
        }
        return self._add("accessors", entry)

    def _view(self, data: bytes, **more: int) -> int:
        entry = {"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data), **more}
        self.data += data + bytes(-len(data) % 4)
        return self._add("bufferViews", entry)

    def _add(self, kind: str, entry: object) -> int:
        self.lists.setdefault(kind, []).append(entry)
        return len(self.lists[kind]) - 1
