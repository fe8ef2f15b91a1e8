"""The mapping block: from the VLM's hidden states at the generation tokens to a generator's condition."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimarf_assets.editing.prompts import ReadableVlm, hidden_states
from trimarf_assets.lake.place import Place

EMPTY_SHARE = 0.1
"""Of the examples, as in the paper. They teach it what no prompt means, for guidance to push away from."""

_RIDGE = 1.0
_PULL = 0.4
"""Its weight beside the generator's own reading of a prompt."""
_RANK = 256
"""Of its outputs. Stable Diffusion's conditions have 59,136 numbers each."""


class Targets(NamedTuple):
    conditions: np.ndarray
    """The generator's, for each caption."""
    empty: np.ndarray
    """That for no prompt."""
    bias: np.ndarray
    """Added whatever the prompt."""


@dataclass(frozen=True)
class Mapping:
    """Linear, and so fitted exactly in a moment."""

    centre: np.ndarray
    down: np.ndarray
    up: np.ndarray
    bias: np.ndarray
    """In the shape of a condition."""

    def __call__(self, prompts: Sequence[str], vlm: ReadableVlm) -> np.ndarray:
        """What to add to the generator's own condition for each prompt."""
        features = _features(hidden_states([*prompts, ""], vlm), self.centre)
        pulls = (features[:-1] - features[-1]) @ self.down @ self.up
        return self.bias + _PULL * pulls.reshape(-1, *self.bias.shape)

    def save(self, path: Path) -> None:
        np.savez(file := io.BytesIO(), **asdict(self))
        Place.at(path).write(file.getvalue())

    @staticmethod
    def load(path: Path) -> "Mapping":
        with np.load(path) as arrays:
            return Mapping(**arrays)


def train(prompts: Sequence[tuple[str, list[int]]], targets: Targets, vlm: ReadableVlm) -> Mapping:
    """Each prompt comes with the numbers of the conditions that fit it."""
    conditions, empty, bias = targets
    states = hidden_states([*(text for text, _ in prompts), ""], vlm)
    centre = states[:-1].mean(0)
    offsets = (np.concatenate([conditions, empty[None]]) - conditions.mean(0)).reshape(
        len(conditions) + 1, -1
    )
    up = np.linalg.svd(offsets, full_matrices=False)[2][:_RANK]
    known = offsets @ up.T
    features = _features(states, centre)
    wanted = np.array([*(known[numbers].mean(0) for _, numbers in prompts), known[-1]])
    # The empty examples are all alike, so one stands for them, with their weight.
    weights = np.r_[np.ones(len(prompts)), len(prompts) * EMPTY_SHARE / (1 - EMPTY_SHARE)]
    down = features.T @ np.linalg.solve(features @ features.T + np.diag(_RIDGE / weights), wanted)
    return Mapping(centre, down.astype(np.float32), up, bias)


def _features(states: np.ndarray, centre: np.ndarray) -> np.ndarray:
    rows = (states - centre).reshape(len(states), -1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)
