"""Giving each of a CPU's cores a picture of its own.

Cores that share one product meet after every operation, and spin while they wait. That wastes a fifth of
their time on an idle machine, and most of it beside the mesh workers.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import torch

from trimarf_assets.models.device import placement

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 16
"""More would wait for Python's lock, so beyond this each takes several cores."""
_STARTING = threading.Lock()
_HERE = threading.local()


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. Callers take turns item by item, so a short list never waits for a long one."""
    if placement().device.type != "cpu" or hasattr(_HERE, "is_pooled"):
        return [work(item) for item in items]
    with _STARTING:
        pool, threads = _pool()
    futures: list[Future[R]] = []
    running: set[Future[R]] = set()
    for item in items:
        if len(running) == threads:
            running = wait(running, return_when=FIRST_COMPLETED).not_done
        futures.append(pool.submit(torch.inference_mode()(work), item))
        running.add(futures[-1])
    return [future.result() for future in futures]


@cache
def _pool() -> tuple[ThreadPoolExecutor, int]:
    cores = torch.get_num_threads()
    threads = min(cores, _MOST_THREADS)
    pool, all_started = ThreadPoolExecutor(threads, "trimarf-core"), threading.Barrier(threads)

    def settle(_: int) -> None:
        _HERE.is_pooled = True
        torch.get_num_threads()  # a thread's first call gives it the process's count, and would undo the next
        torch.set_num_threads(cores // threads)
        all_started.wait()

    list(pool.map(settle, range(threads)))
    torch.set_num_threads(cores)  # the last count that was set is also what new threads start with
    return pool, threads
