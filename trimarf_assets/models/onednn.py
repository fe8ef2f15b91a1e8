"""oneDNN's linear operators, on weights that are kept in its own layout.

torch has no public name for them. They are called only here, and pyproject.toml holds torch to the minor
versions that they were tested with.
"""

import torch


def pack(weight: torch.Tensor, usual_rows: int) -> torch.Tensor:
    """An (out, in) floating-point weight, laid out for inputs of about so many rows."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, usual_rows)


def linear(inputs: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


def plain_int8(weight: torch.Tensor) -> torch.Tensor:
    """An (out, in) int8 weight as `linear_int8` takes it. oneDNN then lays it out again at every call."""
    return weight.to_mkldnn().transpose(0, 1)


def pack_int8(plain: torch.Tensor, usual_rows: int) -> torch.Tensor:
    """Like `pack`, for what `plain_int8` gave."""
    return torch.ops.onednn.qlinear_prepack(plain.to_dense().T.contiguous(), [usual_rows, len(plain)])


def linear_int8(
    inputs: torch.Tensor,
    zero: int,
    packed: torch.Tensor,
    units: torch.Tensor,
    zeros: torch.Tensor,
    dtype: torch.dtype,
) -> torch.Tensor:
    """`inputs` are uint8 around `zero`. `units` and `zeros` are those of each row of the weight."""
    return torch.ops.onednn.qlinear_pointwise.default(
        inputs, 1.0, zero, packed, units, zeros, None, 1.0, 0, dtype, "none", [], ""
    )
