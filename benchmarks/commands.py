"""Running `trimarf` as users do, and measuring it."""

import platform
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    """Resident memory of the process and its workers together."""


def trimarf(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "trimarf_assets", *arguments)


def measure(*command: object) -> Measured:
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command))) as process:
        while True:
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True)))
                )
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.2)
                break
    if code:
        raise subprocess.CalledProcessError(code, str(command))
    return Measured(time.perf_counter() - started, peak / 1e9)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next(
        (line.partition(":")[2].strip() for line in lines if "model name" in line), platform.processor()
    )
    return f"{name}, {psutil.cpu_count()} cores"
