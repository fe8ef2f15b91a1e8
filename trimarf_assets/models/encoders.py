"""What the agents ask of their encoders. Every embedding is a float32 row of unit length."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from cachetools import LRUCache


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray
    """(n, 3) float32 in the unit ball, Y up."""
    rgb: np.ndarray
    """(n, 3) uint8, sRGB."""
    has_color: bool


class TextEncoder(Protocol):
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...


class VocabularyEncoder(TextEncoder, Protocol):
    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        """Like `embed_texts`, for a long list that is the same from run to run."""
        ...


class ImageTextEncoder(VocabularyEncoder, Protocol):
    logit_scale: float
    """What the model multiplies cosines by before a softmax."""

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray: ...


class TrialEncoder(ImageTextEncoder, Protocol):
    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        """Of small pictures of one size, which are not enlarged."""
        ...


class ImageScorer(Protocol):
    def score_images(self, images: Sequence[bytes]) -> np.ndarray:
        """(n,) float."""
        ...


class PointEncoder(TextEncoder, Protocol):
    def embed_clouds(self, clouds: Sequence[Points]) -> np.ndarray: ...


class CachingTextEncoder(ABC):
    """Embeds no text twice. Threads may share it."""

    def __init__(self) -> None:
        self._known: LRUCache[str, np.ndarray] = LRUCache(20_000)
        self._reading = threading.Lock()

    @abstractmethod
    def _embed_new(self, texts: Sequence[str]) -> np.ndarray: ...

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        with self._reading:
            rows = {text: self._known[text] for text in texts if text in self._known}
            # Sorted by length so that a batch holds little padding.
            if new := sorted(set(texts) - rows.keys(), key=lambda text: (len(text), text)):
                rows.update(zip(new, self._embed_new(new), strict=True))
            self._known.update(rows)
        return np.array([rows[text] for text in texts], np.float32)
