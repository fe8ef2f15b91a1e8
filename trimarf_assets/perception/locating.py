"""Finding a named thing among a scene's regions, and drawing where it is."""

import io
import re
from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.special import softmax

from trimarf_assets.agents.names import head
from trimarf_assets.agents.naming import common_names, phrase
from trimarf_assets.agents.subject import Row
from trimarf_assets.models.encoders import ImageTextEncoder, Points
from trimarf_assets.perception import scenes
from trimarf_assets.perception.clouds import Box, box_of, in_unit_ball

CONFIDENT = 0.3
"""The paper's threshold for its detector."""
_CONCEIVABLE = 0.02
_WHERE = re.compile(
    r"\W*(?:please )?(?:where(?:['’]s| is| are| can i find)|find|locate|show me|point to)\s+"
    r"(?:(?:the|an?|my|some)\s+)?(\w.*?)(?:\s+(?:located|here|in (?:the|this) (?:room|scene)))*\W*",
    re.IGNORECASE,
)
_PICTURES = 2
_CELLS = 48
_LEAST_CELLS = 3
_EDGES = [(a, a | bit) for a, bit in product(range(8), (1, 2, 4)) if not a & bit]
_COLOR = (0, 255, 60)


def sought(question: str) -> str | None:
    """From "Where is the red chair?" to "red chair"."""
    found = _WHERE.fullmatch(" ".join(question.split()))
    return found[1].lower() if found else None


def look_at(scene: Points, region: Points, renders: Sequence[Row], encoder: ImageTextEncoder) -> np.ndarray:
    """The region as a unit vector: from its best views, and from its points where those are too few."""
    from trimarf_assets.models.projection import project  # it imports torch

    pictures = [_cut_out(region, render) for render in _best_views(scene, region, renders)[:_PICTURES]]
    if len(pictures) < _PICTURES:
        pictures += project(in_unit_ball(region))[: _PICTURES - len(pictures)]
    look = encoder.embed_images([scenes.encoded(each) for each in pictures]).sum(0)
    return look / np.linalg.norm(look)


def confidences(thing: str, looks: np.ndarray, encoder: ImageTextEncoder) -> np.ndarray:
    """For each of (regions, width) looks, the belief that it is the thing, against all other known names."""
    known, rows = common_names(encoder)
    rows = np.vstack([rows, encoder.embed_texts([phrase(thing)])])
    beliefs = softmax(encoder.logit_scale * looks @ rows.T, axis=1)
    # An armchair and an office chair answer for "chair", but no chair of another colour for "red chair".
    is_a_kind = [" " not in thing and head(name).endswith(head(thing)) for name in known]
    return beliefs[:, [*is_a_kind, True]].sum(1)


def shortlist(beliefs: np.ndarray) -> list[int]:
    """The confident regions, best first; else the best, if it is conceivable."""
    order = np.argsort(-beliefs, kind="stable").tolist()
    confident = [index for index in order if beliefs[index] > CONFIDENT][: scenes.OBJECTS]
    return confident or [index for index in order[:1] if beliefs[index] > _CONCEIVABLE]


def in_file(box: Box, render: Row) -> list[float]:
    """In the coordinates and units of the file."""
    to_file = np.linalg.inv(np.reshape(render["transform"], (4, 4)))
    return box_of(_corners(box) @ to_file[:3, :3].T + to_file[:3, 3]).tolist()


def from_above(scene: Points, *regions: Points) -> Image.Image:
    """The top view, cut off below the ceiling but above most of each region."""
    low, high = box_of(scene.xyz)[1::3]
    return scenes.top_view(scene, max(low + 0.6 * (high - low), *(np.median(r.xyz[:, 1]) for r in regions)))


def picture(scene: Points, region: Points, renders: Sequence[Row]) -> bytes:
    """The region's box in the view that shows most of it, if any does, and from above."""
    box = box_of(region.xyz)
    panels = [from_above(scene, region)]
    _outline(panels[0], scenes.from_above(_corners(box), box_of(scene.xyz)))
    for render in _best_views(scene, region, renders)[:1]:
        panels.insert(0, Image.open(io.BytesIO(render["image"])).convert("RGB").resize((scenes.SIZE,) * 2))
        _outline(panels[0], _seen(_corners(box), render)[0] * scenes.SIZE)
    return scenes.encoded(Image.fromarray(np.hstack([np.asarray(panel) for panel in panels])))


def _corners(box: Box) -> np.ndarray:
    return np.array(list(product(*box.reshape(2, 3).T)))


def _outline(panel: Image.Image, corners: np.ndarray) -> None:
    for edge in _EDGES:
        ImageDraw.Draw(panel).line(corners[list(edge)].ravel().tolist(), _COLOR, 2)


def _seen(xyz: np.ndarray, render: Row) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) places in the view, from 0 to 1, and (n,) depths."""
    pose = np.reshape(render["camera_pose"], (4, 4))
    own = (xyz - pose[:3, 3]) @ pose[:3, :3]
    depths = -own[:, 2]
    slopes = own[:, :2] / np.maximum(depths, 1e-3)[:, None] / np.tan(render["camera_yfov"] / 2)
    return (1 + slopes * (1, -1)) / 2, depths


def _best_views(scene: Points, region: Points, renders: Sequence[Row]) -> list[Row]:
    shown = np.array([_shown(scene, region, render) for render in renders])
    return [renders[index] for index in np.argsort(-shown, kind="stable") if shown[index] >= _LEAST_CELLS]


def _cut_out(region: Points, render: Row) -> Image.Image:
    """A square of the view around the region, with all else faded so that a neighbour does not count."""
    view = Image.open(io.BytesIO(render["image"])).convert("RGB")
    pixels = (_seen(region.xyz, render)[0] * view.width).clip(0, view.width - 1)
    low, high = pixels.min(0), pixels.max(0)
    radius = max(2, 1.3 * (float((high - low).prod()) / len(pixels)) ** 0.5)
    mask = Image.new("L", view.size, 60)
    draw = ImageDraw.Draw(mask)
    for pixel in pixels.tolist():
        draw.circle(pixel, radius, 255)
    side = round(1.25 * (high - low).max()) + 8
    square = Image.new("RGB", (side, side), "lightgray")
    left, top = np.rint((side - low - high) / 2).astype(int).tolist()
    square.paste(view, (left, top), mask.filter(ImageFilter.GaussianBlur(radius / 2)))
    return square


def _shown(scene: Points, region: Points, render: Row) -> float:
    """How much of the view the region fills, much reduced where it is hidden or runs off the edge."""

    def nearest(xyz: np.ndarray) -> tuple[np.ndarray, float]:
        places, depths = _seen(xyz, render)
        inside = (depths > 0) & ((places >= 0) & (places < 1)).all(1)
        found = np.full(_CELLS**2, np.inf)
        np.minimum.at(found, (places[inside] * _CELLS).astype(int) @ (1, _CELLS), depths[inside])
        return found, float(inside.mean())

    (own, framed), (everything, _) = nearest(region.xyz), nearest(scene.xyz)
    covered = np.isfinite(own)
    if not covered.any() or _seen(_corners(box_of(region.xyz)), render)[1].min() <= 0:
        return 0
    visible = own[covered] <= 1.1 * everything[covered]
    return float(visible.sum() * visible.mean() * framed**6)
