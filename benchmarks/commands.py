"""Running `trimarf` as users do, and measuring it."""

import os
import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_THIS_RELEASE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    """Resident memory of the process and its workers together."""


def trimarf(*arguments: object, release: Path | None = None) -> Measured:
    """`release` is another release's source tree."""
    code = str(release or _THIS_RELEASE)
    return measure(sys.executable, "-P", "-m", "trimarf_assets", *arguments, PYTHONPATH=code)


def measure(*command: object, **environment: str) -> Measured:
    started, used, peak = time.perf_counter(), _childrens_cpu(), 0
    # A thread waits for the end, because polling would see it late.
    with (
        psutil.Popen(list(map(str, command)), env=os.environ | environment) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        ended = pool.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([ended], 0.2).done:
            with suppress(psutil.NoSuchProcess):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_info().rss for member in family))
    code, finished = ended.result()
    if code:
        raise subprocess.CalledProcessError(code, str(command))
    return Measured(finished - started, _childrens_cpu() - used, peak / 1e9)


def _childrens_cpu() -> float:
    """Of the processes that have ended, and theirs."""
    times = os.times()
    return times.children_user + times.children_system


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next(
        (line.partition(":")[2].strip() for line in lines if "model name" in line), platform.processor()
    )
    return f"{name}, {psutil.cpu_count()} cores"
