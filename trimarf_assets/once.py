"""Things that are slow to make, and that several threads may ask for at once."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class made_once(Generic[T]):
    """`functools.cached_property`, with the lock that it lacks from Python 3.12 on."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self._lock = make, threading.RLock()
        self.__doc__ = make.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        with self._lock:
            if (name := self._make.__name__) not in vars(instance):
                vars(instance)[name] = self._make(instance)
            return vars(instance)[name]
