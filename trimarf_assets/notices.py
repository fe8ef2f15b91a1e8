"""Telling the user of something that changes how the work is done, but does not stop it."""

import logging
import threading

_SAID: set[str] = set()
_SAYING = threading.Lock()


def say_once(notice: str) -> None:
    """Once a process, as a logged warning: on standard error, unless the program has its own handlers."""
    with _SAYING:
        if notice not in _SAID:
            _SAID.add(notice)
            logging.getLogger(__name__).warning(notice)
