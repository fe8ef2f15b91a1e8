"""From a file to its normalised scene, or to the reason why it has none."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loaders.any_format import faults_named, load_model
from trimarf_assets.geometry.normalise import normalise
from trimarf_assets.geometry.scene import Scene
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.storage import Store
from trimarf_assets.settings.geometry import Limits


@contextmanager
def open_scene(file: ModelFile, stance: Stance, texture_side: int, limits: Limits) -> Iterator[Scene]:
    """The scene, whose maps can be read until the block ends.

    Whatever is raised here or in the block leaves as a BadObject, unless it is a fault of the world.
    """
    with closing(Store(file.root, limits)) as store, np.errstate(all="ignore"), faults_named(file.path):
        yield normalise(load_model(store, file.path), stance, texture_side, limits)
