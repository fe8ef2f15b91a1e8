"""What all the torch encoders share: batching, and unit length."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from PIL import Image

from trimarf_assets.models.cores import side_by_side
from trimarf_assets.models.device import inference, placement
from trimarf_assets.models.encoders import CachingTextEncoder
from trimarf_assets.models.prompting import open_image
from trimarf_assets.models.vocabulary_store import VocabularyStore

T = TypeVar("T")


@inference()
def embed(
    items: Sequence[T],
    encode: Callable[[Sequence[T]], torch.Tensor],
    at_once: int | None = None,
    shares_cores: bool = False,
) -> np.ndarray:
    """(len(items), width) unit rows. With `shares_cores`, several threads call `encode` at once."""
    if not items:
        return np.empty((0, 0), np.float32)
    # A CPU is quickest on what fits its cache, and a GPU on as much as it can get.
    is_cpu = placement().device.type == "cpu"
    at_once = at_once or (4 if is_cpu else 64)
    if shares_cores and is_cpu:
        at_once = min(at_once, math.ceil(len(items) / torch.get_num_threads()))
    parts = [items[start : start + at_once] for start in range(0, len(items), at_once)]
    rows = torch.cat(side_by_side(encode, parts) if shares_cores else [*map(encode, parts)])
    return torch.nn.functional.normalize(rows.float()).cpu().numpy()


def trial_rows(pooled: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
    """The embedding, and the patches' mean, which keeps more of the point of view."""
    halves = pooled.float(), patches.float().mean(1)
    return torch.cat([torch.nn.functional.normalize(half) for half in halves], 1)


class DualEncoder(CachingTextEncoder):
    logit_scale: float
    shares_cores = False
    """Whether the model is small enough for each core to take pictures of its own."""

    def __init__(self, revision: str) -> None:
        super().__init__()
        self._where = placement()
        self._vocabulary = VocabularyStore(revision)

    @abstractmethod
    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor: ...

    @abstractmethod
    def _encode_pictures(self, pictures: Sequence[Image.Image]) -> torch.Tensor: ...

    def _embed_new(self, texts: Sequence[str]) -> np.ndarray:
        return embed(texts, self._encode_texts, shares_cores=self.shares_cores)

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        return embed(pictures, self._encode_pictures, shares_cores=self.shares_cores)

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray:
        return self._embed_opened(images, self._encode_pictures)

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        return self._vocabulary.rows(texts, self.embed_texts)

    def _embed_opened(
        self, images: Sequence[bytes], encode: Callable[[Sequence[Image.Image]], torch.Tensor]
    ) -> np.ndarray:
        return embed(images, lambda some: encode([*map(open_image, some)]), shares_cores=self.shares_cores)
