"""Choosing a file's loader, and telling what the file did wrong from what the loader did."""

import importlib
import posixpath
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.formats import LOADERS, check_start, check_supported, extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.tiles import by_tile
from trimarf_assets.geometry.scene import Model
from trimarf_assets.geometry.storage import Store

_MISTAKES = (TypeError, AttributeError, NameError, AssertionError)
"""No file makes correct code raise these."""


def load_model(store: Store, path: str) -> Model:
    check_start("The file", store.read(path, 256))
    if (kind := extension(path)) == ".zip":
        store.listing(path)  # Archives are listed only when broken, and this says how.
    check_supported(path)
    with faults_named(path, parsing=True):
        loader = importlib.import_module(f"trimarf_assets.geometry.loaders.{LOADERS[kind]}")
        model = loader.load(Bundle(store, path))
    return by_tile(model)


@contextmanager
def faults_named(path: str, parsing: bool = False) -> Iterator[None]:
    """An exception leaves as a fault of the world, of the file (only while `parsing`), or of our code."""
    try:
        yield
    except (BadObject, TrimarfError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        # The source is read through the store, so this one comes from a library or a temporary folder.
        if isinstance(error, ImportError) or (isinstance(error, OSError) and error.errno):
            raise TrimarfError(f"Can't load {posixpath.basename(path)} here: {detail}") from error
        frames = [
            (frame.f_globals.get("__name__", ""), line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        if parsing and not _is_mistake(error, frames[-1][0]):
            raise BadObject(
                "corrupt", f"The file is not valid {extension(path)[1:].upper()} ({detail})."
            ) from error
        module, line = next(frame for frame in reversed(frames) if frame[0].startswith("trimarf_assets."))
        reason = f"A bug in Tri-MARF stopped at this file, which may be sound ({detail}, in {module}:{line})."
        raise BadObject("internal_error", reason) from error


def _is_mistake(error: Exception, module: str) -> bool:
    """Whether an exception, raised in that module, is our doing."""
    # Our glTF loader follows the numbers and keys in a file as a library would. The others check first.
    checks_first = module.startswith("trimarf_assets.") and ".loaders.gltf" not in module
    return isinstance(error, _MISTAKES) or (checks_first and isinstance(error, LookupError | ArithmeticError))
