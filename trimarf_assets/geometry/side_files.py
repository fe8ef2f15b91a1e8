"""Finding the file that a model names, as it lies on this disk rather than on its author's."""

import posixpath
import re
from collections.abc import Iterator
from typing import Protocol
from urllib.parse import unquote

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.formats import IMAGES, LOADERS, extension
from trimarf_assets.geometry.spelling import other_spellings
from trimarf_assets.geometry.storage import Listing, fold

_URL = re.compile(r"(?!file:|model:|package:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_IN_PACKAGE = re.compile(r"(?:model|package)://|(?:file://)?\$\(find\s+([^)]*)\)", re.IGNORECASE)
_TEXTURE_FOLDER = re.compile(r"textur|^tex$|^(images?|imgs?|maps?|materials?|sourceimages)$|\.fbm$")
_LEVELS_UP = 3
# A tile's number as Mari and USD, Houdini, Mudbox (`<U>`, from 1) and ZBrush (`<u>`, from 0) stand for it.
_TILE = re.compile(r"(?i:<udim>|%\(udim\)d|\{udim\}|(?P<uv><uvtile>|u<u>_v<v>))")
_FIRST_TILE = re.compile(r"(?<=[._-])1001(?=\.\w+$)")


class Folders(Protocol):
    def listing(self, folder: str) -> Listing: ...

    def contains(self, path: str) -> bool: ...


def find(store: Folders, owner: str, reference: str) -> str | None:
    """The path in the source of the file that the file `owner` calls `reference`."""
    spellings = _spellings(reference)
    # A match by stem is the last resort, wherever it lies.
    for by_stem in (False, True) if extension(reference.strip()) in IMAGES else (False,):
        for spelling in spellings:
            written, name = posixpath.split(spelling)
            for folder in _places(store, owner, written):
                if (path := _file_in(store, folder, name, by_stem)) and store.contains(path):
                    return path
    return None


def is_tiled(reference: str) -> bool:
    return _TILE.search(reference) is not None


def find_tiles(store: Folders, owner: str, reference: str) -> dict[int, str]:
    """The paths of a UDIM texture's tiles, by their numbers.

    Exporters often write the first tile's name in the pattern's place, so such a name has tiles too.
    """
    for spelling in _spellings(reference):
        written, name = posixpath.split(spelling)
        if not (mark := _TILE.search(name) or _FIRST_TILE.search(name)):
            continue
        before, after = (re.escape(fold(end)) for end in (name[: mark.start()], name[mark.end() :]))
        pattern = re.compile(before + (r"u(\d+)_v(\d+)" if mark.lastgroup else r"(1\d{3})") + after)
        start = 0 if "<u>" in mark[0] else 1
        for folder in _places(store, owner, written):
            found = {
                1001 + int(tile[1]) - start + 10 * (int(tile[2]) - start)
                if mark.lastgroup
                else int(tile[1]): path
                for file in _listing(store, folder).files
                if (tile := pattern.fullmatch(fold(file)))
                and store.contains(path := posixpath.join(folder, file))
            }
            if found:
                return dict(sorted(found.items()))
    return {}


def first_tile(reference: str) -> str:
    return _TILE.sub(lambda mark: "u1_v1" if mark["uv"] else "1001", reference)


def _spellings(reference: str) -> list[str]:
    if _URL.match(reference) or "\0" in reference:
        return []
    texts = (reference, unquote(reference), *other_spellings(reference))
    return list(dict.fromkeys(text.strip().replace("\\", "/") for text in texts))


def _listing(store: Folders, folder: str) -> Listing:
    """A folder that can't be read, somewhere near a model, is no fault of that model."""
    try:
        return store.listing(folder)
    except BadObject:
        return Listing()


def _places(store: Folders, owner: str, written: str) -> Iterator[str]:
    """Folders to look in, likeliest first. Other models' folders are not among them."""
    home = posixpath.dirname(owner)
    homes = [home]
    # ROS and Gazebo start a path at a package, which is a folder above the file or beside one of those.
    if (package := _IN_PACKAGE.match(f"{written}/")) or extension(owner) == ".urdf":
        written = (package[1] or "") + written[package.end() :] if package else written
        while homes[-1]:
            homes.append(posixpath.dirname(homes[-1]))
    steps = [step for step in written.split("/") if step not in ("", ".")]
    # The path as written, then ever shorter ends of it, since it may start on the author's disk.
    for start in range(len(steps) + 1):
        for base in homes:
            if (folder := _follow(store, base, steps[start:])) is not None:
                yield folder
    own = fold(posixpath.splitext(posixpath.basename(owner))[0])
    for level in range(_LEVELS_UP + 1):
        if level == 1:
            yield home
        for folded, name in _listing(store, home).folder_named.items():
            if (level == 0 and folded == own) or (
                _TEXTURE_FOLDER.search(folded) and _has_no_models(store, home, name)
            ):
                yield (textures := posixpath.join(home, name))
                yield from (posixpath.join(textures, inner) for inner in _listing(store, textures).folders)
        if not home:
            return
        home = posixpath.dirname(home)


def _has_no_models(store: Folders, parent: str, folder: str) -> bool:
    return not any(
        extension(name) in LOADERS for name in _listing(store, posixpath.join(parent, folder)).files
    )


def _follow(store: Folders, folder: str, steps: list[str]) -> str | None:
    for step in steps:
        if step == "..":
            if not folder:
                return None
            folder = posixpath.dirname(folder)
            continue
        listing = _listing(store, folder)
        if (name := listing.folder_named.get(fold(step))) is None:
            return None
        folder = posixpath.join(folder, step if step in listing.folders else name)
    return folder


def _file_in(store: Folders, folder: str, name: str, by_stem: bool) -> str | None:
    namesakes = _listing(store, folder).by_stem.get(fold(posixpath.splitext(name)[0]), [])
    wanted = IMAGES if by_stem else (extension(name),)
    matches = [other for kind in wanted for other in namesakes if extension(other) == kind]
    return posixpath.join(folder, name if name in matches else matches[0]) if matches else None
