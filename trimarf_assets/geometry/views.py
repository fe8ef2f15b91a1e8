"""An object's views, on a background that it stands out from."""

import io
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry.cameras import Camera, cameras
from trimarf_assets.geometry.color import to_linear, to_srgb
from trimarf_assets.geometry.files import ModelFile
from trimarf_assets.geometry.loading import open_scene
from trimarf_assets.geometry.renderer import Studio, driver
from trimarf_assets.geometry.scene import CLAY, Material, Part, Scene
from trimarf_assets.geometry.stance import Stance
from trimarf_assets.geometry.surface import Surface
from trimarf_assets.geometry.textures import Picture, Texture
from trimarf_assets.settings.geometry import Limits, Views

WHITE, DARK = 255, 70

_FAINT = 24
"""Grey levels within which a pixel is hard to tell from the background."""
_LEAST_SHOWN = 0.001
_MUCH = 0.2
"""The share of an object that decides its background."""
_WHITE_PAINT, _WHITE_IN_SHADE = 201, 140
"""The least grey level that is meant as white, and how dark shading makes it. Modellers seldom use 255."""
_MOST_GAIN = 1.4
_CLEAR = 0.1
"""The share of the surface that must be see-through for the object to count as transparent."""


def describe() -> str:
    """The driver, once it has drawn a textured triangle. After that, what fails is an object's fault."""
    name = driver()
    black = Picture("test", lambda: _encode(np.zeros((2, 2, 4), np.uint8)), Limits())
    corners = np.array([[-1, -1, -2], [1, -1, -2], [0, 1, -2]])
    triangle = Part(
        corners, np.array([[0, 1, 2]]), Material(color_map=Texture(black)), uvs={0: corners[:, :2]}
    )
    try:
        middle = Studio([triangle], 64, 64).draw(Camera("test", np.eye(4), 1.0, 1.0, 3.0), WHITE)[32, 32]
    except Exception as error:
        raise TrimarfError(f"The OpenGL driver {name} can't draw a test view: {error}") from error
    if middle[0] > WHITE / 2:
        raise TrimarfError(f"The OpenGL driver {name} draws nothing. Update it, or set EGL_DEVICE_ID.")
    return name


def rows(file: ModelFile, stance: Stance, seed: int, views: Views, limits: Limits) -> list[dict[str, Any]]:
    """The object's rows of `renders`."""
    texture_side = max(2 * views.size, 1024)
    with open_scene(file, stance, texture_side, limits) as scene:
        shots = cameras(scene, views.set)
        with Studio(scene.parts, views.size, texture_side) as studio:
            pictures, background = _draw(studio, shots)
    random, facts = np.random.default_rng(seed), _facts(scene)
    found = [
        {
            "view": camera.name,
            "image": _encode(_occluded(picture, views.occlusion, random) if views.occlusion else picture),
            "coverage": np.count_nonzero(picture[..., 3]) / views.size**2,
            "blank": _is_blank(picture, background),
            "camera_pose": camera.pose.ravel().tolist(),
            "camera_yfov": camera.yfov,
            "background": background,
            **facts,
        }
        for camera, picture in zip(shots, pictures, strict=True)
    ]
    if all(row["blank"] for row in found):
        raise BadObject(
            "blank", "Every view is blank: the model is transparent, or too thin or scattered to see."
        )
    return found


def _facts(scene: Scene) -> dict[str, Any]:
    looks = [part.material or CLAY for part in scene.parts]
    clear = [part for part, look in zip(scene.parts, looks, strict=True) if look.see_through]
    return {
        "transform": scene.transform.ravel().tolist(),
        "faces": sum(len(part.indices) for part in scene.parts if part.corners == 3),
        "extents": scene.extents.tolist(),
        "size_m": scene.metres_per_unit and float(scene.extents.max() * scene.metres_per_unit),
        "materials": scene.materials,
        "animated": scene.animated,
        "rigged": scene.rigged,
        "pbr": any(look.metal_rough_map or look.specular_map for look in looks),
        "transparent": bool(clear) and Surface(clear).size >= _CLEAR * Surface(scene.parts).size,
        "has_color": scene.has_color,
        "textured": any(p.colors is not None or bool(p.material and p.material.maps) for p in scene.parts),
        "missing_textures": scene.missing_textures,
        "up_axis": scene.up,
        "up_guessed": scene.up_guessed,
        "left_out": scene.left_out,
    }


