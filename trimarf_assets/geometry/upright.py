"""The quarter turns that set an object upright (Y up) and facing +Z."""

import numpy as np

from trimarf_assets.settings.geometry import Axis

SIDES: dict[Axis, tuple[Axis, Axis, Axis, Axis]] = {
    "y": ("z", "x", "-z", "-x"),
    "-y": ("-z", "x", "z", "-x"),
    "z": ("-y", "x", "y", "-x"),
    "-z": ("y", "x", "-y", "-x"),
    "x": ("z", "-y", "-z", "y"),
    "-x": ("z", "y", "-z", "-y"),
}
"""For each up axis, the front that files usually have with it, and then its right, back and left."""


def direction(axis: Axis) -> np.ndarray:
    """(3,), of unit length."""
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if "-" in axis else 1)


def rotation(up: Axis, front: Axis | None = None) -> np.ndarray:
    """(3, 3), from the file's coordinates. Without a `front` across `up`, the usual one serves."""
    y, z = direction(up), direction(front if front in SIDES[up] else SIDES[up][0])
    return np.array([np.cross(y, z), y, z]) + 0.0  # Adding zero turns -0.0 into 0.0.
