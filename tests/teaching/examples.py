import numpy as np

from tests.models.checkpoints import png
from trimarf_assets.teaching.lessons import Course, Example

COURSE = Course("Name?", "{facts} The {name}?", epochs=25, batch=1, learning_rate=0.02)
RENDER = {"faces": 800, "has_color": True, "missing_textures": []}


def picture(body=(30, 60, 200), top=(10, 10, 10)):
    pixels = np.full((64, 64, 3), 255, np.uint8)
    pixels[12:52, 12:52], pixels[12:20, 12:52] = body, top
    return png(pixels)


def ball(caption="A blue ball with a black top and two round holes.", judged=()):
    return Example({"front_right": picture(), "back_left": picture()}, RENDER, "ball", caption, judged)
