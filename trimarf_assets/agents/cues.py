"""Numbers that tell a thing from a scene, a group, a bare shape or a wreck, from its stored cloud and views.

The shipped head was fitted on these very numbers, so any change needs `tools/fit_traits.py` again.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trimarf_assets.geometry.cells import cell_keys
from trimarf_assets.models.encoders import Points

Cues = dict[str, float]

_POINTS, _PROBES, _NEIGHBOURS = 10_000, 500, 10
_PIECE = 0.02
"""The least share of the points that counts as a piece, and not as debris."""
_ON = 0.008
"""How near a point must be to a surface to lie on it. The cloud fills the unit ball."""
_CELLS, _PIXELS = 24, 128


def cues(points: Points, images: Sequence[bytes], render: Mapping[str, Any]) -> Cues:
    """`render` is a row of `renders`."""
    xyz, rgb = points.xyz[:_POINTS].astype(float), points.rgb[:_POINTS] / 255  # they are in random order
    probes = xyz[:_PROBES]
    distances, near = _tree(xyz).query(probes, _NEIGHBOURS)
    spacing = max(float(np.median(distances[:, -1])), 1e-3)
    around = xyz[near] - xyz[near].mean(1, keepdims=True)
    spread, axes = np.linalg.eigh(around.mT @ around)
    normals = axes[..., 0]
    rough = np.sqrt(spread[:, 0].clip(0) / spread.sum(1).clip(1e-12))
    lopsided = np.linalg.norm(around[:, 0], axis=1) / spacing
    short, middle, long = np.sort(sides(xyz)).clip(1e-3)
    shades = np.unique((rgb * 5.99).astype(int) @ [1, 6, 36], return_counts=True)[1] / len(rgb)
    return {
        "faces": np.log10(1 + (render["faces"] or 0)),
        "has_color": float(points.has_color),
        "shades": -float(shades @ np.log(shades)),
        "color_spread": rgb.std(0).mean() ** 0.5,
        "mottling": rgb[near].std(1).mean() ** 0.5,
        "thinness": np.log(short / long + 0.01),
        "narrowness": np.log(middle / long + 0.01),
        "height": np.ptp(xyz[:, 1]) / long,
        "spacing": np.log(spacing),
        "roughness": rough.mean(),
        "smooth": (rough < 0.03).mean(),
        "rims": (lopsided > 0.35).mean() ** 0.5,
        **_pieces(xyz, spacing),
        **_waist(xyz),
        **_fits(probes, normals),
        **_ground(xyz, probes, normals),
        **_pictures(images),
    }


def sides(xyz: np.ndarray) -> np.ndarray:
    """(3,): of a box around (n, 3) points, along their principal axes."""
    return np.ptp(xyz @ np.linalg.eigh(np.cov(xyz.T))[1], axis=0)


def _pieces(xyz: np.ndarray, spacing: float) -> Cues:
    """What does not touch the largest piece, and of that what stands beside it and on the same floor."""
    # One point a cell, which bounds the number of pairs where points crowd or coincide.
    xyz = xyz[np.unique(cell_keys(xyz, spacing / 3), return_index=True)[1]]
    pairs = _tree(xyz).query_pairs(1.1 * spacing, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(xyz),) * 2)
    labels = connected_components(links, directed=False)[1]
    shares = np.bincount(labels) / len(xyz)
    order = np.argsort(-shares, kind="stable")[: max(1, int((shares >= _PIECE).sum()))]
    members = [xyz[labels == label] for label in order]
    low, high = np.array([[m.min(0) - _ON, m.max(0) + _ON] for m in members]).transpose(1, 0, 2)
    size = high - low
    shared = ((np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0) / np.minimum(size, size[0]))[1:]
    others, beside = shares[order[1:]], 1 - shared[:, 0] * shared[:, 2]
    standing = low[1:, 1] < low[:, 1].min() + 0.05 * np.ptp(xyz[:, 1]) + _ON
    bulk = np.sort(size[1:], axis=1)[:, 1] / np.sort(size[0])[1]
    return {
        "pieces": np.log(len(order)),
        "loose": others.sum() ** 0.5,
        "debris": shares[shares < _PIECE].sum() ** 0.5,
        "apart": (others @ (1 - shared.prod(1))) ** 0.5,
        "beside": (others @ beside) ** 0.5,
        "standing": (others @ (beside * standing)) ** 0.5,
        "rival": (bulk.clip(0, 1) * beside).max(initial=0),
        "reach": np.linalg.norm(size[0]) / np.linalg.norm(np.ptp(xyz, axis=0) + 2 * _ON),
    }


def _waist(xyz: np.ndarray) -> Cues:
    """The emptiest upright slice with much on both sides: things that only touch still narrow there."""
    bearings = np.linspace(0, np.pi, 12, endpoint=False)
    depths = []
    for along in np.column_stack([np.cos(bearings), np.sin(bearings)]) @ xyz[:4000, [0, 2]].T:
        counts = np.bincount(((along - along.min()) / (np.ptp(along) + 1e-9) * 48).astype(int))
        before = np.cumsum(counts) / len(along)
        depths.append(counts[(before > 0.1) & (before - counts / len(along) < 0.9)].min() / counts.mean())
    plan = ndimage.label(_filled(xyz[:, [0, 2]], 2 * _CELLS), np.ones((3, 3)))[0]
    return {"waist": min(depths) ** 0.5, "plots": _outside_largest(plan) ** 0.5}


def _fits(probes: np.ndarray, normals: np.ndarray) -> Cues:
    """How much is convex, and how much lies on a few planes, on those and one quadric, or on a ring."""
    heights = normals @ probes.T
    heights -= heights.diagonal()[:, None].copy()
    hollow = np.minimum(heights.max(1), -heights.min(1))
    on_plane, planes = np.abs(heights) < _ON / 4, 0
    left = np.ones(len(probes), bool)
    while planes < 8 and (counts := on_plane[:, left].sum(1)).max() > 0.04 * len(probes):
        left &= ~on_plane[counts.argmax()]
        planes += 1
    misses = _off_quadric(probes[left]) if left.sum() > 20 else np.full(left.sum(), 1.0)
    centred = probes - probes.mean(0)
    local = centred @ np.linalg.eigh(np.cov(centred.T))[1]
    tube = np.column_stack([np.linalg.norm(local[:, 1:], axis=1), local[:, 0]])
    radii = np.linalg.norm(tube - (tube.min(0) + tube.max(0)) / 2, axis=1)
    return {
        "convex": (hollow < 0.03).mean(),
        "hollowness": hollow.mean() ** 0.5,
        "planes": planes,
        "planar": 1 - left.mean(),
        "unfitted": ((misses > _ON).sum() / len(probes)) ** 0.5,
        "misfit": np.log(misses.clip(0, 0.05).sum() / len(probes) + 3e-4),
        "ring": min(radii.std() / (radii.mean() + 1e-9), 0.5),
        "squareness": (np.abs(normals).max(1) > 0.98).mean(),
    }


def _off_quadric(xyz: np.ndarray) -> np.ndarray:
    """(n,): about how far each point is from the sphere, cylinder, cone or the like that fits them best."""
    full = np.column_stack([xyz, np.ones(len(xyz))])
    rows, columns = np.triu_indices(4)
    terms = full[:, rows] * full[:, columns]
    form = np.zeros((4, 4))
    form[rows, columns] = np.linalg.eigh(terms.T @ terms)[1][:, 0]
    slopes = full @ (form + form.T)
    return np.abs((slopes * full).sum(1)) / 2 / np.linalg.norm(slopes[:, :3], axis=1).clip(1e-9)


def _ground(xyz: np.ndarray, probes: np.ndarray, normals: np.ndarray) -> Cues:
    """How much of the plan has a floor, how much of that is free, and how much of the surface is wall."""
    rise = (xyz[:, 1] - xyz[:, 1].min()) / (np.ptp(xyz[:, 1]) + 1e-9)
    plan = xyz[:, [0, 2]]
    whole, floor, above = (_filled(plan, _CELLS, chosen) for chosen in (rise >= 0, rise < 0.12, rise > 0.2))
    level, is_low = np.abs(normals[:, 1]), rise[: len(probes)] < 0.12
    outermost = np.minimum(probes[:, [0, 2]] - plan.min(0), plan.max(0) - probes[:, [0, 2]]).min(1) < 0.06
    return {
        "footprint": whole.mean(),
        "floor": floor.sum() / whole.sum(),
        "free_floor": (floor & ~above).sum() / whole.sum(),
        "level_floor": (is_low & (level > 0.9999)).mean() ** 0.5,
        "bumpy_floor": (is_low & (level > 0.9) & (level <= 0.9999)).mean() ** 0.5,
        "roof": (~is_low & (level > 0.9)).mean(),
        "walls": (outermost & (level < 0.1)).mean(),
        "things_above": np.log1p(ndimage.label(above)[1]),
    }


def _pictures(images: Sequence[bytes]) -> Cues:
    """Separate patches in the views, and how busy the views are."""
    patches, busy = [], []
    for image in images:
        picture = Image.open(io.BytesIO(image))
        picture.draft("RGB", (_PIXELS, _PIXELS))
        pixels = np.asarray(picture.convert("RGB").resize((_PIXELS, _PIXELS)), np.int16)
        red, green, blue = np.abs(pixels - pixels[0, 0]).transpose(2, 0, 1)
        drawn = np.maximum(np.maximum(red, green), blue) > 6
        patches.append(_outside_largest(ndimage.label(drawn, np.ones((3, 3)))[0]))
        inside, grey = ndimage.binary_erosion(drawn, iterations=2)[1:, 1:], pixels[..., 1]
        steps = np.abs(np.diff(grey, axis=0))[:, 1:] + np.abs(np.diff(grey, axis=1))[1:]
        busy.append((steps[inside] > 16).sum() / (inside.sum() + 1))
    return {
        "most_patches": max(patches) ** 0.5,
        "patches": np.mean(patches) ** 0.5,
        "busy": np.mean(busy) ** 0.5,
    }


def _tree(xyz: np.ndarray) -> KDTree:
    """Unbalanced, as building it takes longer than our few queries."""
    return KDTree(xyz, balanced_tree=False, compact_nodes=False)


def _filled(plan: np.ndarray, cells: int, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A grid of square cells over (n, 2) points, true where one of those chosen lies."""
    places = ((plan - plan.min(0)) / (np.ptp(plan, axis=0).max() + 1e-9) * cells).astype(int)
    grid = np.zeros(places.max(0) + 1, bool)
    grid[tuple(places[chosen].T)] = True
    return grid


def _outside_largest(labels: np.ndarray) -> float:
    sizes = np.bincount(labels.ravel())[1:]
    return float(1 - sizes.max() / sizes.sum()) if len(sizes) else 0.0
