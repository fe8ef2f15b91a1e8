"""What a question is answered from: an object's views, its cloud and its name, each made once."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from trimarf_assets.agents.naming import typical_first
from trimarf_assets.agents.subject import Row
from trimarf_assets.digest import digest
from trimarf_assets.engine.lakes import LAYOUT
from trimarf_assets.engine.one_file import catalog_of, rows_of_files, rows_of_objects
from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.files import ModelFile, inspect
from trimarf_assets.lake import query
from trimarf_assets.lake.place import Place
from trimarf_assets.lake.replies import Replies
from trimarf_assets.lake.store import Lake, among
from trimarf_assets.machine import cache_folder
from trimarf_assets.models.encoders import Points
from trimarf_assets.perception.clouds import points_of
from trimarf_assets.perception.regions import is_scene
from trimarf_assets.settings import Settings
from trimarf_assets.settings.method import Dialogue, Turn

_SCENE_POINTS = 100_000
"""A chair has a hundredth of a room's surface, or less."""
_MESHES = ("renders", "point_clouds")
_NO_DESCRIPTION = Dialogue(turns=(Turn(prompt="What is this?", max_tokens=4),), views=1, samples=1)
_NAME = """
    SELECT name, status = 'accepted'
        OR NOT list_has_any(reasons, ['uncertain_name', 'uncertain_caption', 'below_threshold', 'unchecked'])
    FROM stg_captions
"""

Tables = Mapping[str, pl.DataFrame]


@dataclass(frozen=True)
class Evidence:
    renders: list[Row]
    """Those that are not blank, the most typical first."""
    points: Points
    name: str | None = None
    is_name_sure: bool = False

    @staticmethod
    def of(tables: Tables, name: str | None = None, is_name_sure: bool = False) -> "Evidence":
        renders = {row["view"]: row for row in tables["renders"].sort("view").to_dicts() if not row["blank"]}
        embedded = tables["view_embeddings"].sort("view").to_dicts() if "view_embeddings" in tables else []
        looks = {row["view"]: np.array(row["embedding"]) for row in embedded if row["view"] in renders}
        order = typical_first(looks) if looks else renders
        points = points_of(tables["point_clouds"].row(0, named=True))
        return Evidence([renders[view] for view in order], points, name, is_name_sure)


class Topic(ABC):
    """An object or a scene. `folder` keeps whatever has been worked out about its content."""

    object_id = ""
    """On whose behalf an endpoint is asked, so that a takedown finds the replies."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings

    @abstractmethod
    def as_object(self) -> Evidence:
        """As the settings see it, with its name."""

    def as_scene(self) -> Evidence | None:
        """With views from within and a dense cloud. None for a single object."""
        if self._settings.views.set != "scene" and not is_scene(self._points()):
            return None
        views = self._settings.views.model_copy(update={"set": "scene"})
        cloud = self._settings.cloud.model_copy(update={"points": _SCENE_POINTS})
        settings = self._settings.model_copy(update={"views": views, "cloud": cloud})
        recipe = LAYOUT.lineage(settings, *_MESHES)
        return Evidence.of(self.kept(recipe, _MESHES, lambda: self._meshes(settings)))

    def kept(self, recipe: object, names: tuple[str, ...], make: Callable[[], Tables]) -> Tables:
        """The tables of those names, from `make` unless they were made by the same recipe before."""
        paths = {name: self._folder / f"{name}-{digest(recipe)}.parquet" for name in names}
        if not all(path.exists() for path in paths.values()):
            tables = make()
            for name, path in paths.items():
                tables[name].write_parquet(buffer := io.BytesIO())
                Place.at(path).write(buffer.getvalue())
        return {name: pl.read_parquet(path.read_bytes()) for name, path in paths.items()}

    @abstractmethod
    def _points(self) -> Points: ...

    @abstractmethod
    def _meshes(self, settings: Settings) -> Tables: ...


class File(Topic):
    """Its name and titles reach no model."""

    def __init__(self, path: Path, settings: Settings, replies: Replies) -> None:
        if path.is_dir():
            raise TrimarfError(f"{path} is a folder. Name a model file.")
        self._path, self._replies = path, replies
        content = inspect(ModelFile(path.parent.resolve(), path.name), settings.limits).content_hash
        super().__init__(cache_folder() / "asked" / content[:32], settings)

    def as_object(self) -> Evidence:
        naming = self._settings.naming.model_copy(update={"hints": False})
        settings = self._settings.model_copy(update={"naming": naming, "dialogue": _NO_DESCRIPTION})
        names = (*_MESHES, "view_embeddings", "candidate_captions")
        tables = self.kept(LAYOUT.lineage(settings, *names), names, lambda: self._rows(settings, names))
        name, certainty = tables["candidate_captions"].select("name", "name_certainty").row(0)
        return Evidence.of(tables, name, certainty is None or certainty >= settings.review.min_name_certainty)

    def _points(self) -> Points:
        names, recipe = ("point_clouds",), LAYOUT.lineage(self._settings, "point_clouds")
        [rows] = self.kept(recipe, names, lambda: self._rows(self._settings, names)).values()
        return points_of(rows.row(0, named=True))

    def _meshes(self, settings: Settings) -> Tables:
        return self._rows(settings, _MESHES)

    def _rows(self, settings: Settings, names: tuple[str, ...]) -> Tables:
        [rows] = rows_of_files([self._path], settings, names, self._replies)
        if isinstance(rows, BadObject):
            raise rows
        return rows


class LakeObject(Topic):
    def __init__(self, lake: Lake, name: str, settings: Settings, replies: Replies) -> None:
        """`name` is an `object_id` or a `source_id`."""
        if not (found := query.objects_named(query.connect(lake), name)):
            raise TrimarfError(f"There is no file, and no object in the lake, named {name!r}.")
        row = found[0]
        self._row, self._replies, self.object_id = catalog_of([row]), replies, row["object_id"]
        self._db = query.connect(lake, [row["batch"]])
        super().__init__(lake.path / "derived" / "asked" / digest([row["content_hash"], row["up"]]), settings)

    def as_object(self) -> Evidence:
        own = among("object_id", [self.object_id])
        names = (*_MESHES, "view_embeddings")
        tables = {name: self._db.sql(f"FROM {name} WHERE {own}").pl() for name in names}
        if tables["renders"].is_empty() or tables["point_clouds"].is_empty():
            reasons = self._db.execute(f"SELECT reason FROM failures WHERE {own}").fetchall()
            why = reasons[0][0] if reasons else "`trimarf run` makes them."
            raise TrimarfError(f"The object has no views or no cloud. {why}")
        sql = f"{_NAME} WHERE {own} AND status <> 'filtered'"
        return Evidence.of(tables, *next(iter(self._db.execute(sql).fetchall()), ()))

    def _points(self) -> Points:
        return self.as_object().points

    def _meshes(self, settings: Settings) -> Tables:
        [rows] = rows_of_objects(self._row, settings, _MESHES, self._replies)
        if isinstance(rows, BadObject):
            raise rows
        return rows
