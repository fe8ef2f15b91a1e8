"""Drawing Gaussians, differentiably: with gsplat where there is CUDA, and else in plain torch."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from trimarf_assets.editing.gaussians import Gaussians
from trimarf_assets.geometry.cameras import Camera

_BLUR = 0.3
"""Square pixels added to each variance, as gsplat does, so that no Gaussian falls between pixels."""
_FAINTEST = 0.01
_WIDEST = 24
"""Pixels from a Gaussian's centre beyond which it is cut off, which bounds the memory."""
_NEAR = 0.01


class Shapes(NamedTuple):
    """The geometry of `Gaussians`, as tensors."""

    positions: torch.Tensor
    turns: torch.Tensor
    scales: torch.Tensor
    opacities: torch.Tensor

    @staticmethod
    def of(gaussians: Gaussians) -> "Shapes":
        return Shapes(*(torch.tensor(getattr(gaussians, name)) for name in Shapes._fields))


@cache
def device() -> torch.device:
    """CUDA if gsplat runs there. It compiles its kernels on first use, for which it needs nvcc."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    from gsplat.cuda._backend import _C

    return torch.device("cpu" if _C is None else "cuda")


def draw(shapes: Shapes, colors: torch.Tensor, camera: Camera, size: int) -> torch.Tensor:
    """(size, size, 3), over white."""
    if colors.is_cuda:
        return draw_with_gsplat(shapes, colors, camera, size)
    pixels, members, shares = weights(shapes, camera, size)
    white = colors.new_ones((size * size, 3))
    return white.index_add(0, pixels, shares[:, None] * (colors[members] - 1)).view(size, size, 3)


def draw_with_gsplat(shapes: Shapes, colors: torch.Tensor, camera: Camera, size: int) -> torch.Tensor:
    from gsplat import rasterization

    view, lens = (matrix[None].to(colors) for matrix in _matrices(camera, size))
    pictures, alphas, _ = rasterization(
        *shapes, colors, view, lens, size, size, near_plane=_NEAR, eps2d=_BLUR
    )
    return pictures[0] + 1 - alphas[0]


def weights(shapes: Shapes, camera: Camera, size: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Three (k,): a pixel, a Gaussian, and its share of that pixel. They are in the order of the pixels."""
    centres, depths, covariances = projected(shapes, camera, size)
    xx, xy, yy = covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]
    with torch.no_grad():
        ahead = torch.argsort(depths)[(depths <= _NEAR).sum() :]
        reach = (
            2 * torch.log(shapes.opacities / _FAINTEST).clamp(min=0)[:, None] * torch.stack([xx, yy], 1)
        ).sqrt()
        low, high = (
            (centres + side * reach.clamp(max=_WIDEST))[ahead].round().clamp(0, size).long()
            for side in (-1, 1)
        )
        counts = (high - low).prod(1)
        boxes = torch.repeat_interleave(counts)
        within, widths = torch.arange(len(boxes)) - (counts.cumsum(0) - counts)[boxes], (high - low)[boxes, 0]
        pixels = (low[:, 1] * size + low[:, 0])[boxes] + within // widths * size + within % widths
        # A stable sort keeps each pixel's Gaussians from near to far.
        pixels, order = torch.sort(pixels.int(), stable=True)
        members = ahead[boxes[order]]
    inverse = torch.stack([yy, -2 * xy, xx], 1) / (xx * yy - xy**2)[:, None]
    x, y, a, b, c, opacity = torch.column_stack([centres, inverse, shapes.opacities])[members].unbind(1)
    x, y = pixels % size + 0.5 - x, pixels // size + 0.5 - y
    alphas = (opacity * torch.exp(-0.5 * (a * x * x + b * x * y + c * y * y))).clamp(max=0.999)
    # One running sum serves all pixels. It grows large, so it is kept in doubles.
    passed = torch.log1p(-alphas).double()
    passed = passed.cumsum(0) - passed
    runs = torch.unique_consecutive(pixels, return_counts=True)[1]
    light = (passed - passed[runs.cumsum(0) - runs].repeat_interleave(runs)).float().exp()
    return pixels.long(), members, alphas * light


def projected(shapes: Shapes, camera: Camera, size: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """(n, 2) centres in pixels from the top left, (n,) depths and (n, 2, 2) covariances."""
    view, lens = _matrices(camera, size)
    seen = shapes.positions @ view[:3, :3].T + view[:3, 3]
    depths = seen[:, 2:].clamp(min=_NEAR)
    slopes = seen[:, :2] / depths
    flattening = torch.cat([torch.eye(2).expand(len(seen), 2, 2), -slopes[..., None]], 2)
    axes = (lens[0, 0] / depths)[..., None] * flattening @ view[:3, :3] @ _axes(shapes)
    return slopes * lens[0, 0] + size / 2, seen[:, 2], axes @ axes.mT + _BLUR * torch.eye(2)


def _axes(shapes: Shapes) -> torch.Tensor:
    """(n, 3, 3), whose columns are each Gaussian's axes, as long as its scales."""
    turns = torch.nn.functional.normalize(shapes.turns)
    w, axis, units = turns[:, None, :1], turns[:, None, 1:], torch.eye(3)[None]
    turned = units + 2 * torch.linalg.cross(axis, torch.linalg.cross(axis, units) + w * units)
    return turned.mT * shapes.scales[:, None]


def _matrices(camera: Camera, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """From the world to OpenCV's camera, which looks along +Z with Y down, and from there to pixels."""
    focal = size / 2 / math.tan(camera.yfov / 2)
    view = np.diag([1, -1, -1, 1]) @ np.linalg.inv(camera.pose)
    return torch.tensor(view).float(), torch.tensor([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])
