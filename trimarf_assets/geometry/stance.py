"""How an object is to stand. A worker imports this before it has set up numpy's threads."""

from dataclasses import dataclass

from trimarf_assets.settings.geometry import Axis


@dataclass(frozen=True)
class Stance:
    """Which of a file's axes point up and to the front. None leaves that to the file and its format."""

    up: Axis | None = None
    """It yields to an axis that the file declares."""
    front: Axis | None = None
    up_guessed: bool = False
