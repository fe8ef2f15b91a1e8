"""Adding a LoRA adapter to a model's own weights, so that it costs nothing to run.

The file is safetensors. For each adapted layer it holds `LAYER.lora_A`, (rank, in), and `LAYER.lora_B`,
(out, rank), where LAYER is the layer's name in the model. LoRA's scale is already in them.
"""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from trimarf_assets.errors import TrimarfError

_DOWN, _UP = ".lora_A", ".lora_B"


@torch.no_grad()
def merge(model: nn.Module, adapter: Path) -> None:
    try:
        with safe_open(adapter, "pt") as file:
            names = file.keys()
            layers = [name.removesuffix(_DOWN) for name in names if name.endswith(_DOWN)]
            if not layers or len(names) != 2 * len(layers):
                raise TrimarfError(f"{adapter} must hold pairs of LoRA matrices, and nothing else.")
            for layer in layers:
                weight = model.get_parameter(f"{layer}.weight")
                up, down = (file.get_tensor(layer + half).float() for half in (_UP, _DOWN))
                weight.copy_(torch.addmm(weight.float(), up, down))
    except SafetensorError as error:
        raise TrimarfError(f"Can't read the adapter {adapter}: {error}") from error
