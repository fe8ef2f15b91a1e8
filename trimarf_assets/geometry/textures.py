"""Pictures on surfaces, decoded only when needed and no larger than a view can show."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from PIL import Image

from trimarf_assets.geometry.faults import past_limit
from trimarf_assets.settings.geometry import Limits

Wrap = Literal["repeat", "clamp", "mirror"]

TEXTURE_SIDE = 2048
"""Pixels, at most, of a map that an edit repaints."""

Image.MAX_IMAGE_PIXELS = None  # limits.texture_megapixels takes its place.
# Pillow would hand EPS to Ghostscript, so only formats that textures come in are tried.
_FORMATS = ("PNG", "JPEG", "WEBP", "DDS", "BMP", "TIFF", "GIF", "PSD", "AVIF", "PPM", "TGA")


class Picture:
    """An image in or beside a model. `read` gives its bytes, or None if it is missing."""

    def __init__(self, name: str, read: Callable[[], bytes | None], limits: Limits) -> None:
        self.name = name
        self._read = read
        self._limits = limits
        self._decoded: dict[int, np.ndarray | None] = {}
        self.tiles: dict[int, Picture] = {}
        """By UDIM number, if it is the first of a set."""

    def pixels(self, side: int) -> np.ndarray | None:
        """(h, w, 4) uint8 with neither side past `side`, or None if it is missing or damaged."""
        if side not in self._decoded:
            self._decoded[side] = self._decode(side)
        return self._decoded[side]

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Picture":
        """From (h, w, 3 or 4) uint8."""
        is_opaque = pixels[..., 3:].min(initial=255) == 255
        Image.fromarray(pixels[..., :3] if is_opaque else pixels).save(
            png := io.BytesIO(), "PNG", compress_level=2
        )
        return Picture("picture", partial(bytes, png.getvalue()), Limits())

    def portable(self, side: int) -> "Picture | None":
        """One that outlives its file, and is PNG or JPEG. Any other kind is reduced to `side`."""
        if (pixels := self.pixels(side)) is None:
            return None
        if not isinstance(self, Cutout) and (data := self.encoded()).startswith((b"\x89PNG", b"\xff\xd8")):
            return Picture(self.name, partial(bytes, data), self._limits)
        return Picture.of(pixels)

    def encoded(self) -> bytes:
        return self._read() or b""

    def _decode(self, side: int) -> np.ndarray | None:
        if not (data := self._read()):
            return None
        try:
            if data.startswith(b"\xabKTX 20"):
                image = self._transcode(data, side)
            else:
                image = Image.open(io.BytesIO(data), formats=_FORMATS)
                self._check(*image.size)
                image.draft("RGB", (side, side))
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.mode not in ("RGB", "RGBA") or "transparency" in image.info:
                image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            step = (-(-image.width // side), -(-image.height // side))
            if step != (1, 1):
                # Band by band: Pillow would blacken the colour under alpha 0, which opaque materials show.
                bands = [band.reduce(step) for band in image.split()] if image.mode == "RGBA" else None
                image = Image.merge("RGBA", bands) if bands else image.reduce(step)
            return np.asarray(image.convert("RGBA"))
        except (OSError, ValueError, SyntaxError, NotImplementedError):
            return None

    def _transcode(self, data: bytes, side: int) -> Image.Image:
        import opengl_basisu

        try:
            texture = opengl_basisu.open(data)
            self._check(texture.width, texture.height)
            level = sum(max(texture.level_size(n)) > side for n in range(texture.levels - 1))
            image = texture.transcode(opengl_basisu.Target.RGBA8, level)
        except opengl_basisu.BasisuError as error:
            raise ValueError(error) from error
        return Image.fromarray(image.data.reshape(image.height, image.width, 4))

    def _check(self, width: int, height: int) -> None:
        if width * height > self._limits.texture_megapixels * 1e6:
            what = f"The texture {self.name} has {width * height / 1e6:,.1f} megapixels"
            raise past_limit(what, "texture_megapixels", self._limits)


class Cutout(Picture):
    """A colour picture with its opacity from a second one, as OBJ, FBX and USD may give it."""

    def __init__(self, color: Picture | None, mask: Picture) -> None:
        super().__init__((color or mask).name, mask._read, mask._limits)
        self._color = color
        self._mask = mask
        colors = color.tiles if color else {}
        self.tiles = {n: Cutout(colors.get(n, color), mask.tiles.get(n, mask)) for n in colors or mask.tiles}

    def _decode(self, side: int) -> np.ndarray | None:
        color = self._color.pixels(side) if self._color else None
        mask = self._mask.pixels(side)
        if mask is None or (self._color and color is None):
            return color
        result = np.full_like(mask, 255) if color is None else color.copy()
        has_alpha = mask[..., 3].min() < 255
        # A colour picture that serves as its own mask speaks only through its alpha.
        if has_alpha or self._mask is not self._color:
            opacity = Image.fromarray(mask[..., 3 if has_alpha else 1])
            result[..., 3] = opacity.resize(result.shape[1::-1])
        if has_alpha and self._mask is self._color and (shown := result[..., 3] > 0).any():
            # Filtering mixes in the colour under the clear texels, which is mostly black or white.
            result[~shown, :3] = result[shown, :3].mean(0)
        return result


@dataclass(frozen=True)
class Texture:
    picture: Picture
    uv_set: int = 0
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    """2 × 3 by rows, applied to (u, v, 1)."""
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    nearest: bool = False
    """Pixel art: no blur between texels."""

    def sample(self, uv: np.ndarray, side: int) -> np.ndarray:
        """(n, 4) uint8 texels at (n, 2) coordinates."""
        pixels = self.picture.pixels(side)
        assert pixels is not None
        matrix = np.reshape(self.transform, (2, 3))
        places = np.nan_to_num(uv @ matrix[:, :2].T + matrix[:, 2], posinf=0, neginf=0)
        texel = []
        for place, wrap, size in zip(places.T, self.wrap, pixels.shape[1::-1], strict=True):
            if wrap != "clamp":
                place = place % 1 if wrap == "repeat" else 1 - abs(place % 2 - 1)
            texel.append(np.clip(place * size, 0, size - 1).astype(int))
        return pixels[texel[1], texel[0]]


def from_bottom_left(matrix: np.ndarray) -> tuple[float, ...]:
    """A `Texture.transform` that does what (2, 3) `matrix` does to coordinates whose v runs upwards."""
    flip = np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])
    return tuple((flip @ np.vstack([matrix, [0, 0, 1]]) @ flip)[:2].ravel().tolist())


def flip_v(uv: np.ndarray) -> np.ndarray:
    """(n, 2) coordinates from the top left, given them from the bottom left."""
    return (uv[:, :2] * (1, -1) + (0, 1)).astype(np.float32)
