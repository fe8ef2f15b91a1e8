"""Where models run, and in what precision."""

import ctypes
import os
import platform
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from loky import cpu_count

from trimarf_assets.machine import allows_int8, owns_process
from trimarf_assets.notices import say_once

_DEVICE_FILES = Path("/dev")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_INFERRING: list[bool] = []
"""For each call of `inference` that is under way in any thread, whether it found cuDNN attention on."""
_COUNTING = threading.Lock()


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False
    """Whether linear layers multiply in 8-bit integers."""


@cache
def placement() -> Placement:
    """The best processor here. The first call also readies a process of our own for running models."""
    if torch.cuda.is_available():
        device, bf16 = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    elif torch.backends.mps.is_available():
        device, bf16 = "mps", torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        device, bf16 = "cpu", has_avx512("bf16")
        if why := _why_a_gpu_is_unused():
            say_once(f"This machine has a GPU, but the models run on the CPU: {why}")
    if owns_process():
        _ready_process(device)
    int8 = device == "cpu" and is_x86() and allows_int8()
    return Placement(torch.device(device), torch.bfloat16 if bf16 else torch.float32, int8)


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws no bars and logs only errors inside. Afterwards it is as the caller had it."""
    from transformers import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@contextmanager
def inference() -> Iterator[None]:
    """No gradients, and no cuDNN attention: it plans anew for each shape, and most passes have a new one."""
    with _COUNTING:
        _INFERRING.append(torch.backends.cuda.cudnn_sdp_enabled())
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        with torch.inference_mode():
            yield
    finally:
        with _COUNTING:
            torch.backends.cuda.enable_cudnn_sdp(_INFERRING.pop())


@cache
def is_x86() -> bool:
    """With the vector instructions that oneDNN's kernels need."""
    return (
        torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"} and torch.backends.mkldnn.is_available()
    )


def has_avx512(extension: str) -> bool:
    """False too where ATEN_CPU_CAPABILITY holds torch to older instructions."""
    is_used = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return is_used and bool(torch.cpu.get_capabilities().get(f"avx512_{extension}"))


def _why_a_gpu_is_unused() -> str | None:
    """None where there is none, or the user has hidden it."""
    if platform.system() == "Darwin":
        return (
            "torch can't use Metal here. It needs a recent macOS." if platform.machine() == "arm64" else None
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not _has_gpu():
        return None
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA, or a driver too old for the build
        return f"torch {torch.__version__} says: {' '.join(str(error).split())}"
    return f"torch {torch.__version__} does not see it."


def _has_gpu() -> bool:
    """By NVIDIA's or AMD's device files or, as Windows and WSL have none, by the driver's own tool."""
    if any(_DEVICE_FILES.glob("nvidia[0-9]*")) or (_DEVICE_FILES / "kfd").exists():
        return True
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU")


def _ready_process(device: str) -> None:
    torch.backends.cuda.enable_cudnn_sdp(False)  # for training too: see `inference`
    # torch counts the host's cores. In a container that is allotted fewer, the extra threads only wait.
    torch.set_num_threads(min(torch.get_num_threads(), cpu_count()))
    # glibc hands each large tensor's pages back to the kernel, which must zero them again for the next.
    if device == "cpu" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA has a class for it; MPS and the CPU's allocator only say so."""
    said = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return isinstance(error, torch.OutOfMemoryError) or said
