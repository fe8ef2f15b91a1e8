"""Which way is up in a file that does not say."""

import numpy as np

from trimarf_assets.geometry.scene import Part
from trimarf_assets.settings.geometry import Axis

TO_Y_UP: dict[Axis, np.ndarray] = {
    "y": np.eye(3),
    "-y": np.diag([1.0, -1, -1]),
    "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "-x": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
}


def guess_up(parts: list[Part], origin: np.ndarray, likely: Axis) -> Axis:
    return likely
