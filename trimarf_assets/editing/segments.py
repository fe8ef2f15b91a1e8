"""Cutting a mesh into the segments that a named part may consist of, by its shape and colours alone."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree

from trimarf_assets.editing.cuts import pieces_and_units, standing
from trimarf_assets.editing.mesh import PAINT_SIDE, Mesh, means
from trimarf_assets.geometry.cameras import Camera
from trimarf_assets.geometry.paint import paint, shows
from trimarf_assets.geometry.scene import Part
from trimarf_assets.geometry.surface import Surface

_CLUSTERS = 16
_LEAST_SHARE = 0.002
_SAMPLES = 60_000
_VOTES = 1200
_SAME = 0.92


@dataclass(frozen=True)
class Segments:
    """Elements are numbered through all the parts, one part after another."""

    parts: list[Part]
    of_element: np.ndarray
    """(elements,) int."""
    of_pixel: np.ndarray
    """(views, side, side) int, with -1 for the background."""
    regions: np.ndarray
    """(regions, segments) bool: the sets of segments that may be one part."""
    seams: np.ndarray
    """(regions,): the length of border that runs through smooth, plain surface, over the root of the area."""
    places: np.ndarray
    """(pixels, 3): where each pixel that is not background lies, from 0 to 1 across the object's box."""
    upness: np.ndarray
    """(pixels,): 1 where the surface is level, and 0 where it is upright."""

    def chosen(self, region: np.ndarray) -> dict[Part, np.ndarray]:
        """Flags on each part's elements."""
        ends = np.cumsum([len(part.indices) for part in self.parts])
        return dict(zip(self.parts, np.split(region[self.of_element], ends[:-1]), strict=True))


def segment(parts: list[Part], cameras: list[Camera], depths: list[np.ndarray]) -> Segments:
    """`parts` have one kind of element. The depths are as `Studio.survey` gives them."""
    random, mesh = np.random.default_rng(0), Mesh(parts)
    samples, sampled = _samples(parts, random)
    seen = np.concatenate([_surface_seen(*view) for view in zip(cameras, depths, strict=True)])
    shown = mesh.under(seen, sampled[KDTree(samples).query(seen, 6)[1]])

    pieces, cuts = pieces_and_units(mesh, shown, random)
    clusterings = [
        _clustered(_features(mesh, pieces, units, random), units, mesh.sizes, shown, random) for units in cuts
    ]
    # A file's materials and pieces are its maker's idea of the parts.
    labels = [
        *(leaves for leaves, _ in clusterings),
        _commonest(mesh.materials, shown),
        _commonest(pieces, shown),
        standing(mesh).astype(int),
    ]
    combined = np.ravel_multi_index(labels, [each.max() + 1 for each in labels])
    _, first, of_element = np.unique(combined, return_index=True, return_inverse=True)
    proposed = [unions[:, leaves[first]] for leaves, unions in clusterings]
    proposed += [each[first] == np.arange(1, each.max() + 1)[:, None] for each in labels[len(cuts) :]]
    regions = _worth_trying(np.vstack(proposed), np.bincount(of_element[shown], minlength=len(first)))

    of_pixel = np.full(np.shape(depths), -1)
    of_pixel[np.isfinite(depths)] = of_element[shown]
    low, high = samples.min(0), samples.max(0)
    places = (seen - low) / np.maximum(high - low, 1e-6)
    seams = mesh.seams(of_element, regions)
    return Segments(parts, of_element, of_pixel, regions, seams, places, np.abs(mesh.normals[shown, 1]))


def overlaps(regions: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """(regions, regions): the pixels of both over those of either. `pixels` has each segment's."""
    both = (regions * pixels) @ regions.T
    return both / (both.diagonal() + both.diagonal()[:, None] - both).clip(1)


def _worth_trying(proposed: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Without specks, the whole, and those that only add stray bits to a region that more cuts agree on."""
    regions, votes = np.unique(proposed, axis=0, return_counts=True)
    shares = regions @ pixels / pixels.sum()
    has_strays = (overlaps(regions, pixels) > _SAME) & (votes > votes[:, None]) & (shares < shares[:, None])
    return regions[(shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE) & ~has_strays.any(1)]


def _clustered(
    features: np.ndarray, units: np.ndarray, sizes: np.ndarray, shown: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each element's cluster of units that are alike, and (n, clusters) bool: the branches of their tree."""
    features = means(features, units, sizes)
    # The root gives a knob or a handle some voice beside a large panel.
    chances = 1 / np.sqrt(np.bincount(units[shown]) + len(shown) / 200)[units[shown]]
    voters = features[units[random.choice(shown, _VOTES, p=chances / chances.sum())]]
    tree = linkage(voters, "ward")
    levels = [fcluster(tree, count, "maxclust") for count in range(1, _CLUSTERS + 1)]
    _, first, leaves = np.unique(levels[-1], return_index=True, return_inverse=True)
    branches = np.unique([level[first] == name for level in levels for name in set(level)], axis=0)
    return leaves[KDTree(voters).query(features)[1]][units], branches


def _commonest(groups: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The groups that are seen most, numbered from 1. The elements of all others get 0."""
    most = np.argsort(-np.bincount(groups[shown]), kind="stable")[:_CLUSTERS]
    numbers = np.zeros(groups.max() + 1, int)
    numbers[most] = np.arange(1, len(most) + 1)
    return numbers[groups]


def _samples(parts: list[Part], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(n, 3) places on the surface that are not cut away, and the element of each."""
    starts = dict(zip(parts, np.cumsum([0, *(len(part.indices) for part in parts)]), strict=False))
    places, elements = [], []
    for spots in Surface(parts).scatter(_SAMPLES, random):
        assert spots.elements is not None
        there = shows(spots.part, paint(spots, PAINT_SIDE)[:, 3])
        places.append(spots.blend(spots.part.positions)[there])
        elements.append(spots.elements[there] + starts[spots.part])
    return np.concatenate(places), np.concatenate(elements)


def _surface_seen(camera: Camera, depth: np.ndarray) -> np.ndarray:
    """(n, 3): the place of each pixel that has a depth."""
    rows, columns = np.nonzero(np.isfinite(depth))
    across = (
        ((np.column_stack([columns, rows]) + 0.5) * 2 / len(depth) - 1) * (1, -1) * np.tan(camera.yfov / 2)
    )
    own = np.column_stack([across, -np.ones(len(rows))]) * depth[rows, columns, None]
    return own @ camera.pose[:3, :3].T + camera.pose[:3, 3]


def _features(mesh: Mesh, pieces: np.ndarray, units: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(elements, k). Left and right count as one, so that the legs or the arms end up together."""

    def outline(groups: np.ndarray) -> np.ndarray:
        middles = means(mesh.centres, groups, mesh.sizes)
        spans = np.sqrt(means(((mesh.corners - middles[groups, None]) ** 2).mean(1), groups, mesh.sizes))
        slant = spans / np.linalg.norm(spans, axis=1, keepdims=True).clip(1e-9)
        x, y, z = middles.T
        return np.column_stack([0.5 * np.abs(x), y, 0.3 * z, 1.5 * spans, 0.35 * slant])[groups]

    grey = mesh.colors.mean(1, keepdims=True)
    looks = random.normal(0, 0.25, (mesh.materials.max() + 1, 8))
    colors = np.column_stack([1.5 * grey, 3 * (mesh.colors - grey)])
    return np.column_stack([outline(units), outline(pieces), colors, looks[mesh.materials]])
