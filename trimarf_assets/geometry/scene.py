"""The one form that every loader produces, and that views and clouds are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from trimarf_assets.geometry.textures import Cutout, Texture
from trimarf_assets.settings.geometry import Axis


@dataclass(frozen=True)
class Material:
    """glTF's metallic-roughness model. Colours are linear, and each factor multiplies its map."""

    color: tuple[float, ...] = (1.0, 1.0, 1.0)
    opacity: float = 1.0
    metallic: float = 0.0
    roughness: float = 0.6
    emission: tuple[float, ...] = (0.0, 0.0, 0.0)
    transmission: float = 0.0
    color_map: Texture | None = None
    metal_rough_map: Texture | None = None
    normal_map: Texture | None = None
    occlusion_map: Texture | None = None
    emission_map: Texture | None = None
    transmission_map: Texture | None = None
    specular_map: Texture | None = None
    """From a specular-glossiness material, whose metals are black in the colour map."""
    alpha: Literal["opaque", "mask", "blend", "auto"] = "opaque"
    """`auto` is for formats that do not say. A scene has none: `transparency` decides."""
    cutoff: float = 0.5
    unlit: bool = False
    single_sided: bool = False
    name: str = field(default="", compare=False)

    @property
    def maps(self) -> dict[str, Texture]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Texture)}

    def masked(self, mask: Texture | None) -> Self:
        """With its opacity from a map of its own."""
        if mask is None:
            return self
        cutout = Cutout(self.color_map.picture if self.color_map else None, mask.picture)
        return replace(
            self,
            color_map=replace(self.color_map or mask, picture=cutout),
            alpha="mask" if self.alpha == "mask" else "blend",
            opacity=(self.opacity or 1.0) if self.alpha == "auto" else self.opacity,
        )

    @property
    def see_through(self) -> bool:
        return self.alpha == "blend" or self.transmission > 0


CLAY = Material(color=(0.45, 0.45, 0.45), roughness=0.7)
"""Stands in where the file gives no colour. Compared by identity."""
SOLID = 0.96
"""The alpha from which a blended material hides what lies behind it."""


@dataclass(frozen=True, eq=False)
class Part:
    positions: np.ndarray
    """(n, 3) float."""
    indices: np.ndarray
    """(m, 3) int for triangles, (m, 2) for lines, (m, 1) for points."""
    material: Material | None = None
    normals: np.ndarray | None = None
    """(n, 3) float."""
    uvs: dict[int, np.ndarray] = field(default_factory=dict)
    """Each set's (n, 2) float, from the picture's top left."""
    colors: np.ndarray | None = None
    """(n, 4) float, linear."""
    poses: np.ndarray = field(default_factory=lambda: np.eye(4)[None])
    """(k, 4, 4) float64: where each copy stands."""
    names: tuple[str, ...] = ()
    """Of its node and those above it."""

    @property
    def corners(self) -> int:
        return self.indices.shape[1]

    def keep(self, chosen: np.ndarray | slice) -> Self:
        """Some of the elements, with only the vertices that they use."""
        indices = self.indices[chosen]
        used = np.zeros(len(self.positions), bool)
        used[indices] = True
        if used.all():
            return replace(self, indices=indices)
        return replace(
            self,
            positions=self.positions[used],
            indices=(np.cumsum(used, dtype=np.int32) - 1)[indices],
            normals=None if self.normals is None else self.normals[used],
            uvs={number: uv[used] for number, uv in self.uvs.items()},
            colors=None if self.colors is None else self.colors[used],
        )

    def sizes(self) -> np.ndarray:
        """(m,) float: each triangle's area, each line's length, or 1 for a point."""
        sizes = np.ones(len(self.indices), np.float32)
        # In pieces that stay in the processor's cache.
        for start in range(0, len(sizes) if self.corners > 1 else 0, 1 << 15):
            a, b, *c = (self.positions.take(i, axis=0) for i in self.indices[start : start + (1 << 15)].T)
            span = np.cross(b - a, c[0] - a) / 2 if c else b - a
            sizes[start : start + len(span)] = np.sqrt(np.einsum("ij,ij->i", span, span))
        return sizes


@dataclass(frozen=True)
class Model:
    """A file's content, in its own coordinates."""

    parts: list[Part]
    up: Axis | None = None
    """The axis that the file declares."""
    likely_up: Axis = "y"
    """Failing that, the habit of the programs that write such files."""
    animated: bool = False
    rigged: bool = False
    """Whether a mesh is bound to a skeleton."""
    missing: tuple[str, ...] = ()
    """Material libraries that the file names but that are not there."""
    metres_per_unit: float | None = None
    """None where neither the file nor its format says what its unit is."""


@dataclass(frozen=True)
class Scene:
    """A model upright (Y up) and centred in the unit ball. Each part has a material and one identity pose."""

    parts: list[Part]
    transform: np.ndarray
    """(4, 4), from the file's coordinates."""
    extents: np.ndarray
    """(3,), in the file's units."""
    metres_per_unit: float | None
    up: Axis
    up_guessed: bool
    materials: int
    animated: bool
    rigged: bool
    has_color: bool
    missing_textures: list[str]
    left_out: list[str]


def bounds(parts: Sequence[Part]) -> np.ndarray:
    """(2, 3) float: the least and greatest coordinates."""
    # NumPy reduces a column many times faster than it reduces rows of three.
    columns = [[part.positions[:, axis] for part in parts] for axis in range(3)]
    return np.array([[min(c.min() for c in cs), max(c.max() for c in cs)] for cs in columns], float).T


def without(parts: Sequence[Part], unwanted: Sequence[np.ndarray]) -> list[Part]:
    """The parts without the elements that are flagged, in one (m,) array for each part."""
    return [part.keep(~flags) for part, flags in zip(parts, unwanted, strict=True) if not flags.all()]


def thinned(array: np.ndarray, count: int) -> np.ndarray:
    """About `count` rows, from all over the array."""
    return array[:: len(array) // count | 1]


def details(parts: Sequence[Part], count: int) -> np.ndarray:
    """(n, 3): the corners of about `count` elements, which lie where the detail is rather than the area."""
    total = sum(len(part.indices) for part in parts)
    chosen = [thinned(part.indices, count * len(part.indices) // total + 1) for part in parts]
    return np.concatenate([part.positions[rows.ravel()] for part, rows in zip(parts, chosen, strict=True)])
