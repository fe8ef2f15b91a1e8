"""Finding a named part: the encoder judges each region by its patches, and the likeliest close up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image

from trimarf_assets.agents.naming import common_names
from trimarf_assets.editing import part_names
from trimarf_assets.editing.originals import Sitter
from trimarf_assets.editing.segments import Segments, overlaps, segment
from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.scene import Part
from trimarf_assets.geometry.surface import Surface
from trimarf_assets.models.encoders import ImageTextEncoder
from trimarf_assets.perception.locating import confidences
from trimarf_assets.perception.scenes import encoded

_WEIGHTS = {"patches": 1.65, "faults": -1.9, "size": 2.1, "seams": -1.9, "close_up": 0.33}
"""Of the evidence for a region. They were fitted to model-labelled parts of objects that no figure uses."""

_SIDE = 336
_SHORTLIST = 7
"""The regions that are also shown to the encoder on their own."""
_RIVALS = "seat legs top base handle frame body back lid wheels door head edge side"
_THE_WHOLE, _SURELY_THE_WHOLE = 0.15, 0.85
"""The belief from which a name is taken for the object's own. One that parts have too needs the second."""
_ALIKE, _SAME = 0.7, 0.95
"""The overlap from which two regions count as one choice, and as one in the shortlist."""


@runtime_checkable
class RegionEncoder(ImageTextEncoder, Protocol):
    def patches(self, pictures: list[Image.Image]) -> np.ndarray: ...

    def embed_regions(self, means: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Found:
    elements: dict[Part, np.ndarray]
    """Flags on each part's elements. Lines and points beside faces are not listed."""
    share: float
    """Of the object's pixels."""


class Locator:
    """Neither the file's name nor those of its nodes and materials count."""

    def __init__(self, sitter: Sitter, encoder: ImageTextEncoder) -> None:
        if not isinstance(encoder, RegionEncoder):
            raise TrimarfError("Finding parts needs the default orientation_encoder.model.")
        self._sitter, self._encoder = sitter, encoder

    def find(self, name: str, choice: int = 1) -> Found | None:
        """None where the name is that of the whole object."""
        if choice == 1 and self._names_the_whole(name):
            return None
        regions, sizes = self._segments.regions, self._sizes
        if not len(regions):
            raise TrimarfError(
                f'The object is all of one piece, so "the {name}" can\'t be told from the rest.'
            )
        ranked = regions[self._ranked(self._scores(name), _ALIKE)]
        if choice > len(ranked):
            raise TrimarfError(f"--choice can be {len(ranked)} at most for this object.")
        return Found(self._segments.chosen(ranked[choice - 1]), sizes @ ranked[choice - 1] / sizes.sum())

    def _ranked(self, scores: np.ndarray, alike: float) -> list[int]:
        """The regions, best first, without those that overlap a better one by this much."""
        shared = overlaps(self._segments.regions, self._sizes)
        ranked: list[int] = []
        for region in np.argsort(-scores, kind="stable").tolist():
            if (shared[region, ranked] < alike).all():
                ranked.append(region)
        return ranked

    def _scores(self, name: str) -> np.ndarray:
        """For each region, what speaks for its being the part, less what speaks against."""
        texts = [f"{name}.", f"the {name} of a {self._thing}.", f"a {self._thing}."]
        bare, owned, whole, *rivals = self._encoder.embed_texts(texts + [f"{r}." for r in _RIVALS.split()])
        wanted = 100 * (bare + owned - whole - np.mean(rivals, 0))
        evidence = {
            "patches": self._looks @ wanted,
            "faults": part_names.faults(name, self._measures),
            "size": np.log(self._measures["share"]),
            "seams": self._segments.seams.clip(max=0.5),  # A moulded part has no border but a seam.
        }
        scores = np.sum([_WEIGHTS[kind] * values for kind, values in evidence.items()], 0)
        best = self._ranked(scores, _SAME)[:_SHORTLIST]
        close_ups = np.array([self._close_up(region) for region in self._segments.regions[best]]) @ wanted
        scores[best] += _WEIGHTS["close_up"] * (close_ups - close_ups.min())
        return scores

    def _close_up(self, region: np.ndarray) -> np.ndarray:
        """Its look when cut out of the two views that show most of it. A patch also sees its surroundings."""
        masks = region[self._segments.of_pixel] & (self._segments.of_pixel >= 0)
        views = [view for view in np.argsort(-masks.sum((1, 2)), kind="stable")[:2] if masks[view].any()]
        pictures = [encoded(_cut_out(self._sitter.pictures[view], masks[view])) for view in views]
        return self._encoder.embed_images(pictures).mean(0)

    def _names_the_whole(self, name: str) -> bool:
        least = _SURELY_THE_WHOLE if part_names.is_known(name.split()[-1]) else _THE_WHOLE
        return confidences(name, self._look[None], self._encoder)[0] > least

    @cached_property
    def _pictures(self) -> list[Image.Image]:
        return [Image.fromarray(picture[..., :3]).resize((_SIDE, _SIDE)) for picture in self._sitter.pictures]

    @cached_property
    def _look(self) -> np.ndarray:
        look = self._encoder.embed_images([encoded(picture) for picture in self._pictures[:2]]).sum(0)
        return look / np.linalg.norm(look)

    @cached_property
    def _thing(self) -> str:
        names, rows = common_names(self._encoder)
        return names[int((rows @ self._look).argmax())]

    @cached_property
    def _segments(self) -> Segments:
        depths = [depth[::2, ::2] for depth in self._sitter.depths]
        return segment(Surface(self._sitter.scene.parts).parts, self._sitter.cameras, depths)

    @cached_property
    def _sizes(self) -> np.ndarray:
        """(segments,) in pixels."""
        segments = self._segments
        return np.bincount(segments.of_pixel[segments.of_pixel >= 0], minlength=segments.regions.shape[1])

    @cached_property
    def _looks(self) -> np.ndarray:
        """(regions, width)."""
        patches, of_pixel = self._encoder.patches(self._pictures), self._segments.of_pixel
        views, rows, columns = np.nonzero(of_pixel >= 0)
        grid, side = patches.shape[1], of_pixel.shape[1]
        cells = np.ravel_multi_index((views, rows * grid // side, columns * grid // side), patches.shape[:3])
        filled = np.zeros((len(self._sizes), len(patches) * grid**2), np.float32)
        np.add.at(filled, (of_pixel[of_pixel >= 0], cells), 1)
        # Squared, so that a patch which a region shares with its neighbour counts for little.
        weights = (self._segments.regions @ filled) ** 2
        means = weights @ patches.reshape(-1, patches.shape[-1]) / weights.sum(1, keepdims=True)
        return self._encoder.embed_regions(means)

    @cached_property
    def _measures(self) -> dict[str, np.ndarray]:
        """Those that `resources/editing/parts.yaml` gives ranges for."""
        segments, rows = self._segments, []
        for inside in segments.regions[:, segments.of_pixel[segments.of_pixel >= 0]]:
            places = segments.places[inside]
            extremes = np.quantile(places[:, 1], [0.01, 0.99])
            rows.append(
                [*places.mean(0), *extremes, np.ptp(extremes), inside.mean(), segments.upness[inside].mean()]
            )
        names = ("right", "height", "front", "bottom", "top", "tall", "share", "level")
        measures = dict(zip(names, np.transpose(rows), strict=True))
        return measures | {"aside": np.hypot(measures["right"] - 0.5, measures["front"] - 0.5)}


def _cut_out(picture: np.ndarray, mask: np.ndarray) -> Image.Image:
    """A square around what the mask covers, on a ground from which it stands out."""
    cover = Image.fromarray(mask).resize(picture.shape[:2])
    rows, columns = np.nonzero(np.asarray(cover))
    side = round(1.2 * np.max([np.ptp(rows), np.ptp(columns), len(picture) // 8]))
    square = Image.new("RGB", (side, side), "white" if picture[rows, columns, :3].mean() < 190 else "gray")
    left, top = (int(side - each.min() - each.max()) // 2 for each in (columns, rows))
    square.paste(Image.fromarray(picture[..., :3]), (left, top), cover)
    return square
