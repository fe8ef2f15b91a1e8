"""Fitting the traits' head: linear probes on the embeddings, then small networks on those and the cues."""

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict
from torch.nn import functional

from trimarf_assets.agents.traits import Head

PROMPTS = [
    ("a 3d model of a furnished room.", "an isometric diorama of a place.", "a 3d scene of a landscape."),
    ("a 3d model of several objects.", "a set of different 3d models side by side.", "a pack of 3d assets."),
    ("a 3d model of two objects.", "two separate things.", "three identical things in a row."),
    ("a plain geometric shape.", "a simple 3d primitive.", "a blank cube, sphere or cylinder."),
    ("a broken mesh with holes.", "a meaningless fragment.", "an abstract test model."),
    ("a detailed, high quality 3d model.", "a product photo.", "a finished game asset."),
    ("a 3d scan of an object on the ground.", "a photogrammetry scan with a piece of floor."),
]
"""Each set gives one direction in the embedding, which holds for makers whom the labels do not cover."""
NEUTRAL = "a 3d model of an object."

_NETWORKS, _WIDTH, _STEPS = 5, 16, 300
_RIDGE, _DECAY = 2, 5e-3
"""Penalties on the probes and the networks, chosen on the `tune` makers."""


def fit(
    looks: np.ndarray, cues: np.ndarray, truth: np.ndarray, makers: np.ndarray, prompts: np.ndarray
) -> Head:
    """From (n, d) looks, (n, k) cues and (n, scores) truths, NaN where unsure. `prompts` is (p, d)."""
    usual = looks.mean(0)
    looks = looks - usual
    probes, guesses = [], []
    for column in truth.T:
        known = ~np.isnan(column)
        probes.append(Ridge(_RIDGE).fit(looks[known], column[known]).coef_)
        # The networks must learn how good a probe is on makers that it has not seen.
        guess = looks @ probes[-1] + column[known].mean()
        guess[known] = cross_val_predict(
            Ridge(_RIDGE), looks[known], column[known], groups=makers[known], cv=GroupKFold(5)
        )
        guesses.append(guess - column[known].mean())
    inputs = np.column_stack([*guesses, looks @ prompts.T, cues])
    middle, spread = inputs.mean(0), inputs.std(0)
    hidden, hidden_bias, out, bias = _networks((inputs - middle) / spread, truth)
    arrays = usual, np.column_stack([*probes, *prompts]), hidden / spread[:, None]
    return Head(*map(np.float32, (*arrays, hidden_bias - middle / spread @ hidden, out, bias)))


def _networks(inputs: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    """Several that start differently, joined into one wide one that gives the mean of their log-odds."""
    torch.manual_seed(0)
    x, y = torch.tensor(inputs).float(), torch.tensor(truth).float()
    share = y.nanmean(0)
    weight = torch.where(y == 1, share, 1 - share).rsqrt() * ~y.isnan()  # half-way to balanced
    hidden, out = (
        torch.randn(_NETWORKS, x.shape[1], _WIDTH) / 8,
        torch.randn(_NETWORKS, _WIDTH, len(share)) / 4,
    )
    hidden_bias, bias = torch.zeros(_NETWORKS, 1, _WIDTH), torch.zeros(_NETWORKS, 1, len(share))
    optimiser = torch.optim.Adam([each.requires_grad_() for each in (hidden, hidden_bias, out, bias)], 0.02)
    for _ in range(_STEPS):
        odds = torch.tanh((x + 0.2 * torch.randn_like(x)) @ hidden + hidden_bias) @ out + bias
        misses = functional.binary_cross_entropy_with_logits(
            odds, y.nan_to_num().expand_as(odds), weight / weight.sum(0), reduction="sum"
        )
        optimiser.zero_grad()
        (misses + _DECAY * (hidden.square().sum() + out.square().sum())).backward()
        optimiser.step()
    joined = torch.cat(list(hidden), 1), hidden_bias.ravel(), out.flatten(0, 1) / _NETWORKS, bias.mean((0, 1))
    return [each.detach().numpy() for each in joined]
