"""Layers from a checkpoint's tensors, and the encoder that SigLIP's towers and SmolVLM's all are."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors import safe_open
from torch.nn import functional

from trimarf_assets.models.adapter import DOWN, UP, read
from trimarf_assets.models.builtin import WEIGHTS
from trimarf_assets.models.builtin.texts import EPSILON, HEADS, LAYERS
from trimarf_assets.models.device import Placement
from trimarf_assets.models.kernels import attention, linear

Layer = Callable[[torch.Tensor], torch.Tensor]


class Weights:
    """The file is mapped, and layers hold copies, so its pages are let go with this object."""

    def __init__(self, folder: Path, where: Placement, adapter: Path | None = None) -> None:
        self.where, self._path = where, folder / WEIGHTS
        self._file = safe_open(self._path, "pt")
        self._names = set(self._file.keys())
        self.unmerged = read(adapter) if adapter else {}
        """The adapter's tensors that no layer has taken."""

    def tensor(self, name: str) -> torch.Tensor:
        return self._file.get_tensor(name).to(self.where.device, self.where.dtype, copy=True)

    def table(self, name: str) -> Layer:
        """From tokens to their embeddings. A CPU reads only the rows that it needs, from its own mapping."""
        rows = safe_open(self._path, "pt").get_tensor(f"{name}.weight").to(self.where.device)
        return lambda tokens: rows[tokens].to(self.where.dtype)

    def norm(self, name: str) -> Layer:
        weight, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return lambda inputs: functional.layer_norm(inputs, weight.shape, weight, bias, EPSILON)

    def linear(self, *names: str) -> Layer:
        """Layers that take the same input are one product, with their outputs side by side."""
        biases = [self.tensor(f"{name}.bias") for name in names if f"{name}.bias" in self._names]
        return linear([*map(self._merged, names)], torch.cat(biases) if biases else None, self.where)

    def _merged(self, name: str) -> torch.Tensor:
        weight = self._file.get_tensor(f"{name}.weight")
        if name + UP not in self.unmerged:
            return weight
        up, down = self.unmerged.pop(name + UP), self.unmerged.pop(name + DOWN)
        return weight.to(torch.float32, copy=True).addmm_(up, down)


class Mlp:
    def __init__(self, weights: Weights, name: str) -> None:
        self._up, self._down = weights.linear(f"{name}.fc1"), weights.linear(f"{name}.fc2")
        # The two forms differ by 0.0005 at most, far less than int8 rounds away. The first is far quicker.
        self._gelu = partial(functional.gelu, approximate="none" if weights.where.int8 else "tanh")

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._down(self._gelu(self._up(inputs)))


class _Block:
    def __init__(self, weights: Weights, name: str) -> None:
        self._first, self._second = weights.norm(f"{name}.layer_norm1"), weights.norm(f"{name}.layer_norm2")
        self._qkv = weights.linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self._out, self._mlp = weights.linear(f"{name}.self_attn.out_proj"), Mlp(weights, f"{name}.mlp")

    def __call__(self, hidden: torch.Tensor, wanted: slice) -> torch.Tensor:
        query, key, value = self._qkv(self._first(hidden)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        hidden = self._out(attention(query[:, :, wanted], key, value).flatten(2)).add_(hidden[:, wanted])
        return self._mlp(self._second(hidden)).add_(hidden)


class Encoder:
    def __init__(self, weights: Weights, name: str, last_norm: str) -> None:
        self._blocks = [_Block(weights, f"{name}.encoder.layers.{n}") for n in range(LAYERS)]
        self._norm = weights.norm(f"{name}.{last_norm}")
        self.positions = weights.tensor(f"{name}.embeddings.position_embedding.weight")

    def __call__(self, hidden: torch.Tensor, wanted: slice = slice(None)) -> torch.Tensor:
        """From (n, tokens, width) to the outputs of the `wanted` tokens."""
        for block in self._blocks[:-1]:
            hidden = block(hidden, slice(None))
        return self._norm(self._blocks[-1](hidden, wanted))


class VisionTower:
    def __init__(self, weights: Weights, name: str) -> None:
        self._where, self._encoder = weights.where, Encoder(weights, name, "post_layernorm")
        patches = f"{name}.embeddings.patch_embedding"
        self._weight, self._bias = weights.tensor(f"{patches}.weight"), weights.tensor(f"{patches}.bias")
        self._patch, self._grid = self._weight.shape[-1], round(len(self._encoder.positions) ** 0.5)
        self.side = self._patch * self._grid
        """Of the pictures that it was trained on, in pixels."""

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        """From (n, 3, height, width) uint8 to (n, patches, width)."""
        scaled = (pixels.to(self._where.device) / 127.5 - 1).to(self._where.dtype)
        patches = functional.conv2d(scaled, self._weight, self._bias, self._patch)
        positions = self._encoder.positions.unflatten(0, (1, self._grid, self._grid)).permute(0, 3, 1, 2)
        if positions.shape[2:] != patches.shape[2:]:
            positions = functional.interpolate(positions.float(), patches.shape[2:], mode="bicubic")
        return self._encoder(patches.add_(positions).flatten(2).transpose(1, 2).contiguous())


def pixels_of(pictures: Sequence[Image.Image]) -> torch.Tensor:
    """(n, 3, height, width) uint8, of RGB pictures of one size."""
    return torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures])).permute(0, 3, 1, 2)
