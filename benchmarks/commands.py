"""Running `trimarf` as users do, and measuring it."""

import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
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
    # A thread waits for the end, because polling would see it late.
    with psutil.Popen(list(map(str, command))) as process, ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([ended], 0.2).done:
            with suppress(psutil.NoSuchProcess):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_info().rss for member in family))
    code, finished = ended.result()
    if code:
        raise subprocess.CalledProcessError(code, str(command))
    return Measured(finished - started, peak / 1e9)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next(
        (line.partition(":")[2].strip() for line in lines if "model name" in line), platform.processor()
    )
    return f"{name}, {psutil.cpu_count()} cores"
