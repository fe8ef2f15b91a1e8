"""The models in a source, and what each consists of. Nothing heavy is imported here."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import check_size
from trimarf_assets.geometry.formats import LOADERS, UNSUPPORTED, extension
from trimarf_assets.geometry.game_assets import caches, helpers
from trimarf_assets.geometry.references import references
from trimarf_assets.geometry.storage import Store
from trimarf_assets.settings.geometry import Limits

_DEFAULT_LIMITS = Limits()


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


def list_models(root: Path, under: str = "") -> Iterator[str]:
    """Paths of the 3D files under a sub-folder or in one file, in sorted order."""
    under = posixpath.normpath(under) if under not in ("", ".") else ""
    with closing(Store(root, _DEFAULT_LIMITS)) as store:
        if _is_model(under) and not (root / under).is_dir():
            yield under
        else:
            yield from _walk(store, under)


def inspect(file: ModelFile, limits: Limits = _DEFAULT_LIMITS) -> Contents:
    """Hash a model and its side files. Raises BadObject if it is unreadable, missing or past a limit."""
    with closing(Store(file.root, limits)) as store:
        paths, size, complete = [file.path], 0, True
        digests = []
        for path in paths:  # Grows as side files name others.
            check_size(size := size + store.size(path), limits)
            digests.append(_sha256(store, path))
            for reference in references(store, path):
                complete &= reference.path is not None or not reference.needed
                if reference.path is None:
                    digests.append("missing")
                elif reference.path not in paths:
                    paths.append(reference.path)
        content = hashlib.sha256(" ".join([extension(file.path), *digests]).encode()).hexdigest()
        return Contents(digests[0], content, size, tuple(dict.fromkeys(map(store.on_disk, paths))), complete)


def _sha256(store: Store, path: str) -> str:
    digest = hashlib.sha256()
    with store.open(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _is_model(name: str) -> bool:
    return extension(name) in LOADERS or extension(name) in UNSUPPORTED


def _walk(store: Store, folder: str) -> Iterator[str]:
    try:
        listing = store.listing(folder)
    except BadObject:
        yield folder  # A broken archive stands for what it held, and fails with the reason.
        return
    files = [name for name in listing.files if not name.startswith("._")]
    stems = defaultdict(list)
    for name in filter(_is_model, files):
        stems[posixpath.splitext(name)[0]].append(name)
    models = [name for stem in stems.keys() - helpers(stems) for name in stems[stem]]
    inner = set(listing.folders) - caches(listing.folders, files)
    inner |= {name for name in files if extension(name) == ".zip"}
    for entry in sorted([*models, *(f"{name}/" for name in inner)]):
        path = posixpath.join(folder, entry.rstrip("/"))
        if not entry.endswith("/"):
            yield path
        # A linked folder is either outside the source or listed under its own name.
        elif extension(path) == ".zip" or not (store.root / path).is_symlink():
            yield from _walk(store, path)
            store.close()
