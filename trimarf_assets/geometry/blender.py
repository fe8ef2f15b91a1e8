"""Where Blender is. It reads .blend and Alembic files, and nothing else needs it."""

import os
import shutil
from pathlib import Path


def find_blender() -> Path | None:
    """The program that TRIMARF_BLENDER names, else the one on PATH or in the system's usual place."""
    if named := os.environ.get("TRIMARF_BLENDER"):
        candidates = [named]
    else:
        windows = Path(os.environ.get("PROGRAMFILES", "/"), "Blender Foundation").glob("*/blender.exe")
        macos = "/Applications/Blender.app/Contents/MacOS/Blender"
        candidates = ["blender", macos, *map(str, sorted(windows, reverse=True))]
    return next((Path(found) for name in candidates if (found := shutil.which(name))), None)
