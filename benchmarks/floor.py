"""The least time that the models' passes could take on this CPU.

A pass takes at least its matrix products at the best speed measured here, in the precision that they use, or,
if that is longer, the reading of its weights from memory. Everything else counts as free.
"""

import time
from collections.abc import Callable

import torch

from benchmarks.bench import Figure
from trimarf_assets.models.device import placement
from trimarf_assets.models.int8 import Int8Linear

_SIDE = 1024


def _rate(amount: float, work: Callable[[], object], tries: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return amount / (time.perf_counter() - started)

    return max(once() for _ in range(tries))


def _matrix_speed(dtype: torch.dtype) -> float:
    """Operations a second, of the bare kernel."""
    inputs, weight = torch.rand(_SIDE, _SIDE).to(dtype), torch.rand(3 * _SIDE, _SIDE)
    if dtype == torch.uint8:
        layer = Int8Linear(weight, None)
        return _rate(6 * _SIDE**3, lambda: layer.product(inputs, placement().dtype), 40)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _SIDE)
    return _rate(
        6 * _SIDE**3, lambda: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], ""), 20
    )


class Floor:
    """Adds to `seconds` whenever one of the models runs."""

    def __init__(self, vlm: torch.nn.Module, image_text: torch.nn.Module, sentence: torch.nn.Module) -> None:
        self.seconds = 0.0
        self._float = placement().dtype
        self._linear = torch.uint8 if placement().int8 else self._float
        self._speeds = {dtype: _matrix_speed(dtype) for dtype in (self._linear, self._float, torch.float32)}
        memory = torch.ones(2**28)
        self._bandwidth = _rate(memory.nbytes, memory.sum, 5)
        for tower in (vlm.model.vision_model, image_text.vision_model, image_text.text_model, sentence):
            tower.register_forward_hook(self._encoder)
        vlm.get_decoder().register_forward_hook(self._decoder, with_kwargs=True)
        vlm.get_output_embeddings().register_forward_hook(self._head)

    def machine(self) -> list[Figure]:
        speeds = [(f"matrix speed, {dtype}", speed / 1e9, "G/s") for dtype, speed in self._speeds.items()]
        return [*speeds, ("memory bandwidth", self._bandwidth / 1e9, "GB/s")]

    def _add(self, tokens: int, weights: int, attention: float, dtype: torch.dtype) -> None:
        """`attention` is the multiplications of its two products."""
        linear = self._linear if dtype == self._float else dtype
        arithmetic = 2 * tokens * weights / self._speeds[linear] + 2 * attention / self._speeds[dtype]
        self.seconds += max(arithmetic, weights * linear.itemsize / self._bandwidth)

    def _encoder(self, tower: torch.nn.Module, _: object, output: object) -> None:
        config, hidden = tower.config, output.last_hidden_state
        rows, length, width = hidden.shape
        weights = config.num_hidden_layers * width * (4 * width + 2 * config.intermediate_size)
        self._add(
            rows * length, weights, config.num_hidden_layers * 2 * rows * length**2 * width, hidden.dtype
        )

    def _decoder(self, decoder: torch.nn.Module, _: object, inputs: dict, output: object) -> None:
        config, reading = decoder.config, inputs["reading"]
        queries, keys = (
            config.head_dim * n for n in (config.num_attention_heads, config.num_key_value_heads)
        )
        weights = (
            config.num_hidden_layers
            * config.hidden_size
            * (2 * queries + 2 * keys + 3 * config.intermediate_size)
        )
        # The mask has a row for each query head that shares a key.
        attended = int((reading.mask == 0).sum())
        self._add(len(reading.places), weights, config.num_hidden_layers * 2 * attended * keys, self._float)

    def _head(self, _: object, inputs: tuple[torch.Tensor], logits: torch.Tensor) -> None:
        self._add(len(logits), inputs[0].shape[1] * logits.shape[1], 0, self._float)
