"""Measuring, cutting and varying point clouds."""

import numpy as np
from scipy.spatial.transform import Rotation

from trimarf_assets.models.encoders import Points

SHAPES = ("tall", "long", "flat", "compact")
POINTS = 1024
"""Of an object or a region, as the model reads it."""

Box = np.ndarray
"""(6,) the least x, y, z and then the greatest."""


def points_of(row: dict) -> Points:
    """From a row of `point_clouds`."""
    xyz, rgb = np.frombuffer(row["xyz"], "<f4"), np.frombuffer(row["rgb"], np.uint8)
    return Points(xyz.reshape(-1, 3), rgb.reshape(-1, 3), row["has_color"])


def part(points: Points, chosen: np.ndarray | slice) -> Points:
    return Points(points.xyz[chosen].copy(), points.rgb[chosen].copy(), points.has_color)


def box_of(xyz: np.ndarray) -> Box:
    return np.r_[xyz.min(0), xyz.max(0)]


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = (np.minimum(one[3:], other[3:]) - np.maximum(one[:3], other[:3])).clip(0).prod()
    return float(shared / max((one[3:] - one[:3]).prod() + (other[3:] - other[:3]).prod() - shared, 1e-12))


def in_unit_ball(points: Points) -> Points:
    xyz = points.xyz - box_of(points.xyz).reshape(2, 3).mean(0)
    xyz /= max(np.linalg.norm(xyz, axis=1).max(), 1e-9)
    return Points(xyz.astype(np.float32), points.rgb, points.has_color)


def turned(xyz: np.ndarray, angle: float) -> np.ndarray:
    """About the up axis, by radians."""
    return xyz @ Rotation.from_euler("y", angle).as_matrix().T


def shape_of(points: Points) -> str:
    """One of `SHAPES`, whichever way the object faces."""
    plan = points.xyz[:, ::2] - points.xyz[:, ::2].mean(0)
    height = np.ptp(points.xyz[:, 1])
    least, middle, most = sorted([height, *np.ptp(plan @ np.linalg.eigh(plan.T @ plan).eigenvectors, axis=0)])
    if most > 1.7 * middle:
        return "tall" if most == height else "long"
    return "flat" if least < 0.45 * middle else "compact"


def varied(points: Points, random: np.random.Generator) -> Points:
    """Other points of the same object, turned and perhaps mirrored. Every answer about it stays true."""
    some = part(points, random.permutation(len(points.xyz))[:POINTS])
    xyz = turned(some.xyz * (random.choice((-1, 1)), 1, 1), random.uniform(0, 2 * np.pi))
    return Points(xyz, some.rgb, some.has_color)


def disguised(points: Points, random: np.random.Generator) -> Points:
    """Stretched, and in other colours: a new object, whose shape and colours must be measured again."""
    rgb = points.rgb / 255
    if points.has_color:
        rgb = rgb[:, random.permutation(3)] if random.random() < 0.6 else rgb
        rgb = rgb ** np.exp(random.normal(0, 0.35) + random.normal(0, 0.15, 3))
    xyz = points.xyz * np.exp(random.normal(0, 0.3, 3))
    return Points(xyz, (rgb * 255).round().astype(np.uint8), points.has_color)
