"""Which way is up in a file that does not say, from how the shape would stand."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError, cKDTree

from trimarf_assets.geometry.scene import Part, bounds, thinned
from trimarf_assets.geometry.surface import Surface
from trimarf_assets.settings.geometry import Axis

TO_Y_UP: dict[Axis, np.ndarray] = {
    "y": np.eye(3),
    "-y": np.diag([1.0, -1, -1]),
    "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "-z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]),
    "-x": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
}

_HABIT = 1.0
"""The head start of the format's usual axis."""
_POINTS = 3000


def guess_up(parts: list[Part], origin: np.ndarray, likely: Axis) -> Axis:
    """`likely`, or Y or Z, which modelling programs use. The parts' zero is at the file's (3,) `origin`."""
    surface, box = Surface(parts), bounds(parts)
    if surface.size == 0:
        return likely
    points = surface.points(_POINTS) - box.mean(0)
    vertices = np.concatenate([thinned(part.positions, 20_000) for part in parts]) - box.mean(0)
    tree = cKDTree(points)
    near = 2 * tree.query(points[::4], 2)[0][:, 1].mean()

    def score(axis: Axis) -> float:
        """Weights from a logistic fit; docs/formats.md gives the accuracy."""
        turn = TO_Y_UP[axis]
        standing, middle = vertices @ turn.T, (points @ turn.T).mean(0)[::2]
        floor, ceiling = np.sort((box + origin) @ turn[1])
        height = ceiling - floor
        feet = standing[standing[:, 1] <= standing[:, 1].min() + 0.02 * height, ::2]
        balanced = ((feet.min(0) < middle) & (middle < feet.max(0))).all()
        stance = (_area(feet) / (_area(standing[:, ::2]) or 1)) ** 0.5
        # Few things look the same upside down, and many do from left and right.
        upended = points[::4] - 2 * np.outer(points[::4] @ turn[1], turn[1])
        mirrored = np.isfinite(tree.query(upended, distance_upper_bound=near)[0]).mean()
        on_zero, around_zero = abs(floor) < 0.01 * height, abs(floor + ceiling) < 0.02 * height
        return (
            balanced * (0.8 + 2.6 * stance)
            - mirrored
            + 2.5 * on_zero
            - 1.0 * around_zero
            + _HABIT * (axis == likely)
        )

    choices: tuple[Axis, ...] = (likely, "y", "z")
    return max(dict.fromkeys(choices), key=score)


def _area(points: np.ndarray) -> float:
    try:
        return ConvexHull(points).volume
    except QhullError:
        return 0.0
