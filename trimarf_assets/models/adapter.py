"""Adding a LoRA adapter to a model's own weights, so that it costs nothing to run.

The file is safetensors. For each adapted layer it holds `LAYER.lora_A`, (rank, in), and `LAYER.lora_B`,
(out, rank), where LAYER is the layer's name in the model. LoRA's scale is already in them. It may also hold
`probe`, (width + 1,): the weights and the bias that turn a state inside the decoder into the model's belief
in what it has just written.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from trimarf_assets.errors import TrimarfError

DOWN, UP, PROBE = ".lora_A", ".lora_B", "probe"


def probed_depth(blocks: int) -> int:
    """After how many of the decoder's blocks the probe reads. Later ones know less of what is true."""
    return blocks * 5 // 8


def read(adapter: Path) -> dict[str, torch.Tensor]:
    """In float32."""
    try:
        tensors = load_file(adapter)
    except (OSError, SafetensorError) as error:
        raise TrimarfError(f"Can't read the adapter {adapter}: {error}") from error
    pairs = {layer + half for layer in layers(tensors) for half in (DOWN, UP)}
    if not pairs or tensors.keys() - {PROBE} != pairs:
        raise TrimarfError(f"{adapter} must hold pairs of LoRA matrices, and nothing else but a probe.")
    return {name: tensor.float() for name, tensor in tensors.items()}


def layers(tensors: dict[str, torch.Tensor]) -> list[str]:
    return [name.removesuffix(DOWN) for name in tensors if name.endswith(DOWN)]


@torch.no_grad()
def merge(model: nn.Module, adapter: Path) -> None:
    tensors = read(adapter)
    for layer in layers(tensors):
        weight = model.get_parameter(f"{layer}.weight")
        up, down = (tensors[layer + half].to(weight.device) for half in (UP, DOWN))
        weight.copy_(torch.addmm(weight.float(), up, down))
