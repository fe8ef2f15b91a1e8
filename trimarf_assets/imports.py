"""Importing large libraries."""

import gc
import importlib
import sys
from types import ModuleType

from trimarf_assets.machine import owns_process


def import_quickly(name: str) -> ModuleType:
    """A library's objects live as long as the process, so in one of ours the collector never walks them."""
    if name in sys.modules or not owns_process():
        return importlib.import_module(name)
    gc.disable()
    try:
        module = importlib.import_module(name)
        gc.freeze()
    finally:
        gc.enable()
    return module
