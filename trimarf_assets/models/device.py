"""Where models run, and in what precision."""

from dataclasses import dataclass
from functools import cache

import joblib
import torch
import transformers


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype


@cache
def placement() -> Placement:
    """The best processor here. The first call also readies the process for running models."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # torch counts the host's cores. In a container that is allotted fewer, the extra threads only wait.
    torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))
    if torch.cuda.is_available():
        device, bf16 = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    elif torch.backends.mps.is_available():
        device, bf16 = "mps", torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        device, bf16 = "cpu", bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return Placement(torch.device(device), torch.bfloat16 if bf16 else torch.float32)


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA has a class for it; MPS and the CPU's allocator only say so."""
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, torch.OutOfMemoryError) or said
