"""Point clouds that are a bare table of numbers: XYZ, PTS and NumPy's NPY."""

import io
import math
import re

import numpy as np
from numpy.lib import format as npy

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles, cut_short
from trimarf_assets.geometry.formats import extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points
from trimarf_assets.geometry.scene import Model, thinned
from trimarf_assets.geometry.spelling import text, with_points

_NUMBER = rb"[-+]?(?:[\d.][-+\d.eE]*+|nan|inf)"
_ROW = re.compile(rb"(?im)^[ \t]*%s(?:[ \t,;]++%s){2}.*" % (_NUMBER, _NUMBER))
_MOST_COLUMNS = 16


def load(bundle: Bundle) -> Model:
    kind = extension(bundle.path)
    rows, names = _array(bundle) if kind == ".npy" else _table(bundle)
    if not len(rows):
        return Model([])
    if xyz := _named(names, "x y z"):
        rgb = _named(names, "r g b", "red green blue", "rf gf bf")
        positions, colors = rows[:, xyz], rows[:, rgb] if rgb else None
    else:
        positions, colors = rows[:, :3], _unnamed_colors(rows, kind)
    if colors is not None:
        top = np.nanmax(colors)
        colors = rgba(colors / (65535 if top > 255 else 255 if top > 1 else 1), srgb=True)
    return Model([as_points(positions.astype(float), colors)], likely_up="z" if kind == ".pts" else "y")


def _table(bundle: Bundle) -> tuple[np.ndarray, list[str]]:
    """(n, k) rows, and the columns' names if a line above them gives those."""
    data = bundle.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not (first := _ROW.search(data, 0, 1 << 16)):
        raise BadObject(
            "unsupported",
            "The file is no point cloud: it has no lines of x, y and z. "
            "Molecules and 2D landmarks share its extension.",
        )
    above, body = data[: first.start()].strip().rpartition(b"\n")[2], data[first.start() :]
    if b";" in first[0]:
        body = with_points(body.replace(b";", b" "))
    elif len(cells := first[0].split()) >= 3 and not cells[0].endswith(b",") and cells[1] != b",":
        body = with_points(body)
    else:
        body = body.replace(b",", b" ")
    if above.isdigit():  # Each scan in a PTS file starts with its number of points.
        body = re.sub(rb"\n[ \t]*\d+[ \t]*(?=\n)", b"", body)
    check_triangles((lines := (body := body.rstrip()).count(b"\n") + 1), bundle.limits)
    if above.isdigit() and lines < int(above):
        raise cut_short(f"it has {lines:,} of {int(above):,} points")
    if len(body[body.rfind(b"\n") + 1 :].split()) < len(body[:4096].partition(b"\n")[0].split()):
        raise cut_short("it stops inside a line")
    rows = np.loadtxt(io.BytesIO(body), ndmin=2, encoding="latin-1")
    names = re.findall(r"[^\s,;/#\"]+", text(above).lower())
    return rows, names if len(names) == rows.shape[1] else []


def _array(bundle: Bundle) -> tuple[np.ndarray, list[str]]:
    file = io.BytesIO(bundle.data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise BadObject("unsupported", "The file holds pickled Python objects, which could run code if read.")
    if (present := len(bundle.data) - file.tell()) < (wanted := math.prod(shape) * dtype.itemsize):
        raise cut_short(f"it has {present:,} of {wanted:,} bytes of data")
    array = np.load(io.BytesIO(bundle.data), allow_pickle=False)
    if names := [name for name in dtype.names or () if dtype[name].kind in "fiu"]:
        array = np.column_stack([array[name].ravel() for name in names])
    while array.ndim > 2 and len(array) == 1:  # A batch of one.
        array = array[0]
    if array.ndim == 2 and len(array) in (3, 4, 6) and array.shape[1] > _MOST_COLUMNS:
        array = array.T
    # A small square array is a camera's matrix or a pose.
    if (
        array.ndim != 2
        or array.dtype.kind not in "fiu"
        or not 3 <= array.shape[1] <= _MOST_COLUMNS
        or len(array) <= 4
    ):
        raise BadObject(
            "unsupported", f"An array of shape {shape} is no point cloud, which has a row of x, y, z a point."
        )
    check_triangles(len(array), bundle.limits)
    return array, [name.lower() for name in names]


def _named(names: list[str], *spellings: str) -> list[int] | None:
    groups = (group for group in map(str.split, spellings) if set(group) <= set(names))
    return next(([names.index(name) for name in group] for group in groups), None)


def _unnamed_colors(rows: np.ndarray, kind: str) -> np.ndarray | None:
    """(n, 3): the columns that can be red, green and blue, rather than a normal, an intensity or a label."""
    width, some = rows.shape[1], thinned(rows, 5000).astype(float)
    if not len(some := some[np.isfinite(some).all(1)]) or kind == ".xyzn":
        return None
    # Scanners write an intensity before the colour. Training sets write a label after it, and others alpha.
    intensity_first = width in (7, 10) and kind != ".npy" and (kind == ".pts" or (some[:, 6] != 255).any())
    for start in (4, 3, 6, 7) if intensity_first else (3, 6, 4):
        values = some[:, start : start + 3]
        if values.shape[1] < 3 or values.min() < 0 or not 0 < values.max() <= 65535:
            continue
        # Fractions beside large values are the end of one group of columns and the start of the next.
        mixed = width > 6 and values.max() > 1 and (values % 1).any()
        # Normals that are nowhere negative belong to a flat patch, and so have these points in one plane.
        flat = np.ptp((some[:, :3] * values).sum(1)) < 1e-3 * np.ptp(some[:, :3], axis=0).max()
        if not mixed and not (flat and np.allclose(np.linalg.norm(values, axis=1), 1, atol=1e-3)):
            return rows[:, start : start + 3]
    return None
