"""A model's bytes and side files, as a loader may read them."""

import posixpath
from functools import cached_property

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.formats import check_start
from trimarf_assets.geometry.side_files import find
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
        return self.store.read(self.path)

    def needed(self, reference: str) -> bytes:
        """A side file without which there is no model."""
        if (path := find(self.store, self.path, reference)) is None:
            raise BadObject("missing_file", f"The model needs {reference}, which is not inside the source.")
        data = self.store.read(path)
        check_start(posixpath.basename(path), data[:256])
        return data

    def picture(self, *references: str, owner: str | None = None) -> Picture:
        """The first of these images that is found, as named by the file `owner` (by default the model)."""
        paths = (find(self.store, owner or self.path, reference) for reference in references if reference)
        path = next(filter(None, paths), None)
        name = posixpath.basename(next(filter(None, references), "unnamed").replace("\\", "/"))
        picture = Picture(name, lambda: self.store.read(path) if path else None, self.limits)
        return self._pictures.setdefault(path or name, picture)
