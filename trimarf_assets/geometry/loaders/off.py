"""OFF, through trimesh, with the colours that it leaves out."""

import io
import re

import numpy as np
from trimesh.exchange.off import load_off

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import as_points
from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.geometry.spelling import text, with_points


def load(bundle: Bundle) -> Model:
    source = re.sub(r"#.*", "", text(with_points(bundle.data)))
    # ModelNet has no line break after "OFF".
    if not (header := re.match(r"\s*(\w*?)OFF\s*(\d+)\s+(\d+).*", source)):
        raise BadObject("corrupt", "The file does not start with an OFF header.")
    vertices, faces = int(header[2]), int(header[3])
    check_triangles(faces or vertices, bundle.limits)
    lines = [line for line in source[header.end() :].splitlines() if line.strip()]
    if len(lines) < vertices + faces:
        raise cut_short(f"it has {len(lines):,} of {vertices + faces:,} lines")
    colors = None
    if "C" in header[1] and vertices:
        colors = _colors(np.loadtxt(lines[:vertices], ndmin=2)[:, 6 if "N" in header[1] else 3 :])
    if not faces:
        return Model([as_points(np.loadtxt(lines[:vertices], ndmin=2)[:, :3], colors)], likely_up="z")
    loaded = load_off(io.StringIO(source))
    positions, indices = loaded["vertices"], np.asarray(loaded["faces"]).reshape(-1, 3)
    if colors is None and len(indices) == faces and len(lines[vertices].split()) >= 7:
        colors = _colors(np.loadtxt(lines[vertices : vertices + faces], usecols=(4, 5, 6), ndmin=2)).repeat(
            3, 0
        )
        positions, indices = positions[indices.ravel()], np.arange(indices.size).reshape(-1, 3)
    return Model([Part(positions, indices, colors=colors)], likely_up="z")


def _colors(columns: np.ndarray) -> np.ndarray:
    values = columns[:, :3]
    return rgba(values / 255 if values.max() > 1 else values, srgb=True)