def _draw(studio: Studio, shots: list[Camera]) -> tuple[list[np.ndarray], int]:
    """The pictures on white, unless the first shows that the object is better seen on dark grey.

    Beside a white background, shaded white paint looks grey. So it counts as lost there.
    """

    @cache
    def first(background: int, gain: float = 0.0) -> np.ndarray:
        return studio.draw(shots[0], background, gain)

    # Drawing is slow, so the materials and the first picture are asked before the paint is.
    suspect = _has_much_plain_white(studio.parts) or (
        any(map(_may_be_white, studio.parts)) and _pale(first(WHITE)[::4, ::4], _WHITE_IN_SHADE)[0] > _MUCH
    )
    white, gain = _white_paint(studio.paint(shots[0])) if suspect else (0.0, 0.0)
    if (white and _lost(first(DARK, gain), DARK) < white) or (
        (lost := _lost(first(WHITE), WHITE)) > _MUCH and _lost(first(DARK, gain), DARK) < lost
    ):
        return [first(DARK, gain), *(studio.draw(camera, DARK, gain) for camera in shots[1:])], DARK
    return [first(WHITE), *(studio.draw(camera, WHITE) for camera in shots[1:])], WHITE


def _may_be_white(part: Part) -> bool:
    material = part.material or CLAY
    brightest = np.add(material.color, material.emission).min()
    return bool(material.specular_map or 255 * to_srgb(brightest) >= _WHITE_PAINT - 1)


def _has_much_plain_white(parts: list[Part]) -> bool:
    white = [p for p in parts if _may_be_white(p) and not p.uvs and p.colors is None]
    return bool(white) and Surface(white).size > _MUCH * Surface(parts).size


def _white_paint(paint: np.ndarray) -> tuple[float, float]:
    """The share of the object that is painted white, and the gain for that paint. 0 and 0 if it is little."""
    share, levels = _pale(paint, _WHITE_PAINT)
    if share <= _MUCH:
        return 0.0, 0.0
    return share, min(1 / float(to_linear(np.median(levels) / 255)), _MOST_GAIN)


def _pale(picture: np.ndarray, least: int) -> tuple[float, np.ndarray]:
    """The share of the object that is nearly colourless and at least that light, and those pixels' levels."""
    drawn = _drawn(picture)[:, :3]
    levels = drawn.max(1)[(drawn.min(1) >= least) & (np.ptp(drawn, axis=1) <= _FAINT)]
    return len(levels) / max(len(drawn), 1), levels


def _drawn(picture: np.ndarray) -> np.ndarray:
    """(n, 4), without the nearly transparent pixels that fringe an edge or a cut-out on any background."""
    return picture[picture[..., 3] > 4]


def _contrast(pixels: np.ndarray, background: int) -> np.ndarray:
    """(...) int from (..., 4) uint8: the distance from the background in the channel that differs most."""
    red, green, blue = (np.abs(pixels[..., channel].astype(np.int16) - background) for channel in range(3))
    return np.maximum(np.maximum(red, green), blue)


def _lost(picture: np.ndarray, background: int) -> float:
    """The share of the object that looks like the background."""
    drawn = _drawn(picture[::2, ::2])
    return float((_contrast(drawn, background) < 1.5 * _FAINT).mean()) if len(drawn) else 0.0


def _is_blank(picture: np.ndarray, background: int) -> bool:
    """Next to nothing differs from the background, or one flat surface fills the picture."""
    sparse = picture[::2, ::2]
    if sparse[..., 3].all():
        return bool(sparse[..., :3].std(axis=(0, 1)).max() < 3)
    return bool((_contrast(sparse, background) > _FAINT / 2).mean() < _LEAST_SHOWN)


def _occluded(picture: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """With a black plane, at a random angle and place, in front of that share of the object."""
    drawn = picture[..., 3] > 0
    if not drawn.any():
        return picture
    angle, start = random.uniform(0, 2 * np.pi), random.uniform(0, 1 - share)
    y, x = np.indices(drawn.shape)
    across = x * np.cos(angle) + y * np.sin(angle)
    low, high = np.quantile(across[drawn], [start, start + share])
    return np.where(((across >= low) & (across <= high))[..., None], np.uint8(0), picture)


def _encode(picture: np.ndarray) -> bytes:
    """JPEG with full colour resolution: a fifth of PNG's size and time."""
    encoded = io.BytesIO()
    image = Image.frombytes("RGB", picture.shape[1::-1], picture.tobytes(), "raw", "RGBX")
    image.save(encoded, "JPEG", quality=92, subsampling=0)
    return encoded.getvalue()
