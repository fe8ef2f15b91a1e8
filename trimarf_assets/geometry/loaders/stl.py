"""STL, through trimesh."""

import io

import numpy as np
from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

from trimarf_assets.geometry.faults import check_triangles, cut_short
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.geometry.spelling import with_points

_HEADER, _FACET = 84, 50


def load(bundle: Bundle) -> Model:
    data = bundle.data
    declared = int.from_bytes(data[80:_HEADER], "little")
    present, spare = divmod(len(data) - _HEADER, _FACET)
    # Many binary files also begin with "solid".
    if declared != present and b"solid" in data[:80].lower() and b"\0" not in data[:512]:
        if b"endsolid" not in data[-1024:].lower():
            if not data.rstrip().lower().endswith(b"endfacet"):
                raise cut_short("it stops inside a facet")
            data += b"\nendsolid"
        loaded = load_stl_ascii(io.BytesIO(with_points(data)))
    else:
        count = declared or (0 if spare else present)  # Streaming writers leave the count at 0.
        if count > present:
            raise cut_short(f"it has {max(present, 0):,} of {count:,} triangles, if it is STL at all")
        check_triangles(count, bundle.limits)
        if declared != present or spare:
            data = data[:80] + count.to_bytes(4, "little") + data[_HEADER : _HEADER + count * _FACET]
        loaded = load_stl_binary(io.BytesIO(data))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    return Model([Part(np.asarray(solid["vertices"]), solid["faces"]) for solid in solids], likely_up="z")
