"""The two kinds of fault, which the whole pipeline keeps apart."""


class TrimarfError(Exception):
    """A mistake in the request or a fault of the world. It ends the run, and marks no object as bad.

    The message is one line, shown to the user as it is.
    """


class Postponed(TrimarfError):
    """Some objects can't be done now and stay pending. The others are finished before the run ends."""

    stage: str | None = None
    """Where they are held up."""


class BudgetSpent(Postponed):
    """No further request may be paid for."""


class BadObject(Exception):
    """A fault of one object. It becomes a row in `failures`, and the other objects go on.

    `kind` is a short snake_case word to group by. Failures of kind `limit` are retried when the limits
    change, and those of kind `needs_blender` once Blender is installed.
    """

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(kind, reason)
        self.kind = kind
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class ReadFault(BadObject):
    """The system would not hand over a file. That says nothing of its content, and it may pass."""
