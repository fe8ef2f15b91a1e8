"""Other pictures that a caption is true of, so that a thousand objects go further."""

import io
import random
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from trimarf_assets.agents.colors import COLOR_WORDS
from trimarf_assets.models.prompting import open_image

# The hues, in degrees, that keep their name however dark or pale they are: all of them, and the typical one.
_HUES = {"red": (335, 12, 0), "green": (65, 170, 120), "blue": (180, 255, 220), "purple": (255, 320, 280)}
_NEIGHBOURS = {"red": {"pink", "brown", "orange"}, "green": {"teal"}, "blue": {"teal"}, "purple": {"pink"}}


def varied(images: Sequence[bytes], dice: random.Random) -> list[bytes]:
    """Perhaps mirrored, and a little smaller, shifted, and lighter or darker."""
    is_mirrored, gamma = dice.random() < 0.5, dice.uniform(0.88, 1.12)
    changed = []
    for picture in map(open_image, images):
        side = round(picture.width * dice.uniform(0.85, 1))
        canvas = Image.new("RGB", picture.size, picture.getpixel((0, 0)))
        corner = dice.randint(0, picture.width - side), dice.randint(0, picture.width - side)
        canvas.paste(picture.resize((side, side)), corner)
        canvas = canvas.point([round(255 * (level / 255) ** gamma) for level in range(256)] * 3)
        changed.append(_encoded(ImageOps.mirror(canvas) if is_mirrored else canvas))
    return changed


def recolored(images: Sequence[bytes], caption: str, dice: random.Random) -> tuple[list[bytes], str] | None:
    """With one colour turned into another, in the pictures and the caption. None where none safely can be."""
    words = [word for word in re.findall(r"\w+", caption) if word in COLOR_WORDS]
    said = {COLOR_WORDS[word] for word in words}
    plain = [
        color
        for color in _HUES
        if {word for word in words if COLOR_WORDS[word] == color} == {color} and not said & _NEIGHBOURS[color]
    ]
    # Pale red is pink.
    free = [color for color in _HUES if color not in said and (color != "red" or "light" not in caption)]
    if not (plain and free):
        return None
    old, new = dice.choice(plain), dice.choice(free)
    low, high, _ = _HUES[old]
    changed = []
    for picture in map(open_image, images):
        hsv = np.array(picture.convert("HSV"))
        inside = ((hsv[..., 0] / 255 * 360 - low) % 360 <= (high - low) % 360) & (hsv[..., 1] > 25)
        hsv[inside, 0] = round(_HUES[new][2] / 360 * 255)
        if new == "red":
            hsv[inside, 1] = np.maximum(hsv[inside, 1], 170)
        changed.append(_encoded(Image.frombytes("HSV", picture.size, hsv.tobytes()).convert("RGB")))
    return changed, re.sub(rf"\b{old}\b", new, caption)


def _encoded(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "BMP")
    return buffer.getvalue()
