"""Puts the layers of `kernels` into a transformers model on an x86 processor."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.activations import GELUTanh  # not public: pyproject.toml bounds transformers for it

from trimarf_assets.models import kernels
from trimarf_assets.models.device import Placement, is_x86

_ATTENTION = "trimarf_cpu"
_SDPA = AttentionInterface()["sdpa"]
_SIBLINGS = (("q_proj", "k_proj", "v_proj"), ("gate_proj", "up_proj"))
"""Layers that transformers' models call one after the other, on the same input."""


class _Quick(nn.Module):
    def __init__(self, layer: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.forward = layer


class _Joined(threading.local):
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
    is_causal = options.get("is_causal", getattr(module, "is_causal", True)) is not False
    if is_causal or attention_mask is not None or key.shape[1] != query.shape[1]:
        return _SDPA(module, query, key, value, attention_mask, scaling=scaling, **options)
    return kernels.attention(query, key, value, scaling).contiguous(), None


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
    bias = None if linears[0].bias is None else torch.cat([linear.bias.detach() for linear in linears])
    return _Quick(kernels.linear(weights, bias, Placement(weights[0].device, weights[0].dtype, int8)))
