"""Where Blender is. It reads .blend and Alembic files, and nothing else needs it."""

import os
import shutil
from pathlib import Path

# Blender's own build on PyPI needs NumPy 1, so it can't share our environment.
_ENVIRONMENT = Path.home() / ".cache" / "trimarf" / "blender"

INSTALL = (
    f'Run: uv venv --python 3.11 "{_ENVIRONMENT}" && uv pip install --python "{_ENVIRONMENT}" bpy '
    "(or set TRIMARF_BLENDER to a Blender from blender.org)."
)


def find_blender() -> Path | None:
    """The Blender program, or a Python that has its `bpy` module.

    TRIMARF_BLENDER names it. Otherwise it is the one that `INSTALL` sets up, on PATH, or in the usual place.
    """
    candidates: list[str | Path]
    if named := os.environ.get("TRIMARF_BLENDER"):
        candidates = [named]
    else:
        python = _ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        candidates = (
            [python]
            if any(
                _ENVIRONMENT.glob("Lib/site-packages/bpy" if os.name == "nt" else "lib/*/site-packages/bpy")
            )
            else []
        )
        windows = Path(os.environ.get("PROGRAMFILES", "/"), "Blender Foundation").glob("*/blender.exe")
        candidates += ["blender", "/Applications/Blender.app/Contents/MacOS/Blender", *sorted(windows)[::-1]]
    return next((Path(found) for name in candidates if (found := shutil.which(str(name)))), None)


def command(program: Path, script: Path) -> list[str | Path]:
    """Runs a script in Blender with none of the user's add-ons. The script's arguments follow."""
    if program.name.lower().startswith("python"):
        return [program, "-I", script, "--"]
    return [program, "--background", "--factory-startup", "--disable-autoexec", "--python", script, "--"]


def environment() -> dict[str, str]:
    """A distribution's Blender takes the first Python on PATH for its own, so ours must not be there."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return kept | {"PATH": os.defpath} if os.name == "posix" else kept
