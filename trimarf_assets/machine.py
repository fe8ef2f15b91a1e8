"""What belongs to this machine rather than to a lake, and so comes from the environment."""

import atexit
import gc
import os
import sys
import threading
from pathlib import Path

from trimarf_assets.errors import TrimarfError

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS")
_OWNED = threading.Event()


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("TRIMARF_CACHE") or user_cache_path("trimarf")).expanduser().absolute()


def cache_bytes() -> float:
    try:
        return float(os.environ.get("TRIMARF_CACHE_GB") or 50) * 1e9
    except ValueError:
        raise TrimarfError("TRIMARF_CACHE_GB must be a number, such as 50.") from None


def allows_int8() -> bool:
    """TRIMARF_INT8=0 keeps a CPU's models in floating point."""
    return os.environ.get("TRIMARF_INT8") != "0"


def allotted_cores() -> int | None:
    """What Slurm gave this task. Not every cluster enforces it."""
    cores = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return int(cores) if cores.isdigit() and int(cores) else None


def own_process() -> None:
    """Say that this process is ours, so that its threads, malloc, collector and logging may be tuned.

    Without this call the package is a guest in someone's program, and leaves all of those alone.
    The libraries size their thread pools when they are first imported, so this comes before.
    """
    _OWNED.set()
    # Extension modules that find their objects frozen at exit print pages about leaks.
    atexit.register(gc.unfreeze)
    # A thread that comes back from a query or a product waits this long for one that runs Python.
    sys.setswitchinterval(0.0005)
    # torch's threads spin for their next task 30 times as long by default, which starves all other work.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if cores := allotted_cores():
        for name in (*_THREAD_POOLS, "TOKIO_WORKER_THREADS"):
            os.environ.setdefault(name, str(cores))


def owns_process() -> bool:
    return _OWNED.is_set()
