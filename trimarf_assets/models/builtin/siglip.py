"""SigLIP, the default image-text encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from trimarf_assets.models.builtin.layers import Encoder, Mlp, VisionTower, Weights, pixels_of
from trimarf_assets.models.builtin.texts import HEADS, SiglipTokens
from trimarf_assets.models.device import Placement, inference, placement
from trimarf_assets.models.embedding import DualEncoder, embed, trial_rows
from trimarf_assets.once import made_once


class Siglip(DualEncoder):
    """Each tower is loaded when it is first used."""

    shares_cores = True

    def __init__(self, folder: Path, revision: str) -> None:
        super().__init__(revision)
        self._folder = folder
        exact = Weights(folder, Placement(torch.device("cpu"), torch.float32))
        self.logit_scale = exact.tensor("logit_scale").exp().item()

    @made_once
    def text(self) -> "_Text":
        return _Text(Weights(self._folder, placement()), SiglipTokens(self._folder))

    @made_once
    def vision(self) -> "_Vision":
        return _Vision(Weights(self._folder, placement()))

    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        return self.text(texts)

    def _encode_pictures(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        side = self.vision.tower.side
        resized = [
            functional.interpolate(pixels_of([picture]), side, mode="bicubic", antialias=True)
            for picture in pictures
        ]
        return self.vision.pooled(self.vision.tower(torch.cat(resized)))

    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        def encode(pictures: Sequence[Image.Image]) -> torch.Tensor:
            patches = self.vision.tower(pixels_of(pictures))
            return trial_rows(self.vision.pooled(patches), patches)

        return self._embed_opened(images, encode)

    @inference()
    def patches(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        """(n, rows, columns, width), of square pictures of one size, which are not reduced."""
        read = torch.cat([self.vision.tower(pixels_of([picture])) for picture in pictures]).float()
        return read.unflatten(1, (round(read.shape[1] ** 0.5), -1)).cpu().numpy()

    def embed_regions(self, means: np.ndarray) -> np.ndarray:
        """For parts of pictures, from (n, width) weighted means of their `patches`."""
        return embed(
            [*torch.from_numpy(means)], lambda some: self.vision.pooled_evenly(torch.stack([*some])), 256
        )


class _Text:
    def __init__(self, weights: Weights, tokens: SiglipTokens) -> None:
        self._tokens, self._device = tokens, weights.where.device
        self._table = weights.table("text_model.embeddings.token_embedding")
        self._encoder = Encoder(weights, "text_model", "final_layer_norm")
        self._head = weights.linear("text_model.head")

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        hidden = self._table(torch.as_tensor(self._tokens(texts), device=self._device))
        return self._head(self._encoder(hidden + self._encoder.positions, slice(-1, None))[:, 0])


class _Vision:
    def __init__(self, weights: Weights) -> None:
        self.tower, head = VisionTower(weights, "vision_model"), "vision_model.head"
        weight, bias = (weights.tensor(f"{head}.attention.in_proj_{part}") for part in ("weight", "bias"))
        probe = weights.tensor(f"{head}.probe")[0]
        self._query = functional.linear(probe, weight[: probe.shape[1]], bias[: probe.shape[1]])
        self._keys_and_values = weight[probe.shape[1] :], bias[probe.shape[1] :]
        self._out = [weights.tensor(f"{head}.attention.out_proj.{part}") for part in ("weight", "bias")]
        self._norm, self._mlp = weights.norm(f"{head}.layernorm"), Mlp(weights, f"{head}.mlp")

    def pooled(self, patches: torch.Tensor) -> torch.Tensor:
        """(n, width), as one learnt query reads the patches."""
        both = functional.linear(patches, *self._keys_and_values)
        key, value = both.unflatten(2, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query = self._query.view(1, HEADS, 1, -1).expand(len(patches), -1, -1, -1)
        mixed = functional.scaled_dot_product_attention(query, key, value).flatten(1)
        return self._finished(mixed)

    def pooled_evenly(self, means: torch.Tensor) -> torch.Tensor:
        """As `pooled` would give if it heeded some patches alike, from (n, width) means of those."""
        weight, bias = (each[means.shape[1] :] for each in self._keys_and_values)
        return self._finished(functional.linear(means.to(weight), weight, bias))

    def _finished(self, mixed: torch.Tensor) -> torch.Tensor:
        hidden = functional.linear(mixed, *self._out)
        return hidden + self._mlp(self._norm(hidden))
