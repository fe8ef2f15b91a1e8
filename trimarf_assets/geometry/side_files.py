"""Finding the file that a model names, as it lies on this disk rather than on its author's."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from trimarf_assets.geometry.formats import IMAGES, LOADERS, extension
from trimarf_assets.geometry.storage import Store, fold

_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_TEXTURE_FOLDER = re.compile(r"textur|^tex$|^(images?|imgs?|maps?|materials?|sourceimages)$|\.fbm$")
_LEVELS_UP = 3


def find(store: Store, owner: str, reference: str) -> str | None:
    """The path in the source of the file that the file `owner` calls `reference`."""
    if _URL.match(reference) or "\0" in reference:
        return None
    spellings = list(
        dict.fromkeys(text.strip().replace("\\", "/") for text in (reference, unquote(reference)))
    )
    # A match by stem is the last resort, wherever it lies.
    for by_stem in (False, True) if extension(spellings[0]) in IMAGES else (False,):
        for spelling in spellings:
            written, name = posixpath.split(spelling)
            for folder in _places(store, owner, written):
                if (path := _file_in(store, folder, name, by_stem)) and store.contains(path):
                    return path
    return None


def _places(store: Store, owner: str, written: str) -> Iterator[str]:
    """Folders to look in, likeliest first. Other models' folders are not among them."""
    home = posixpath.dirname(owner)
    steps = [step for step in written.split("/") if step not in ("", ".")]
    # The path as written, then ever shorter ends of it, since it may start on the author's disk.
    for start in range(len(steps) + 1):
        if (folder := _follow(store, home, steps[start:])) is not None:
            yield folder
    own = fold(posixpath.splitext(posixpath.basename(owner))[0])
    for level in range(_LEVELS_UP + 1):
        if level == 1:
            yield home
        for folded, name in store.listing(home).folder_named.items():
            if (level == 0 and folded == own) or (
                _TEXTURE_FOLDER.search(folded) and _has_no_models(store, home, name)
            ):
                yield (textures := posixpath.join(home, name))
                yield from (posixpath.join(textures, inner) for inner in store.listing(textures).folders)
        if not home:
            return
        home = posixpath.dirname(home)


def _has_no_models(store: Store, parent: str, folder: str) -> bool:
    return not any(extension(name) in LOADERS for name in store.listing(posixpath.join(parent, folder)).files)


def _follow(store: Store, folder: str, steps: list[str]) -> str | None:
    for step in steps:
        if step == "..":
            if not folder:
                return None
            folder = posixpath.dirname(folder)
            continue
        listing = store.listing(folder)
        if (name := listing.folder_named.get(fold(step))) is None:
            return None
        folder = posixpath.join(folder, step if step in listing.folders else name)
    return folder


def _file_in(store: Store, folder: str, name: str, by_stem: bool) -> str | None:
    namesakes = store.listing(folder).by_stem.get(fold(posixpath.splitext(name)[0]), [])
    wanted = IMAGES if by_stem else (extension(name),)
    matches = [other for kind in wanted for other in namesakes if extension(other) == kind]
    return posixpath.join(folder, name if name in matches else matches[0]) if matches else None
