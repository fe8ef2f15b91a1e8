"""Spawned processes that do not run the user's script again."""

import sys
import threading
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

_ONE_AT_A_TIME = threading.Lock()


class _Process(SpawnProcess):
    @staticmethod
    def _Popen(process_obj: Any) -> Any:
        # `spawn` has the child import the parent's `__main__`, unless that is a module with no file.
        with _ONE_AT_A_TIME:
            main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                return SpawnProcess._Popen(process_obj)
            finally:
                sys.modules["__main__"] = main


class WithoutMain(SpawnContext):
    """`spawn` for work that is defined in this package, so that callers need no `__main__` guard."""

    Process = _Process
