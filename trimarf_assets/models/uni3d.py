"""Uni3D (Zhou et al., 2023) in plain torch and timm. Attribute names follow the published checkpoints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from torch import nn

from trimarf_assets.errors import TrimarfError
from trimarf_assets.models.device import placement
from trimarf_assets.models.embedding import embed
from trimarf_assets.models.encoders import Points, TextEncoder

TRUNKS = {
    192: "eva02_tiny_patch14_224",
    384: "eva02_small_patch14_224",
    768: "eva02_base_patch14_448",
    1024: "eva02_large_patch14_448",
    1408: "eva_giant_patch14_560",
}
_GROUPS, _NEIGHBOURS = 512, 64
_NO_COLOR = 0.4


def farthest_points(xyz: torch.Tensor, count: int) -> torch.Tensor:
    """(batch, count, 3) points of (batch, n, 3), each as far as can be from those before it."""
    rows = torch.arange(len(xyz), device=xyz.device)
    chosen = [xyz[:, 0]]
    # The CUDA operator that Uni3D was trained with starts at the first point and never picks one this
    # close to the origin.
    distances = torch.where(xyz.square().sum(-1) > 1e-3, torch.inf, -1.0)
    for _ in range(count - 1):
        distances = distances.minimum((xyz - chosen[-1][:, None]).square().sum(-1))
        chosen.append(xyz[rows, distances.argmax(-1)])
    return torch.stack(chosen, 1)


def _pointwise(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv1d(inputs, hidden, 1), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Conv1d(hidden, outputs, 1)
    )


class _GroupEncoder(nn.Module):
    """A small PointNet, from (groups, 6, neighbours) to (groups, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first_conv = _pointwise(6, 128, 256)
        self.second_conv = _pointwise(512, 512, width)

    def forward(self, groups: torch.Tensor) -> torch.Tensor:
        local = self.first_conv(groups)
        return self.second_conv(torch.cat([local.amax(2, keepdim=True).expand_as(local), local], 1)).amax(2)


class Uni3dNetwork(nn.Module):
    def __init__(self, width: int, group_width: int, output_width: int, depth: int | None = None) -> None:
        super().__init__()
        self.encoder = _GroupEncoder(group_width)
        self.encoder2trans = nn.Linear(group_width, width)
        self.trans2embed = nn.Linear(width, output_width)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, width))
        self.cls_pos = nn.Parameter(torch.zeros(1, 1, width))
        self.pos_embed = nn.Sequential(nn.Linear(3, 128), nn.GELU(), nn.Linear(128, width))
        self.visual = timm.create_model(TRUNKS[width])
        self.visual.blocks = self.visual.blocks[:depth]

    @classmethod
    def from_checkpoint(cls, path: Path) -> "Uni3dNetwork":
        return cls.from_weights(torch.load(path, map_location="cpu", weights_only=True)["module"])

    @classmethod
    def from_weights(
        cls, weights: Mapping[str, torch.Tensor], prefix: str = "point_encoder."
    ) -> "Uni3dNetwork":
        """The network of whichever size a checkpoint's `module` holds."""
        own = {key.split(prefix, 1)[1]: w for key, w in weights.items() if prefix in key}
        width, group_width = own["encoder2trans.weight"].shape
        depth = len({key.split(".")[2] for key in own if key.startswith("visual.blocks.")})
        network = cls(width, group_width, len(own["trans2embed.weight"]), depth)
        network.load_state_dict(own)
        return network.eval()

    def forward(self, xyz: torch.Tensor, rgb: torch.Tensor) -> torch.Tensor:
        """(batch, n, 3) positions and colours from 0 to 1, to (batch, output width)."""
        return self.embedding(self.tokens(xyz, rgb, _GROUPS, _NEIGHBOURS))

    def tokens(self, xyz: torch.Tensor, rgb: torch.Tensor, count: int, neighbours: int) -> torch.Tensor:
        """(batch, 1 + count, width): one for the whole cloud, then one for each group of neighbours."""
        centres = farthest_points(xyz, count)
        nearest = torch.cdist(centres, xyz).topk(neighbours, largest=False).indices
        rows = torch.arange(len(xyz), device=xyz.device)[:, None, None]
        groups = torch.cat([xyz[rows, nearest] - centres[:, :, None], rgb[rows, nearest]], -1)
        tokens = self.encoder(groups.flatten(0, 1).transpose(1, 2)).unflatten(0, centres.shape[:2])
        first = (self.cls_token + self.cls_pos).expand(len(xyz), -1, -1)
        hidden = torch.cat([first, self.encoder2trans(tokens) + self.pos_embed(centres)], 1)
        for block in self.visual.get_submodule("blocks").children():
            hidden = block(hidden)
        return hidden

    def embedding(self, tokens: torch.Tensor) -> torch.Tensor:
        trunk = self.visual
        return self.trans2embed(trunk.get_submodule("fc_norm")(trunk.get_submodule("norm")(tokens[:, 0])))


def as_tensors(clouds: Sequence[Points], device: torch.device) -> list[torch.Tensor]:
    """The positions and the colours of clouds of one size, as the network takes them."""
    xyz = np.stack([cloud.xyz for cloud in clouds])
    rgb = np.stack([c.rgb / 255 if c.has_color else np.full(c.rgb.shape, _NO_COLOR) for c in clouds])
    return [torch.tensor(array, dtype=torch.float32, device=device) for array in (xyz, rgb)]


class Uni3dEncoder:
    def __init__(self, checkpoint: Path, text: TextEncoder) -> None:
        self._device, self._text = placement().device, text
        self._network = Uni3dNetwork.from_checkpoint(checkpoint).to(self._device)
        widths = self._network.trans2embed.out_features, text.embed_texts(["an object"]).shape[1]
        if widths[0] != widths[1]:
            raise TrimarfError(
                f"Uni3D's embeddings are {widths[0]} wide and cloud_encoder.model's {widths[1]}: "
                "name the model that Uni3D was trained against."
            )

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self._text.embed_texts(texts)

    def embed_clouds(self, clouds: Sequence[Points]) -> np.ndarray:
        return embed(clouds, self._encode, at_once=4)

    def _encode(self, clouds: Sequence[Points]) -> torch.Tensor:
        return self._network(*as_tensors(clouds, self._device))
