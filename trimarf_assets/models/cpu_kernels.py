"""Quicker linear layers and attention for x86 processors. The arithmetic is the same, in another order."""

from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_ATTENTION = "trimarf_cpu"
_USUAL_ROWS = 32
_LONG = 512


class _PackedLinear(nn.Module):
    """Holds its weight in oneDNN's own layout. `nn.Linear` converts it again at every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _USUAL_ROWS)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")


def _attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Plain products, where they beat torch's fused kernel: in an encoder, and for one new token a row."""
    rows, heads, length, size = query.shape
    scaling = scaling or size**-0.5
    is_causal = options.get("is_causal", getattr(module, "is_causal", True)) is not False
    if length == 1:
        # Heads that share their keys go through as one head with several queries.
        scores = (query.reshape(rows, key.shape[1], -1, size) * scaling) @ key.mT
        if attention_mask is not None:
            scores.masked_fill_(~attention_mask, -torch.inf)
        return (scores.softmax(-1) @ value).reshape(rows, 1, heads, size), None
    if is_causal or attention_mask is not None or key.shape[1] != heads:
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    # A long sequence goes a head at a time, so that its scores stay in the processor's cache.
    parts = zip(*(t.split(1 if length > _LONG else heads, 1) for t in (query, key, value)), strict=True)
    return torch.cat([(((q * scaling) @ k.mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in parts], 2), None


AttentionInterface.register(_ATTENTION, _attention)
AttentionMaskInterface.register(_ATTENTION, sdpa_mask)


def tune(model: PreTrainedModel) -> None:
    """For inference only. A model on any other device is left as it is."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
    if model.device.type != "cpu" or not is_x86 or not torch.backends.mkldnn.is_available():
        return
    model.set_attn_implementation(_ATTENTION)
    for name in [name for name, module in model.named_modules() if type(module) is nn.Linear]:
        model.set_submodule(name, _PackedLinear(model.get_submodule(name)))
