"""Embeddings of a vocabulary, kept on disk because a thousand names cost a CPU minutes.

Those of the shipped word lists under the default encoder ship too; `docs/method.md` says how to renew them.
"""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path

from trimarf_assets.models.encoders import TextEncoder
from trimarf_assets.shipped import RESOURCES

logger = logging.getLogger(__name__)


def _read(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        return {}
    with np.load(path) as stored:
        return dict(zip(stored["texts"].tolist(), stored["rows"], strict=True))


class VocabularyStore:
    def __init__(self, revision: str) -> None:
        self._name = f"vocabulary-{revision}.npz"
        self._rows = _read(RESOURCES / "calibrations" / self._name)
        self._adding = threading.Lock()

    def rows(self, texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> np.ndarray:
        if any(text not in self._rows for text in texts):
            with self._adding:
                self._add(texts, embed)
        rows = np.array([self._rows[text] for text in texts], np.float32)
        return rows / np.linalg.norm(rows, axis=-1, keepdims=True)

    def _add(self, texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> None:
        path = cached_assets_path("trimarf") / self._name
        self._rows = _read(path) | self._rows
        if new := sorted(set(texts) - self._rows.keys()):
            logger.warning("Embedding %d names of the vocabulary. This happens once.", len(new))
            self._rows.update(zip(new, embed(new).astype(np.float16), strict=True))
            # Renamed into place, so that another process never reads half a file.
            partial = path.with_suffix(f".{os.getpid()}.npz")
            np.savez_compressed(partial, texts=list(self._rows), rows=np.stack(list(self._rows.values())))
            partial.replace(path)


class WithVocabulary:
    """A text encoder with a store, which is read only when a vocabulary is asked for."""

    def __init__(self, encoder: TextEncoder, revision: str) -> None:
        self.embed_texts = encoder.embed_texts
        self._store = cache(lambda: VocabularyStore(revision))

    def embed_vocabulary(self, texts: Sequence[str]) -> np.ndarray:
        return self._store().rows(texts, self.embed_texts)
