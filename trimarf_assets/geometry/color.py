"""Between sRGB, in which pictures and people give colours, and the linear light that shading needs."""

import numpy as np
from numpy.typing import ArrayLike


def to_linear(srgb: ArrayLike) -> np.ndarray:
    value = np.clip(np.asarray(srgb, np.float32), 0, 1)
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: ArrayLike) -> np.ndarray:
    value = np.clip(np.asarray(linear, np.float32), 0, 1)
    return np.where(value <= 0.0031308, value * 12.92, 1.055 * value ** (1 / 2.4) - 0.055)


def as_bytes(colors: np.ndarray) -> np.ndarray:
    """uint8, from floats between 0 and 1."""
    return np.rint(255 * colors.clip(0, 1)).astype(np.uint8)


def rgba(colors: np.ndarray, srgb: bool) -> np.ndarray:
    """(n, 4) linear float32 from (n, 3 or 4) colours between 0 and 1."""
    result = np.ones((len(colors), 4), np.float32)
    result[:, : colors.shape[1]] = colors
    if srgb:
        result[:, :3] = to_linear(result[:, :3])
    return result


def is_neutral(color: ArrayLike) -> bool:
    """Whether it is black, white or a grey."""
    return bool(np.ptp(np.asarray(color, float)[:3]) < 0.05)


def factor(color: ArrayLike, srgb: bool) -> tuple[float, ...]:
    """A material's linear colour."""
    value = np.asarray(color, float)[:3]
    return tuple((to_linear(value) if srgb else value).tolist())
