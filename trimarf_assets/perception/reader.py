"""From a cloud to the tokens that stand for it in a VLM's prompt."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from trimarf_assets.models.encoders import Points
from trimarf_assets.models.uni3d import Uni3dNetwork, as_tensors
from trimarf_assets.perception.clouds import POINTS, box_of, in_unit_ball, part

QUERIES = 16
_GROUPS, _NEIGHBOURS = 32, 32
_WIDTH, _HEADS = 192, 6


def new_encoder(embedding_width: int) -> Uni3dNetwork:
    """Uni3D's smallest network, cut short so that a CPU can train it from nothing."""
    return Uni3dNetwork(192, 256, embedding_width, depth=4)


class PointReader(nn.Module):
    """Uni3D's encoder, learned queries that attend to its groups, a projector, and a start and end token."""

    def __init__(self, encoder: Uni3dNetwork, width: int) -> None:
        super().__init__()
        self.encoder = encoder
        inner = encoder.trans2embed.in_features
        self.norm = nn.LayerNorm(inner)
        self.queries = nn.Parameter(torch.randn(QUERIES, _WIDTH))
        self.attention = nn.MultiheadAttention(_WIDTH, _HEADS, kdim=inner, vdim=inner, batch_first=True)
        self.projector = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU(), nn.Linear(4 * _WIDTH, width)
        )
        self.position = nn.Sequential(nn.Linear(6, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH))
        self.marks = nn.Parameter(torch.randn(2, width))
        """The start and the end."""

    def encode(self, clouds: Sequence[Points]) -> torch.Tensor:
        """(clouds, 1 + groups, encoder's width). Each cloud is centred and scaled first."""
        # Stored clouds are in random order, so their first points are a fair sample.
        some = [in_unit_ball(part(cloud, np.arange(POINTS) % len(cloud.xyz))) for cloud in clouds]
        xyz, rgb = as_tensors(some, self.queries.device)
        return self.encoder.tokens(xyz, rgb, _GROUPS, _NEIGHBOURS)

    def project(self, encoded: torch.Tensor, regions: Sequence[Points] | None = None) -> torch.Tensor:
        """(clouds, QUERIES, VLM's width). The regions of a scene also say where they are and how large."""
        keys, queries = self.norm(encoded), self.queries.expand(len(encoded), -1, -1)
        read = self.attention(queries, keys, keys, need_weights=False)[0] + 0.1 * queries
        if regions is not None:
            boxes = torch.tensor(np.array([box_of(region.xyz) for region in regions])).to(self.queries)
            read = read + 0.1 * self.position(boxes)[:, None]
        return self.projector(read)

    def forward(self, clouds: Sequence[Points], in_scene: bool) -> torch.Tensor:
        """(clouds, QUERIES + 2, VLM's width). The encoder is frozen here."""
        with torch.no_grad():
            encoded = self.encode(clouds)
        start, end = self.marks[:, None, None].expand(-1, len(clouds), 1, -1)
        return torch.cat([start, self.project(encoded, clouds if in_scene else None), end], 1)
