"""Scenes that are composed of a lake's objects, and any scene's view from above."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from trimarf_assets.models.encoders import Points
from trimarf_assets.perception.clouds import Box, box_of, turned

SIZE = 512
_PLACES = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * 0.36
OBJECTS = len(_PLACES)
_FLOOR_SIDE, _FLOOR_POINTS, _FLOOR_COLOR = 0.7, 96, (214, 204, 188)


def placements(random: np.random.Generator) -> list[list[float]]:
    """For each object of a scene: x, z, turn and scale. Objects in the unit ball can't then touch."""
    places = random.permutation(_PLACES) + random.uniform(-0.04, 0.04, _PLACES.shape)
    return np.c_[places, random.uniform((0, 0.2), (2 * np.pi, 0.29), (OBJECTS, 2))].tolist()


def placed(points: Points, placement: Sequence[float]) -> Points:
    """Standing on the floor, which is at y = 0."""
    x, z, turn, scale = placement
    xyz = turned(points.xyz, turn) * scale
    return Points((xyz + np.array([x, -xyz[:, 1].min(), z])).astype(np.float32), points.rgb, points.has_color)


def on_a_floor(objects: Sequence[Points]) -> Points:
    side = np.linspace(-_FLOOR_SIDE, _FLOOR_SIDE, _FLOOR_POINTS, dtype=np.float32)
    floor = np.stack(np.meshgrid(side, np.float32(0), side), -1).reshape(-1, 3)
    colors = np.full(floor.shape, _FLOOR_COLOR, np.uint8)
    return Points(
        np.concatenate([floor, *(each.xyz for each in objects)]),
        np.concatenate([colors, *(each.rgb for each in objects)]),
        True,
    )


def from_above(xyz: np.ndarray, scene: Box) -> np.ndarray:
    """(n, 2) the pixels of (n, 3) points in the top view of a scene with that box."""
    low, high = scene.reshape(2, 3)[:, ::2]
    return (xyz[:, ::2] - (low + high) / 2) * 0.94 * SIZE / max((high - low).max(), 1e-9) + SIZE / 2


def top_view(scene: Points, below: float = np.inf) -> Image.Image:
    """Points above `below`, such as a ceiling's, are left out. Higher ones are lighter, to show relief."""
    shown = np.flatnonzero(scene.xyz[:, 1] <= below)
    order = shown[np.argsort(scene.xyz[shown, 1], kind="stable")]
    heights = scene.xyz[order, 1]
    light = 0.75 + 0.25 * (heights - heights[0]) / max(np.ptp(heights), 1e-9)
    radius = int(np.clip(np.ceil(0.9 * SIZE / len(order) ** 0.5), 4, 9))
    disc = np.argwhere(np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius) - radius
    centres = np.rint(from_above(scene.xyz[order], box_of(scene.xyz))).astype(int)
    highest = np.full(SIZE**2, -1)
    for offset in disc:
        np.maximum.at(highest, (centres + offset) @ (1, SIZE), np.arange(len(order)))
    colors = np.vstack([scene.rgb[order] * light[:, None], (255, 255, 255)]).astype(np.uint8)
    return Image.fromarray(colors[highest].reshape(SIZE, SIZE, 3))


def encoded(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
