"""What all the torch encoders share: batching, unit length, and not embedding a text twice."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from cachetools import LRUCache

from trimarf_assets.models.device import inference, placement

T = TypeVar("T")


@inference()
def embed(
    items: Sequence[T], encode: Callable[[Sequence[T]], torch.Tensor], at_once: int | None = None
) -> np.ndarray:
    """(len(items), width) unit rows."""
    # A CPU is quickest on what fits its cache, and a GPU on as much as it can get.
    at_once = at_once or (4 if placement().device.type == "cpu" else 64)
    if not items:
        return np.empty((0, 0), np.float32)
    rows = torch.cat([encode(items[start : start + at_once]) for start in range(0, len(items), at_once)])
    return torch.nn.functional.normalize(rows.float()).cpu().numpy()


class CachingTextEncoder(ABC):
    def __init__(self) -> None:
        self._known: LRUCache[str, np.ndarray] = LRUCache(20_000)

    @abstractmethod
    def _encode_texts(self, texts: Sequence[str]) -> torch.Tensor: ...

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        rows = {text: self._known[text] for text in texts if text in self._known}
        # Sorted by length so that a batch holds little padding.
        new = sorted(set(texts) - rows.keys(), key=lambda text: (len(text), text))
        rows.update(zip(new, embed(new, self._encode_texts), strict=True))
        self._known.update(rows)
        return np.array([rows[text] for text in texts], np.float32)
