"""The least time that the default models' passes could take on this CPU.

A layer takes at least its matrix product at the best speed measured here, in the precision that it uses, or,
if that is longer, the reading of its weights from memory. Everything else counts as free.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest import mock

import torch

from benchmarks.bench import Figure
from trimarf_assets.models import onednn
from trimarf_assets.models.builtin import layers, smolvlm, texts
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
        layer = Int8Linear([weight], None)
        layer.pack()
        return _rate(6 * _SIDE**3, lambda: layer.product(inputs, placement().dtype), 40)
    packed = onednn.pack(weight.to(dtype), _SIDE)
    return _rate(6 * _SIDE**3, lambda: onednn.linear(inputs, packed), 20)


class Floor:
    def __init__(self) -> None:
        self.seconds: list[float] = []
        """Of each product since it was last cleared."""
        self._float = placement().dtype
        self._linear = torch.uint8 if placement().int8 else self._float
        self._speeds = {dtype: _matrix_speed(dtype) for dtype in (self._linear, self._float, torch.float32)}
        memory = torch.ones(2**28)
        self._bandwidth = _rate(memory.nbytes, memory.sum, 5)

    def machine(self) -> list[Figure]:
        speeds = [(f"matrix speed, {dtype}", speed / 1e9, "G/s") for dtype, speed in self._speeds.items()]
        return [*speeds, ("memory bandwidth", self._bandwidth / 1e9, "GB/s")]

    @contextmanager
    def counting(self) -> Iterator[None]:
        """The models must be loaded inside."""
        linear, attention, attend = layers.linear, layers.attention, smolvlm.attend
        numpy_linear = texts._Network._linear

        def counted_linear(weights: list[torch.Tensor], *rest: object) -> Callable:
            layer, size = linear(weights, *rest), sum(weight.numel() for weight in weights)

            def counted(inputs: torch.Tensor) -> torch.Tensor:
                self._add(inputs[..., 0].numel() * size, size, self._linear)
                return layer(inputs)

            return counted

        def counted_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
            self._add(2 * query.numel() * key.shape[2], 0, self._float)
            return attention(query, key, value)

        def counted_attend(reading, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor):
            if not layer:  # The mask has a row for each query head that shares a key.
                self._add(
                    2 * len(reading.room) * int((reading.mask == 0).sum()) * key[0].numel(), 0, self._float
                )
            return attend(reading, layer, query, key, value)

        def counted_numpy(network: texts._Network, name: str, inputs):
            size = network._weight(name).size
            self._add(inputs[..., 0].size * size, size, torch.float32)
            return numpy_linear(network, name, inputs)

        with (
            mock.patch.multiple(layers, linear=counted_linear, attention=counted_attention),
            mock.patch.object(smolvlm, "attend", counted_attend),
            mock.patch.object(texts._Network, "_linear", counted_numpy),
        ):
            yield

    def _add(self, multiplications: int, weights: int, dtype: torch.dtype) -> None:
        arithmetic = 2 * multiplications / self._speeds[dtype]
        self.seconds.append(max(arithmetic, weights * dtype.itemsize / self._bandwidth))
