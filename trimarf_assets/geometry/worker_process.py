"""What runs inside a mesh worker. Heavy libraries are imported only once the process is set up."""

import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from types import ModuleType
from typing import Any

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.faults import GRAPHICS_REMEDY
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.imports import import_quickly
from trimarf_assets.machine import own_process
from trimarf_assets.settings.geometry import Limits, Mesh, MeshOptions, Sitting, TrainingViews

OUT_OF_MEMORY = 77

_WATCH_SECONDS = 0.1
_GUESTS: dict[type, str] = {Mesh: "trials", TrainingViews: "training_views", Sitting: "sitting"}
"""The other modules that draw in the workers of `views`."""


def start(stage: str, limits: Limits, threads: int, scratch: str) -> None:
    own_process()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # With 0, Mesa's software driver draws in the calling thread, which saves the hand-over.
    os.environ.setdefault("LP_NUM_THREADS", str(threads if threads > 1 else 0))
    # The parent removes this folder, even after a worker was killed.
    tempfile.tempdir = scratch
    # Native loaders print complaints about files. What matters of them reaches the failure's reason.
    if not os.environ.get("TRIMARF_DEBUG"):
        warnings.simplefilter("ignore")
        silence = os.open(os.devnull, os.O_WRONLY)
        os.dup2(silence, 1)
        os.dup2(silence, 2)
    if sys.platform == "linux":
        import resource

        # The watcher can't run while a native loader holds the interpreter, so the kernel backs it up.
        ceiling = int((2 * limits.memory_gb + 2) * 2**30)
        if resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (ceiling, resource.RLIM_INFINITY))
    threading.Thread(target=_watch, args=(limits, scratch), daemon=True).start()
    # Starting up counts against no object's time. If it fails, `describe` fails again and reports it.
    with suppress(Exception):
        describe(stage)


def describe(stage: str) -> str:
    return _module(stage).describe()


def work(
    stage: str, file: ModelFile, stance: Stance, seed: int, options: MeshOptions, limits: Limits
) -> list[dict[str, Any]]:
    return _module(_GUESTS.get(type(options), stage)).rows(file, stance, seed, options, limits)


def _module(stage: str) -> ModuleType:
    try:
        return import_quickly(f"trimarf_assets.geometry.{stage}")
    except (ImportError, OSError) as error:
        cause = " ".join(str(error).split())[:160]
        raise TrimarfError(
            f"A library that makes the {stage} does not load ({cause}). {GRAPHICS_REMEDY}"
        ) from error


def _watch(limits: Limits, scratch: str) -> None:
    """End this process when its parent is gone, or when it holds too much memory.

    Resident memory is watched because reserved memory says little, and only Linux can limit it.
    """
    import psutil

    starter, this = multiprocessing.parent_process(), psutil.Process()
    while starter and (parent := this.parent()) and parent.pid == starter.pid:
        if this.memory_info().rss > limits.memory_gb * 2**30:
            os._exit(OUT_OF_MEMORY)
        time.sleep(_WATCH_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
