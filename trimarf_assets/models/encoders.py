"""What the agents ask of their encoders. Every embedding is a float32 row of unit length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray
    """(n, 3) float32 in the unit ball, Y up."""
    rgb: np.ndarray
    """(n, 3) uint8, sRGB."""
    has_color: bool


class TextEncoder(Protocol):
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...


class ImageTextEncoder(TextEncoder, Protocol):
    logit_scale: float
    """What the model multiplies cosines by before a softmax."""

    def embed_images(self, images: Sequence[bytes]) -> np.ndarray: ...

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        """Like `embed_texts`, for a long list that is the same from run to run."""
        ...


class TrialEncoder(Protocol):
    def embed_trials(self, images: Sequence[bytes]) -> np.ndarray:
        """Of small pictures of one size, which are not enlarged."""
        ...


class PointEncoder(TextEncoder, Protocol):
    def embed_clouds(self, clouds: Sequence[Points]) -> np.ndarray: ...
