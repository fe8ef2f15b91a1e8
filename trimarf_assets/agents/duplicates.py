"""Which objects nearly duplicate an earlier one: they look the same from all round, in the same colours."""

import faiss
import numpy as np

_NEIGHBOURS = 16
_BLOCK = 4096
_COLOR_TOLERANCE = 16
"""Of 255. Image-text encoders see little difference between colour variants, so colour is checked apart."""


def look(view_embeddings: np.ndarray) -> np.ndarray:
    """One unit vector from an object's (views, d) embeddings. It hardly changes with a quarter turn."""
    mean = view_embeddings.mean(axis=0)
    return mean / np.linalg.norm(mean)


def color_signature(rgb: np.ndarray) -> np.ndarray:
    """From a cloud's (n, 3) colours: each channel's mean within each fifth of its sorted values."""
    ranked = np.sort(np.resize(rgb, (max(len(rgb), 5), 3)), axis=0)
    return np.concatenate([fifth.mean(axis=0) for fifth in np.array_split(ranked, 5)])


def near_duplicates(looks: np.ndarray, colors: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """For objects in order of arrival: the index of each one's original, and their cosine.

    An object that duplicates none is its own original. A duplicate is never another's original, so a
    chain of small differences does not join unlike objects.
    """
    index = faiss.IndexHNSWSQ(looks.shape[1], faiss.ScalarQuantizer.QT_fp16, 32, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efSearch = 4 * _NEIGHBOURS
    originals, similarities = np.arange(len(looks)), np.ones(len(looks))
    for start in range(0, len(looks), _BLOCK):
        block = looks[start : start + _BLOCK].astype(np.float32)
        index.add(block)
        cosines, neighbours = index.search(block, _NEIGHBOURS)
        earlier = (neighbours >= 0) & (neighbours < np.arange(start, start + len(block))[:, None])
        close = earlier & (cosines >= threshold)
        for row in np.flatnonzero(close.any(axis=1)):
            for original in np.unique(originals[neighbours[row, close[row]]]):
                cosine = float(block[row] @ looks[original])
                if (
                    cosine >= threshold
                    and np.abs(colors[start + row] - colors[original]).max() <= _COLOR_TOLERANCE
                ):
                    originals[start + row], similarities[start + row] = original, min(cosine, 1.0)
                    break
    return originals, similarities
