"""The models in a source, and what each consists of. Nothing heavy is imported here."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.assemblies import Read, parts_of_others
from trimarf_assets.geometry.faults import check_size
from trimarf_assets.geometry.formats import extension, is_3d
from trimarf_assets.geometry.game_assets import caches, helpers, hulls
from trimarf_assets.geometry.references import references
from trimarf_assets.geometry.side_files import Folders
from trimarf_assets.geometry.storage import Listing, Store, listings
from trimarf_assets.settings.geometry import Limits

_DEFAULT_LIMITS = Limits()

Kept = Callable[[str], bool]
"""Whether a path is in the catalog already. It then stays an object, even as a part of another."""


@dataclass(frozen=True)
class ModelFile:
    root: Path
    """The source's folder. Side files come only from inside it."""
    path: str
    """POSIX, relative to the root. It may pass through an archive: `pack.zip/props/crate.fbx`."""


@dataclass(frozen=True)
class Contents:
    sha256: str
    """Of the main file alone, as data sets publish it."""
    content_hash: str
    """Of the format, the main file and its side files, whatever they are called."""
    size: int
    """Bytes of the main file and its side files."""
    files: tuple[str, ...]
    """The files on disk that hold them, the main one first."""
    complete: bool
    """Whether every side file that the model names was found."""


def list_models(root: Path, under: str = "", kept: Kept = lambda path: False) -> Iterator[str]:
    """Paths of the objects under a sub-folder or in one file, in sorted order."""
    under = posixpath.normpath(under) if under not in ("", ".") else ""
    with closing(Store(root, _DEFAULT_LIMITS)) as store:
        if is_3d(under) and not (root / under).is_dir():
            yield under
        else:
            yield from _objects(store, under, kept)


def objects_among(keys: Collection[str], read: Read, kept: Kept = lambda path: False) -> list[str]:
    """Of all the files in a place that is not a disk, the objects and the ZIP archives."""
    models = [
        key
        for key in keys
        if (is_3d(key) or extension(key) == ".zip") and not posixpath.basename(key).startswith("._")
    ]
    return _wholes(_Keys(listings(keys)), models, read, kept)


def inspect(file: ModelFile, limits: Limits = _DEFAULT_LIMITS) -> Contents:
    """Hash a model and its side files. Raises BadObject if it is unreadable, missing or past a limit."""
    with closing(Store(file.root, limits)) as store:
        return inspect_in(store, file.path)


def inspect_in(store: Store, main: str) -> Contents:
    """`inspect` through a store that serves many models, and so reads an archive's index only once."""
    store.turn_to(main)
    if store.is_folder(main):
        store.listing(main)  # A folder is listed only if it can't be read, and this says why.
    paths, size, complete = [main], 0, True
    digests = []
    for path in paths:  # Grows as side files name others.
        check_size(size := size + store.size(path), store.limits)
        digests.append(_sha256(store, path))
        for reference in references(store, path):
            complete &= reference.path is not None or not reference.needed
            if reference.path is None:
                digests.append("missing")
            elif reference.path not in paths:
                paths.append(reference.path)
    content = hashlib.sha256(" ".join([extension(main), *digests]).encode()).hexdigest()
    return Contents(digests[0], content, size, tuple(dict.fromkeys(map(store.on_disk, paths))), complete)


def _sha256(store: Store, path: str) -> str:
    digest = hashlib.sha256()
    with store.open(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class _Keys:
    listings: dict[str, Listing]

    def listing(self, folder: str) -> Listing:
        return self.listings.get(folder, Listing())

    def contains(self, path: str) -> bool:
        return True


def _wholes(folders: Folders, paths: list[str], read: Read, kept: Kept) -> list[str]:
    parts = parts_of_others(folders, paths, read) | hulls(paths)
    return [path for path in paths if path not in parts or kept(path)]


def _objects(store: Store, folder: str, kept: Kept) -> Iterator[str]:
    """An archive is opened only when its turn comes: its files are parts of none outside it."""
    for path in _wholes(store, list(_walk(store, folder)), store.read_at, kept):
        if extension(path) == ".zip" and path != folder:
            yield from _objects(store, path, kept)
            store.close(path)
        else:
            yield path


def _walk(store: Store, folder: str) -> Iterator[str]:
    """3D files and archives."""
    try:
        listing = store.listing(folder)
    except BadObject:
        # A broken archive or a locked folder stands for what it held, and fails with the reason.
        yield folder
        return
    files = [name for name in listing.files if not name.startswith("._")]
    stems = defaultdict(list)
    for name in filter(is_3d, files):
        stems[posixpath.splitext(name)[0]].append(name)
    models = [name for stem in stems.keys() - helpers(stems) for name in stems[stem]]
    inner = set(listing.folders) - caches(listing.folders, files)
    inner |= {name for name in files if extension(name) == ".zip"}
    for entry in sorted([*models, *(f"{name}/" for name in inner)]):
        path = posixpath.join(folder, entry.rstrip("/"))
        if not entry.endswith("/") or extension(path) == ".zip":
            yield path
        # A linked folder is either outside the source or listed under its own name.
        elif not (store.root / path).is_symlink():
            yield from _walk(store, path)
