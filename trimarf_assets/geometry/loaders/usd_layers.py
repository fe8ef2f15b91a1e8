"""Copies of a USD file's layers that can name nothing outside the source.

Run as a program, this prints the paths that the binary layer on its standard input names.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pxr import Sdf, UsdUtils

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import check_size
from trimarf_assets.geometry.formats import LOADERS, extension
from trimarf_assets.geometry.side_files import find
from trimarf_assets.geometry.spelling import narrowed
from trimarf_assets.geometry.storage import Store


class Layers:
    """Holds the copies open: USD composes them from memory, with their paths as we rewrote them."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder
        self._copies: dict[str, Sdf.Layer] = {}
        self._size = 0
        self.missing: list[str] = []
        """Layers that were named and not found."""
        self.assets: dict[str, tuple[str, str]] = {}
        """For each token that replaces another asset's path: the layer that named it, and the path."""

    def copy(self, path: str) -> Sdf.Layer:
        if extension(path) == ".usdz":
            path = self._store.first_member(path)
        if path not in self._copies:
            data = self._store.read(path)
            check_size(size := self._size + len(data), self._store.limits)
            self._size = size
            layer = self._copies[path] = _opened(data, self._folder / f"{len(self._copies)}.usd")
            _rewrite(layer, lambda reference: self._redirect(path, reference))
        return self._copies[path]

    def stated(self, key: str) -> Any:
        """The top layer's value, or else that of the first one it brings in, whose geometry it shows."""
        roots = (layer.pseudoRoot for layer in self._copies.values())
        return next((root.GetInfo(key) for root in roots if root.HasInfo(key)), None)

    def _redirect(self, owner: str, reference: str) -> str:
        if not reference:
            return ""
        if LOADERS.get(extension(reference)) != "usd":
            token = f"asset{len(self.assets)}"
            self.assets[token] = (owner, reference)
            return token
        if path := find(self._store, owner, reference):
            return self.copy(path).identifier
        self.missing.append(reference)
        return ""


def _opened(data: bytes, path: Path) -> Sdf.Layer:
    path.write_bytes(narrowed(data))
    if not (layer := Sdf.Layer.OpenAsAnonymous(str(path))):
        raise BadObject("corrupt", "The file, or a layer that it names, is not valid USD.")
    return layer


def _rewrite(layer: Sdf.Layer, change: Callable[[str], str]) -> None:
    # Value clips name their files by a template, which is no asset path and so would escape.
    prims: list[Sdf.Path] = []
    layer.Traverse("/", prims.append)
    for path in prims:
        if (
            (path.IsPrimPath() or path.IsPrimVariantSelectionPath())
            and (prim := layer.GetPrimAtPath(path))
            and prim.HasInfo("clips")
        ):
            prim.ClearInfo("clips")
    UsdUtils.ModifyAssetPaths(layer, change)


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        named: list[str] = []
        _rewrite(_opened(sys.stdin.buffer.read(), Path(scratch, "layer.usd")), lambda p: named.append(p) or p)  # type: ignore[func-returns-value]
        sys.stdout.buffer.write("\n".join(filter(None, named)).encode())
