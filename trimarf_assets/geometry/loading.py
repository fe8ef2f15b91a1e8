"""From a file to its normalised scene, or to the reason why it has none."""

import errno
import importlib
import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.formats import LOADERS, check_start, check_supported, extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.normalise import normalise
from trimarf_assets.geometry.scene import Scene
from trimarf_assets.geometry.storage import Store
from trimarf_assets.settings.geometry import Axis, Limits


@contextmanager
def open_scene(file: ModelFile, up: Axis | None, texture_side: int, limits: Limits) -> Iterator[Scene]:
    """The scene, whose maps can be read until the block ends. `up` serves if the file declares no axis.

    Whatever the file makes a library raise, here or in the block, leaves as a BadObject.
    """
    kind = extension(file.path)
    with closing(Store(file.root, limits)) as store, np.errstate(all="ignore"):
        check_start("The file", store.read(file.path, 256))
        if kind == ".zip":
            store.listing(file.path)  # Archives are listed only when broken, and this says how.
        check_supported(file.path)
        try:
            loader = importlib.import_module(f"trimarf_assets.geometry.loaders.{LOADERS[kind]}")
            yield normalise(loader.load(Bundle(store, file.path)), up, texture_side, limits)
        except (BadObject, TrimarfError, MemoryError):
            raise
        except Exception as error:
            detail = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            if isinstance(error, ImportError) or getattr(error, "errno", None) in _FAULTS_OF_THE_WORLD:
                raise TrimarfError(f"Can't load {posixpath.basename(file.path)} here: {detail}") from error
            raise BadObject("corrupt", f"The file is not valid {kind[1:].upper()} ({detail}).") from error


_FAULTS_OF_THE_WORLD = (errno.ENOSPC, errno.EMFILE, errno.EROFS, errno.EACCES, errno.ENOENT)
