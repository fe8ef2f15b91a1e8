"""How long work tells its caller how far it has got."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many are done, and how many there are to do."""


def unwatched(what: str, done: int, total: int) -> None:
    """For a caller that does not want to know."""
