"""Quicker linear layers, activations and attention for x86 processors."""

import math
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.activations import GELUTanh  # not public: pyproject.toml bounds transformers for it

from trimarf_assets.models import onednn
from trimarf_assets.models.device import is_x86
from trimarf_assets.models.int8 import BLOCK, Int8Linear

_ATTENTION = "trimarf_cpu"
_SDPA = AttentionInterface()["sdpa"]
_USUAL_ROWS = 32
_LONG = 512
_SAFE_SUM = 1e32
_SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
"""Layers that transformers' models call one after the other, on the same input."""


class _PackedLinear(nn.Module):
    """Holds its weight in oneDNN's own layout. `nn.Linear` converts it again at every call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._weight = onednn.pack(weight, _USUAL_ROWS)
        self._bias = bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return onednn.linear(inputs, self._weight, self._bias)


class _Joined:
    """Sibling layers as one product, so that their input is rounded and read once."""

    def __init__(self, layer: nn.Module, widths: list[int]) -> None:
        self._layer, self._widths = layer, widths
        self._waiting: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def output(self, index: int, inputs: torch.Tensor) -> torch.Tensor:
        given, output = self._waiting.pop(index, (None, inputs))
        if given is inputs:
            return output
        outputs = self._layer(inputs).split_with_sizes(self._widths, -1)
        self._waiting = {other: (inputs, own) for other, own in enumerate(outputs) if other != index}
        return outputs[index]


class _Sibling(nn.Module):
    def __init__(self, joined: _Joined, index: int) -> None:
        super().__init__()
        self._joined, self._index = joined, index

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self._joined.output(self._index, inputs)


def _attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Plain products, where they beat torch's fused kernel: in an encoder, in bf16."""
    _, heads, length, size = query.shape
    scaling = scaling or size**-0.5
    is_causal = options.get("is_causal", getattr(module, "is_causal", True)) is not False
    if is_causal or attention_mask is not None or key.shape[1] != heads or query.dtype != torch.bfloat16:
        return _SDPA(module, query, key, value, attention_mask, scaling=scaling, **options)
    # Shifting all keys alike changes no weight. It makes a query's mean score 0, so its sum can't vanish.
    query, key = query * (scaling * math.log2(math.e)), key - key.mean(2, keepdim=True)
    # A long sequence goes a head at a time, so that its scores stay in the processor's cache.
    parts = zip(
        *(t.contiguous().split(1 if length > _LONG else heads, 1) for t in (query, key, value)), strict=True
    )
    return torch.cat([_mix(*part).transpose(1, 2) for part in parts], 2), None


def _mix(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """Scores are in bits. Softmax takes longer than both products, partly to guard against overflow."""
    weights = (query @ key.mT).exp2_()
    sums = weights.sum(-1, keepdim=True)
    if sums.max() < _SAFE_SUM:
        return (weights @ value).div_(sums)
    return ((query @ key.mT) * math.log(2)).softmax(-1) @ value


AttentionInterface.register(_ATTENTION, _attention)
AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])


def tune(model: PreTrainedModel, int8: bool) -> None:
    """For inference only. Without `int8` the arithmetic is the same, in another order.

    A model on any other device is left as it is.
    """
    if model.device.type != "cpu" or not is_x86():
        return
    model.set_attn_implementation(_ATTENTION)
    for parent in [module for module in model.modules() if next(module.children(), None) is not None]:
        # torch's own attention reads its output layer's weight, instead of calling it.
        if not isinstance(parent, nn.MultiheadAttention):
            _tune_children(parent, int8)


def _tune_children(parent: nn.Module, int8: bool) -> None:
    linears = {name: child for name, child in parent.named_children() if type(child) is nn.Linear}
    for names in _SIBLINGS:
        if linears.keys() >= set(names) and len({linears[name].bias is None for name in names}) == 1:
            siblings = [linears.pop(name) for name in names]
            joined = _Joined(_packed(siblings, int8), [linear.out_features for linear in siblings])
            for index, name in enumerate(names):
                parent.add_module(name, _Sibling(joined, index))
    for name, linear in linears.items():
        parent.add_module(name, _packed([linear], int8))
    for name, child in parent.named_children():
        if int8 and isinstance(child, GELUTanh):
            # The two forms differ by 0.0005 at most, far less than int8 rounds away. This one is far quicker.
            parent.add_module(name, nn.GELU())


def _packed(linears: list[nn.Linear], int8: bool) -> nn.Module:
    weights = [linear.weight.detach() for linear in linears]
    weight = weights[0] if len(weights) == 1 else torch.cat(weights)
    bias = None if linears[0].bias is None else torch.cat([linear.bias.detach() for linear in linears])
    return (Int8Linear if int8 and weight.shape[1] % BLOCK == 0 else _PackedLinear)(weight, bias)
