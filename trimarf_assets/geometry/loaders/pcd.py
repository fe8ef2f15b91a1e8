"""The Point Cloud Library's PCD, as text, binary, or binary compressed with LZF."""

import io
import re
import struct

import lzf
import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_size, check_triangles, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points
from trimarf_assets.geometry.scene import Model
from trimarf_assets.geometry.spelling import text, with_points


def load(bundle: Bundle) -> Model:
    data = bundle.data
    end = re.search(rb"(?m)^DATA[ \t]+(ascii|binary|binary_compressed)[ \t\r]*\n", data[: 1 << 16])
    lines = map(str.split, text(data[: end.start()]).splitlines() if end else [])
    header = {line[0].upper(): line[1:] for line in lines if len(line) > 1}
    names = header.get("FIELDS") or header.get("COLUMNS", [])
    if not end or not {"x", "y", "z"} <= set(names) or not {"POINTS", "WIDTH"} & header.keys():
        raise BadObject("corrupt", "The file does not start with a PCD header that lists points.")
    count = int(header["POINTS"][0] if "POINTS" in header else header["WIDTH"][0])
    count *= 1 if "POINTS" in header else int(header.get("HEIGHT", "1")[0])
    check_triangles(count, bundle.limits)
    if count <= 0:
        return Model([])
    described = (
        header.get(key, [usual] * len(names)) for key, usual in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
    )
    kinds = [(f"<{kind.lower()}{size}", int(n)) for kind, size, n in zip(*described, strict=True)]
    if not all(re.fullmatch("<(f[48]|[iu][1248])", kind) and n > 0 for kind, n in kinds):
        raise BadObject("corrupt", "The file's header lists a type of number that PCD does not have.")
    # By position, because every run of padding is called "_".
    record = np.dtype([("", kind, (n,)) for kind, n in kinds])
    check_size(count * record.itemsize, bundle.limits)
    read = {b"ascii": _ascii, b"binary": _binary, b"binary_compressed": _compressed}[end[1]]
    fields = dict(zip(names, read(data[end.end() :], record, count), strict=True))
    positions = np.column_stack([fields[axis] for axis in "xyz"]).astype(float)
    return Model([as_points(positions, _colors(fields))], likely_up="z")


def _ascii(body: bytes, record: np.dtype, count: int) -> list[np.ndarray]:
    if (lines := body.rstrip().count(b"\n") + 1) < count:
        raise cut_short(f"it has {lines:,} of {count:,} points")
    rows = np.loadtxt(io.BytesIO(with_points(body)), ndmin=2, max_rows=count)
    starts = np.cumsum([0, *(record[name].shape[0] for name in record.names or ())])
    if rows.shape[1] < starts[-1]:
        raise BadObject("corrupt", "The file's lines have fewer values than its header lists.")
    # Writers print a colour's word either as a whole number or as the float that has its bits.
    words = body.lstrip()[:4096].split()
    columns = [(rows[:, start], start < len(words) and words[start].isdigit()) for start in starts[:-1]]
    return [
        values.astype(np.int64) if digits and not (values % 1).any() else values for values, digits in columns
    ]


def _binary(body: bytes, record: np.dtype, count: int) -> list[np.ndarray]:
    if len(body) < count * record.itemsize:
        raise cut_short(f"it has {len(body) // record.itemsize:,} of {count:,} points")
    rows = np.frombuffer(body, record, count)
    return [rows[name][:, 0] for name in record.names or ()]


def _compressed(body: bytes, record: np.dtype, count: int) -> list[np.ndarray]:
    """After the packed and unpacked sizes come all values of one field, then all of the next."""
    packed = struct.unpack_from("<I", body.ljust(4))[0]
    if len(body) < 8 + packed:
        raise cut_short("it stops inside its compressed points")
    data = lzf.decompress(body[8 : 8 + packed], count * record.itemsize)
    if data is None or len(data) != count * record.itemsize:
        raise BadObject("corrupt", "The file's compressed points do not match its header.")
    fields = (record.fields or {}).values()
    return [np.frombuffer(data, kind, count, offset * count)[:, 0] for kind, offset, *_ in fields]


def _colors(fields: dict[str, np.ndarray]) -> np.ndarray | None:
    """A colour is one 32-bit word, 0xAARRGGBB, whose bits are often passed off as a float."""
    if (packed := fields.get("rgb", fields.get("rgba"))) is None:
        return None
    words = (
        packed.astype(np.float32).view(np.uint32) if packed.dtype.kind == "f" else packed.astype(np.uint32)
    )
    return rgba((words[:, None] >> (16, 8, 0) & 255) / 255, srgb=True)
