"""Points on a grid. It imports no texture code, which would change Pillow's limits for the caller."""

import numpy as np

_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def cell_keys(positions: np.ndarray, cell: float) -> np.ndarray:
    """(n,) uint64: a hash of the cell of a grid that each position is nearest to."""
    x, y, z = np.rint(positions.T / cell).astype(np.int64).view(np.uint64)
    return x * _MIXERS[0] + y * _MIXERS[1] + z * _MIXERS[2]
