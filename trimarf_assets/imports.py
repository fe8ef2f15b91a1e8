"""Importing large libraries in a process of our own."""

import atexit
import gc
import importlib
import sys
from types import ModuleType

# Extension modules that find their objects uncollected at exit print pages about leaks.
atexit.register(gc.unfreeze)


def import_quickly(name: str) -> ModuleType:
    """A library's objects live as long as the process, so the garbage collector need never walk them."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]
