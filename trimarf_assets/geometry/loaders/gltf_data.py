"""A glTF file's JSON, and the arrays that it points to. Draco and meshoptimizer decode their own streams."""

import base64
import json
import struct
from typing import Any

import DracoPy
import meshopt
import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import check_size, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.references import text

Json = dict[str, Any]

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5124: "<i4", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def extension_of(entry: Json, *names: str) -> Json | None:
    """The first of these extensions that an entry has."""
    extensions = entry.get("extensions") or {}
    return next((extensions[name] for name in names if name in extensions), None)


class Document:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        source, self._binary = _chunks(bundle.data) if bundle.data.startswith(b"glTF") else (bundle.data, b"")
        try:
            self.json: Json = json.loads(text(source).rstrip("\0"))
        except ValueError as error:
            if source.lstrip().startswith(b"{") and not source.rstrip().endswith(b"}"):
                raise cut_short("its JSON stops half-way") from error
            raise BadObject("corrupt", f"The file is neither binary glTF nor JSON: {error}.") from error
        if str(self.json.get("asset", {}).get("version", "2")).startswith("1") or isinstance(
            self.json.get("meshes"), dict
        ):
            raise _version_one()
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}

    def __getitem__(self, key: str) -> list[Json]:
        return self.json.get(key) or []

    def view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self["bufferViews"][index]
            packed = extension_of(view, "EXT_meshopt_compression", "KHR_meshopt_compression")
            place = packed or view
            start, length = place.get("byteOffset", 0), place["byteLength"]
            data = self._buffer(place["buffer"])[start : start + length]
            if len(data) < length:
                raise cut_short(f"a buffer lacks {length - len(data):,} bytes")
            if packed:
                count, stride, mode = packed["count"], packed["byteStride"], packed["mode"]
                check_size(count * stride, self.bundle.limits)
                rows = meshopt.decode_gltf_buffer(
                    bytes(data), count, stride, mode, packed.get("filter", "NONE")
                )
                data = memoryview(
                    rows.astype(f"<u{stride}").tobytes() if mode != "ATTRIBUTES" else rows.tobytes()
                )
            self._views[index] = data
        return self._views[index]

    def array(self, index: int) -> np.ndarray:
        """(count, width): an accessor's values."""
        accessor = self["accessors"][index]
        shape = (accessor["count"], _WIDTHS[accessor["type"]])
        dtype = np.dtype(_TYPES[accessor["componentType"]])
        check_size(shape[0] * shape[1] * dtype.itemsize, self.bundle.limits)
        stored = "bufferView" in accessor and shape[0] > 0  # Optimisers leave empty primitives behind.
        values = self._strided(accessor, shape, dtype) if stored else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_TYPES[sparse["indices"]["componentType"]])
            changed = self._strided(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[changed] = self._strided(sparse["values"], (sparse["count"], shape[1]), dtype)
        return _dequantised(values, accessor)

    def primitive(self, primitive: Json) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """A primitive's attributes by name, and its flat indices if it has any."""
        accessors = primitive["attributes"]
        attributes, indices = {}, None
        if draco := extension_of(primitive, "KHR_draco_mesh_compression"):
            decoded = DracoPy.decode(bytes(self.view(draco["bufferView"])))
            streams = {stream["unique_id"]: stream["data"] for stream in decoded.attributes}
            for name in draco["attributes"].keys() & accessors.keys():
                attributes[name] = _dequantised(
                    streams[draco["attributes"][name]], self["accessors"][accessors[name]]
                )
            indices = getattr(decoded, "faces", None)
        elif "indices" in primitive:
            indices = self.array(primitive["indices"])
        for name in accessors.keys() - attributes.keys():
            if name != "TANGENT" and not name.startswith("_"):
                attributes[name] = self.array(accessors[name])
        return attributes, None if indices is None else np.ravel(indices)

    def _strided(self, place: Json, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        stride = self["bufferViews"][place["bufferView"]].get("byteStride") or shape[1] * dtype.itemsize
        data = self.view(place["bufferView"])
        return np.ndarray(shape, dtype, data, place.get("byteOffset", 0), (stride, dtype.itemsize))

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self["buffers"][index].get("uri")
            data = (embedded(uri) or self.bundle.needed(uri)) if uri else self._binary
            self._buffers[index] = memoryview(data)
        return self._buffers[index]


def embedded(uri: str) -> bytes | None:
    """The content of a `data:` URI."""
    return base64.b64decode(uri.partition(",")[2] + "==") if uri.startswith("data:") else None


def _chunks(data: bytes) -> tuple[bytes, bytes | memoryview]:
    if len(data) < 20:
        raise cut_short("its header is incomplete")
    version, length, json_length = struct.unpack_from("<3I", data, 4)
    if version == 1:
        raise _version_one()
    if len(data) < length:
        raise cut_short(f"it has {len(data):,} of {length:,} bytes")
    return data[20 : 20 + json_length], memoryview(data)[28 + json_length :]


def _dequantised(values: np.ndarray, accessor: Json) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind != "f":
        return np.maximum(values / np.float32(np.iinfo(_TYPES[accessor["componentType"]]).max), -1)
    return values


def _version_one() -> BadObject:
    return BadObject("unsupported", "glTF 1.0 is not supported. Convert the file to glTF 2.0.")
