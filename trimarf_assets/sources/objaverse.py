"""Where Objaverse keeps its indexes and files, on the web and in the `objaverse` package's folder."""

import gzip
import json
import os
import re
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.machine import cache_folder
from trimarf_assets.sources.remotes import is_safe
from trimarf_assets.sources.web import DEAD_LINK, Unreachable, Web

V1 = "https://huggingface.co/datasets/allenai/objaverse/resolve/main"
XL = "https://huggingface.co/datasets/allenai/objaverse-xl/resolve/main"
INDEX_DAYS = 7
"""An index is downloaded again once it is this old."""

# These are also DuckDB patterns. A GitHub path is not URL-encoded, and may hold any character.
SKETCHFAB = re.compile(r"https://sketchfab\.com/3d-models/(?P<uid>[\w-]+)", re.ASCII)
GITHUB = re.compile(
    r"https://github\.com/(?P<repository>\w[\w.-]*/\.*[\w-][\w.-]*)/blob/(?P<commit>\w[\w.-]*)/(?P<path>.+)",
    re.ASCII,
)
THINGIVERSE = re.compile(r"https://www\.thingiverse\.com/thing:(?P<thing>\d+)/files\?fileId=(?P<file>\d+)")
SMITHSONIAN = re.compile(r"https://(?:[\w-]+\.)*si\.edu/.+", re.ASCII)
ORIGINS = {"sketchfab": SKETCHFAB, "smithsonian": SMITHSONIAN, "github": GITHUB, "thingiverse": THINGIVERSE}

_SKETCHFAB_PAGE = re.compile(
    r"https?://(?:www\.)?sketchfab\.com/(?:3d-)?models/(?:[^/?#]*-)?(?P<uid>[0-9a-f]{32})(?:[/?#].*)?",
    re.IGNORECASE,
)
_loading = threading.Lock()


def sketchfab_uid(address: str) -> str | None:
    """Also of the address that a browser shows, which has the title before the uid."""
    if page := _SKETCHFAB_PAGE.fullmatch(address):
        return page["uid"].lower()
    return plain["uid"] if (plain := SKETCHFAB.fullmatch(address)) else None


def home() -> Path:
    return Path(os.environ.get("TRIMARF_OBJAVERSE") or "~/.objaverse").expanduser()


def index_file(url: str, web: Web, own_copy: Path | None = None) -> Path:
    """The user's own copy is taken as it is. Offline, so is an old download."""
    if own_copy and own_copy.is_file():
        return own_copy
    path = cache_folder() / "indexes" / url.partition("://")[2]
    with FileLock(f"{path}.lock"):
        if path.exists() and time.time() - path.stat().st_mtime < INDEX_DAYS * 86_400:
            return path
        try:
            web.download(url, path, is_index=True)
        except (Unreachable, BadObject) as fault:
            if not path.exists():
                raise TrimarfError(f"Can't download the index {url}. {fault}") from None
    return path


def v1_index(name: str, web: Web) -> Any:
    path = index_file(f"{V1}/{name}", web, home() / "hf-objaverse-v1" / name)
    try:
        with gzip.open(path) as file:
            return json.load(file)
    except (OSError, EOFError, ValueError):
        raise TrimarfError(f"The index {path} is damaged. Delete it, and it is downloaded again.") from None


def glb_address(uid: str, web: Web) -> str:
    """Sketchfab's objects are served from Objaverse 1.0."""
    with _loading:
        if not (paths := _object_paths(cache_folder())):
            paths |= v1_index("object-paths.json.gz", web)
    if not is_safe(paths.get(uid, "")):
        raise BadObject(DEAD_LINK, "Objaverse 1.0 has no file for this Sketchfab id.")
    return f"{V1}/{paths[uid]}"


@cache
def _object_paths(_folder: Path) -> dict[str, str]:
    return {}
