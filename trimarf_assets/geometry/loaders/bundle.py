"""A model's bytes and side files, as a loader may read them."""

import posixpath
from functools import cached_property

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.formats import check_start
from trimarf_assets.geometry.side_files import find, find_tiles, is_tiled
from trimarf_assets.geometry.spelling import narrowed
from trimarf_assets.geometry.storage import Store
from trimarf_assets.geometry.textures import Picture


class Bundle:
    def __init__(self, store: Store, path: str) -> None:
        self.store = store
        self.path = path
        self.limits = store.limits
        self._pictures: dict[str, Picture] = {}

    @cached_property
    def data(self) -> bytes:
        """If it is text, then not in UTF-16 and with no byte order mark."""
        return narrowed(self.store.read(self.path))

    def path_of(self, reference: str) -> str:
        """Where a side file is without which there is no model."""
        if (path := find(self.store, self.path, reference)) is None:
            raise BadObject("missing_file", f"The model needs {reference}, which is not inside the source.")
        return path

    def needed(self, reference: str) -> bytes:
        data = self.store.read(path := self.path_of(reference))
        check_start(posixpath.basename(path), data[:256])
        return data

    def picture(self, *references: str, owner: str | None = None) -> Picture:
        """The first of these images that is found, as named by the file `owner` (by default the model)."""
        written = next(filter(None, references), "unnamed")
        name = posixpath.basename(written.replace("\\", "/"))
        for reference in filter(None, references):
            tiles = find_tiles(self.store, owner or self.path, reference)
            if tiles and is_tiled(reference):
                # Every tile is named, so one that faces lie on and that is not there counts as missing.
                return self._tiled(name, dict.fromkeys(range(1001, 1101)) | tiles)
            if path := find(self.store, owner or self.path, reference):
                return self._tiled(name, {**tiles}) if len(tiles) > 1 else self._picture(name, path)
        return self._picture(name, None)

    def _picture(self, name: str, path: str | None) -> Picture:
        picture = Picture(name, lambda: self.store.read(path) if path else None, self.limits)
        return self._pictures.setdefault(path or name, picture)

    def _tiled(self, name: str, paths: dict[int, str | None]) -> Picture:
        first = next(filter(None, paths.values()))
        picture = Picture(name, lambda: self.store.read(first), self.limits)
        picture.tiles = {
            number: self._picture(posixpath.basename(path or f"{name} ({number})"), path)
            for number, path in paths.items()
        }
        return self._pictures.setdefault(f"{first}/{name}", picture)
