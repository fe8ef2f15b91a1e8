"""Linear layers and attention that are quicker than torch's own on x86 processors."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import nn

from trimarf_assets.models import onednn
from trimarf_assets.models.device import Placement, is_x86
from trimarf_assets.models.int8 import BLOCK, Int8Linear

_USUAL_ROWS = 32
_LONG = 512
_SAFE_SUM = 1e32


def linear(
    weights: Sequence[torch.Tensor], bias: torch.Tensor | None, where: Placement
) -> Callable[[torch.Tensor], torch.Tensor]:
    """One layer of all the weights' rows. Without int8 the arithmetic is the same, in another order."""
    if where.int8 and weights[0].shape[1] % BLOCK == 0:
        return Int8Linear(weights, bias)
    weight = torch.cat([each.to(where.device, where.dtype) for each in weights])
    if where.device.type == "cpu" and is_x86():
        # In oneDNN's own layout. `nn.Linear` converts its weight again at every call.
        return partial(onednn.linear, packed=onednn.pack(weight, _USUAL_ROWS), bias=bias)
    return partial(nn.functional.linear, weight=weight, bias=bias)


def attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scaling: float | None = None
) -> torch.Tensor:
    """An encoder's, from (n, heads, tokens, head size) to (n, tokens, heads, head size)."""
    # In bf16 on x86, plain products take a third of the fused kernel's time.
    if query.device.type != "cpu" or query.dtype != torch.bfloat16 or not is_x86():
        return nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling).transpose(1, 2)
    _, heads, length, size = query.shape
    # Shifting all keys alike changes no weight. It makes a query's mean score 0, so its sum can't vanish.
    query, key = query * ((scaling or size**-0.5) * math.log2(math.e)), key - key.mean(2, keepdim=True)
    # A long sequence goes a head at a time, so that its scores stay in the processor's cache.
    parts = zip(
        *(t.contiguous().split(1 if length > _LONG else heads, 1) for t in (query, key, value)), strict=True
    )
    return torch.cat([_mix(*part).transpose(1, 2) for part in parts], 2)


def _mix(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Scores are in bits. Softmax takes longer than both products, partly to guard against overflow."""
    weights = (query @ key.mT).exp2_()
    sums = weights.sum(-1, keepdim=True)
    if sums.max() < _SAFE_SUM:
        return (weights @ value).div_(sums)
    return ((query @ key.mT) * math.log(2)).softmax(-1) @ value
