"""The colour and opacity of places on a surface, without light."""

import numpy as np

from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.scene import CLAY, Part
from trimarf_assets.geometry.surface import Spots, Surface

_LINEAR = rgba(np.linspace([0] * 4, 1, 256), srgb=True)
_SPOTS = 2000


def spots_on(part: Part) -> Spots | None:
    """Enough places to judge a part by, the same in every run. None if it has no size."""
    surface = Surface([part])
    return next(surface.scatter(_SPOTS, np.random.default_rng(0))) if surface.size else None


def texels(spots: Spots, name: str, side: int, default: float = 1) -> np.ndarray:
    """(n, 4) linear values of one of the material's maps, or the default where it can't be read."""
    texture = (spots.part.material or CLAY).maps.get(name)
    if texture is None or texture.uv_set not in spots.part.uvs or texture.picture.pixels(side) is None:
        return np.full((len(spots.weights), 4), default, float)
    return _LINEAR[texture.sample(spots.blend(spots.part.uvs[texture.uv_set]), side), range(4)]


def paint(spots: Spots, side: int) -> np.ndarray:
    """(n, 4): linear colours, and their alpha whether or not the material uses it."""
    part, material = spots.part, spots.part.material or CLAY
    color = texels(spots, "color_map", side) * (*material.color, material.opacity)
    if part.colors is not None:
        color *= spots.blend(part.colors)
    color[:, :3] = np.maximum(color[:, :3], texels(spots, "specular_map", side, 0)[:, :3] - 0.3)
    color[:, :3] += texels(spots, "emission_map", side)[:, :3] * material.emission
    return color


def shows(part: Part, alpha: np.ndarray) -> np.ndarray:
    """(n,) whether there is anything to see at these alphas."""
    material = part.material or CLAY
    # Clear glass is drawn with highlights. The clear parts of a picture are not.
    faintest = 0.04 if material.color_map else 0.001
    return alpha >= {"mask": material.cutoff, "blend": faintest}.get(material.alpha, -np.inf)
