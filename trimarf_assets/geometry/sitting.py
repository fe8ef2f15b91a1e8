"""What an edit starts from: the scene itself, free of its file, and views of it with their depths."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from trimarf_assets.geometry.cameras import cameras
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.renderer import Studio
from trimarf_assets.geometry.scene import CLAY, Part
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.textures import TEXTURE_SIDE
from trimarf_assets.settings.geometry import Limits, Sitting


def rows(
    file: ModelFile, stance: Stance, seed: int, sitting: Sitting, limits: Limits
) -> list[dict[str, Any]]:
    """One row. Its pictures are RGBA over white, and its depths as `Studio.survey` gives them."""
    with open_scene(file, stance, TEXTURE_SIDE, limits) as scene:
        shots = cameras(scene, "oblique4")
        with Studio(scene.parts, sitting.size, TEXTURE_SIDE) as studio:
            pictures = [studio.draw(camera, 255) for camera in shots]
            depths = [studio.survey(camera)[0].astype(np.float32) for camera in shots]
        scene = replace(scene, parts=_portable(scene.parts))
    return [{"scene": scene, "cameras": shots, "pictures": pictures, "depths": depths}]


def _portable(parts: list[Part]) -> list[Part]:
    portable = cache(lambda picture: picture.portable(TEXTURE_SIDE))

    def freed(part: Part) -> Part:
        material = part.material or CLAY
        maps: dict[str, Any] = {
            name: (picture := portable(texture.picture)) and replace(texture, picture=picture)
            for name, texture in material.maps.items()
        }
        return replace(part, material=replace(material, **maps))

    return [freed(part) for part in parts]
