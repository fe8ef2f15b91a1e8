"""Products in 8-bit integers on x86 processors, through oneDNN. Nothing is calibrated or compiled.

A few channels of a transformer's activations are far larger than the rest, and rounding to their scale would
lose the others. So inputs and weights are both turned by a Hadamard matrix, which leaves their product as it
is and spreads each outlier over a block of channels (QuaRot, Ashkboos et al. 2024). Then each token and each
row of weights is rounded to a scale of its own.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain, count

import torch

from trimarf_assets.models import onednn
from trimarf_assets.models.device import has_avx512

BLOCK = 32
"""Channels that are mixed. A layer's input must be a multiple of it."""
_USUAL_ROWS = 256
_ZERO = 128
_WORTH_PACKING = 100
"""Calls. Packing a weight costs about what this many lose without it, and changes no result."""
_BITS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}


@cache
def _hadamard(dtype: torch.dtype) -> torch.Tensor:
    """Its entries are 1 and -1, which every type holds exactly, so it lengthens a vector by √BLOCK."""
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return onednn.pack(matrix.to(dtype), _USUAL_ROWS)


def _rounded(rows: torch.Tensor, limit: int) -> tuple[torch.Tensor, torch.Tensor]:
    """(n, k) turned rows as int8 within ±limit, and (n, 1) what one unit of each stands for."""
    turned = onednn.linear(rows.reshape(-1, BLOCK), _hadamard(rows.dtype)).view(rows.shape)
    # Floats without a sign are in the same order as their bits, which are quicker to compare.
    largest = turned.abs().view(_BITS[rows.dtype]).amax(1, keepdim=True).view(rows.dtype)
    units = largest.div_(limit).add_(1e-30)
    return turned.div_(units).round_().to(torch.int8), units


class Int8Linear:
    def __init__(self, weights: Sequence[torch.Tensor], bias: torch.Tensor | None) -> None:
        """One layer of all the weights' rows."""
        self.out_features, self.in_features = sum(map(len, weights)), weights[0].shape[1]
        # Without VNNI, pairs of products are summed in 16 bits, which whole bytes would overflow.
        limit = 127 if has_avx512("vnni") else 63
        integers = torch.empty(self.out_features, self.in_features, dtype=torch.int8)
        units, start = torch.empty(self.out_features, 1), 0
        # In pieces that stay in the processor's cache. None is kept, so the next reuses its memory.
        for rows in chain.from_iterable(weight.split(_USUAL_ROWS) for weight in weights):
            place = slice(start, start := start + len(rows))
            integers[place], units[place] = _rounded(rows.float(), limit)
        self._weight, self._calls = onednn.plain_int8(integers), count(1)
        self._units = units[:, 0] / BLOCK
        self._zeros = torch.zeros(self.out_features, dtype=torch.long)
        self._bias = bias

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        # Not 127: bf16 can round a quotient up by one.
        integers, units = _rounded(inputs.reshape(-1, self.in_features), 126)
        # The weights are packed for unsigned inputs. On signed ones oneDNN is thousands of times slower.
        outputs = self.product(integers.view(torch.uint8).bitwise_xor_(_ZERO), inputs.dtype)
        if self._bias is None:
            outputs.mul_(units)
        else:
            torch.addcmul(self._bias, outputs, units, out=outputs)
        return outputs.view(*inputs.shape[:-1], self.out_features)

    def product(self, unsigned: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """Of turned and rounded inputs, each row in its own units."""
        if next(self._calls) == _WORTH_PACKING:
            self.pack()
        return onednn.linear_int8(unsigned, _ZERO, self._weight, self._units, self._zeros, dtype)

    def pack(self) -> None:
        self._weight = onednn.pack_int8(self._weight, _USUAL_ROWS)
        self._calls = count(_WORTH_PACKING + 1)
