"""An object tried out in each way that it may stand and face: a small view and some measures for each."""

import io
from typing import Any

import numpy as np
from PIL import Image

from trimarf_assets.geometry.cameras import trial_cameras
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.measures import Shape, measures
from trimarf_assets.geometry.renderer import Studio
from trimarf_assets.geometry.scene import Scene, bounds
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.upright import SIDES, rotation
from trimarf_assets.settings.geometry import Axis, Limits, Mesh

TEXTURE_SIDE = 256

_SIZE = 160
_BLUE = (130, 160, 200)
"""White, grey and black objects all stand out from it."""


def rows(file: ModelFile, stance: Stance, seed: int, mesh: Mesh, limits: Limits) -> list[dict[str, Any]]:
    """The object's rows of `trial_views`."""
    with open_scene(file, stance, TEXTURE_SIDE, limits) as scene:
        ups: list[Axis] = [scene.up]
        if scene.up_guessed:  # Modelling programs use Y or Z.
            ups = list(dict.fromkeys([scene.up, "y", "z"]))
            ups = [up for up in ups if mesh.front in ("auto", "file", *SIDES[up])]
        if len(ups) > 1 or mesh.front == "auto":
            found = tried(scene, ups)
        else:  # Nothing is left to guess.
            found = [{"up": ups[0], "front": SIDES[ups[0]][0]}]
    return [row | {"up_guessed": scene.up_guessed, "usual_up": row["up"] == scene.up} for row in found]


def tried(scene: Scene, ups: list[Axis]) -> list[dict[str, Any]]:
    """For each of the file's axes in `ups`, its four `SIDES` as the front."""
    stances = [(up, front) for up in ups for front in SIDES[up]]
    to_file = np.sign(scene.transform[:3, :3]).T
    turns = [rotation(*stance) @ to_file for stance in stances]
    with Studio(scene.parts, _SIZE, TEXTURE_SIDE) as studio:
        images = [_on_blue(studio.draw(camera, 0)) for camera in trial_cameras(scene, turns)]
    shape, box = Shape.of(scene.parts), bounds(scene.parts) - scene.transform[:3, 3]
    found = []
    for (up, front), turn, image in zip(stances, turns, images, strict=True):
        floor, ceiling = np.sort(box @ turn[1])
        found.append(
            {
                "up": up,
                "front": front,
                "image": image,
                "measures": measures(shape.turned(turn)),
                "on_zero": bool(abs(floor) < 0.01 * (ceiling - floor)),
            }
        )
    return found


def _on_blue(picture: np.ndarray) -> bytes:
    """A JPEG from (size, size, 4) uint8 that was drawn on black."""
    pixels = np.minimum(picture[..., :3] + (1 - picture[..., 3:] / 255) * _BLUE, 255)
    encoded = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(encoded, "JPEG", quality=90)
    return encoded.getvalue()
