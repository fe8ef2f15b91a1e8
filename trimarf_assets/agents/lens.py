"""A small correction to the image-text encoder's view embeddings, which makes it better at naming renders.

The encoder learnt from photographs. `trimarf teach` fits the lens to the named training objects.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Lens:
    revision: str
    """Of the encoder that it was fitted to."""
    down: np.ndarray
    """(width, rank)"""
    up: np.ndarray
    """(rank, width)"""
    shift: np.ndarray
    """(width,)"""

    def __call__(self, looks: np.ndarray) -> np.ndarray:
        return looks + looks @ self.down @ self.up + self.shift

    def save(self, path: Path) -> None:
        down, up, shift = (own.astype(np.float16) for own in (self.down, self.up, self.shift))
        np.savez(path, revision=self.revision, down=down, up=up, shift=shift)


@cache
def read_lens(path: Path) -> Lens:
    with np.load(path) as file:
        return Lens(str(file["revision"]), *(file[key].astype(np.float32) for key in ("down", "up", "shift")))
