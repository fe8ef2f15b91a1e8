"""A point-cloud encoder that needs no weights of its own: it shows the cloud to an image-text model."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from trimarf_assets.models.encoders import Points

if TYPE_CHECKING:
    from trimarf_assets.models.embedding import DualEncoder

# Degrees round and up. None is one of the rendered views, so the gate sees the object afresh.
_CAMERAS = ((25, 20), (-65, 30), (160, 15))
_SIZE = 448
_LIGHT = np.array([-0.3, 0.5, 0.81])


def project(points: Points) -> list[Image.Image]:
    """Pictures of the cloud as small lit discs, just large enough to close the surface."""
    distances, neighbours = KDTree(points.xyz).query(points.xyz, k=10)
    around = points.xyz[neighbours] - points.xyz[neighbours].mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around).eigenvectors[..., 0]
    spacing = float(np.median(distances[:, 3]))
    turns = [Rotation.from_euler("yx", (-around, up), degrees=True) for around, up in _CAMERAS]
    return [_splat(turn.apply(points.xyz), turn.apply(normals), points.rgb, spacing) for turn in turns]


def _splat(xyz: np.ndarray, normals: np.ndarray, rgb: np.ndarray, spacing: float) -> Image.Image:
    low, high = xyz[:, :2].min(0), xyz[:, :2].max(0)
    scale = 0.86 * _SIZE / max((high - low).max(), 1e-6)
    centres = np.rint((xyz[:, :2] - (low + high) / 2) * (scale, -scale) + _SIZE / 2).astype(int)
    radius = int(np.clip(np.ceil(0.8 * spacing * scale), 1, 8))
    disc = (
        np.argwhere(np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius + 0.25) - radius
    )
    pixels = ((centres[:, None] + disc) @ (1, _SIZE)).ravel()
    # Each disc bulges, so that neighbours meet half way instead of overlapping like scales.
    depths = (np.hypot(*disc.T) * 2 - xyz[:, 2:] * scale).ravel()
    nearest = np.full(_SIZE**2, np.inf)
    np.minimum.at(nearest, pixels, depths)
    seen = np.flatnonzero(depths == nearest[pixels])
    # The shade stays below 1 so that a white object stands out from the white ground.
    lit = rgb * (0.5 + 0.45 * np.abs(normals @ _LIGHT))[:, None]
    picture = np.full((_SIZE**2, 3), 255, np.uint8)
    picture[pixels[seen]] = lit[seen // len(disc)]
    return Image.fromarray(picture.reshape(_SIZE, _SIZE, 3))


class ProjectionEncoder:
    def __init__(self, image_text: "DualEncoder") -> None:
        self._image_text = image_text

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._image_text.embed_texts(texts)

    def embed_clouds(self, clouds: Sequence[Points]) -> np.ndarray:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pictures = [picture for own in pool.map(project, clouds) for picture in own]
        embedded = self._image_text.embed_pictures(pictures)
        rows = embedded.reshape(len(clouds), len(_CAMERAS), embedded.shape[1]).sum(1)
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)
