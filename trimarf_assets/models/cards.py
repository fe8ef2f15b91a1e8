"""Laying a transformers model over the CUDA cards that there are."""

from collections.abc import Callable
from typing import Any

import torch

from trimarf_assets.errors import TrimarfError

_WORKING_BYTES = 4 * 2**30
"""Left free on a card that is filled, for a pass's activations and for the encoders."""


def spread(load: Callable[..., Any]) -> Any:
    """`load` is `from_pretrained`. The cards are filled in turn, so a small model keeps to the first."""
    free = [torch.cuda.mem_get_info(card)[0] for card in range(torch.cuda.device_count())]
    # The last card may fill up: the batch shrinks to what is left, and that is better than not loading.
    limits = [*(max(0, each - _WORKING_BYTES) for each in free[:-1]), free[-1]]
    model = load(device_map="sequential", max_memory=dict(enumerate(limits)))
    if any(weight.device.type != "cuda" for weight in model.parameters()):  # it would run from the disk
        needed = sum(weight.numel() * weight.element_size() for weight in model.parameters())
        raise TrimarfError(
            f"The VLM's weights take {needed / 1e9:.1f} GB, and the GPUs have room for "
            f"{sum(limits) / 1e9:.1f}. Choose a smaller model, or an endpoint."
        )
    return model


def roomiest_card(model: Any) -> torch.device:
    """Of those that the model lies on, the one with most memory free."""
    first, *others = dict.fromkeys(weight.device for weight in model.parameters())
    return max(first, *others, key=lambda card: torch.cuda.mem_get_info(card)[0]) if others else first
