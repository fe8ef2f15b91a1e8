"""Cutting a mesh into the segments that a named part may consist of, by its shape and colours alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from trimarf_assets.geometry.cameras import Camera
from trimarf_assets.geometry.color import to_srgb
from trimarf_assets.geometry.paint import paint, shows
from trimarf_assets.geometry.scene import Part
from trimarf_assets.geometry.surface import Spots, Surface, place_numbers

_CLUSTERS = 16
_LEAST_SHARE = 0.002
_SAMPLES = 60_000
_PAINT_SIDE = 128
"""So small that a texture's grain is averaged away."""
_LARGE = 0.1
"""The share of what is seen from which a connected piece may be more than one part."""
_PATCHES, _VOTES = 500, 1200
_SPECK = 0.01
_NARROW = 0.8
"""A patch is a part of its own once its smooth border is shorter than this times the root of its area."""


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
    random, mesh = np.random.default_rng(0), _Mesh(parts)
    samples, sampled = _samples(parts, random)
    seen = np.concatenate([_surface_seen(*view) for view in zip(cameras, depths, strict=True)])
    shown = mesh.under(seen, sampled[KDTree(samples).query(seen, 6)[1]])

    pieces, cuts = mesh.pieces_and_units(shown, random)
    clusterings = [
        _clustered(mesh.features(pieces, units, random), units, mesh.sizes, shown, random) for units in cuts
    ]
    # A file's materials and pieces are its maker's idea of the parts.
    labels = [
        *(leaves for leaves, _ in clusterings),
        _commonest(mesh.materials, shown),
        _commonest(pieces, shown),
    ]
    combined = np.ravel_multi_index(labels, [each.max() + 1 for each in labels])
    _, first, of_element = np.unique(combined, return_index=True, return_inverse=True)
    proposed = [unions[:, leaves[first]] for leaves, unions in clusterings]
    proposed += [each[first] == np.arange(1, each.max() + 1)[:, None] for each in labels[-2:]]
    regions = np.unique(np.vstack(proposed), axis=0)
    shares = regions @ np.bincount(of_element[shown], minlength=len(first)) / len(shown)
    regions = regions[(shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE)]

    of_pixel = np.full(np.shape(depths), -1)
    of_pixel[np.isfinite(depths)] = of_element[shown]
    low, high = samples.min(0), samples.max(0)
    places = (seen - low) / np.maximum(high - low, 1e-6)
    seams = mesh.seams(of_element, regions)
    return Segments(parts, of_element, of_pixel, regions, seams, places, np.abs(mesh.normals[shown, 1]))


def _clustered(
    features: np.ndarray, units: np.ndarray, sizes: np.ndarray, shown: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each element's cluster of units that are alike, and (n, clusters) bool: the branches of their tree."""
    features = _means(features, units, sizes)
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
        there = shows(spots.part, paint(spots, _PAINT_SIDE)[:, 3])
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


def _means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(groups, k) from (n, k)."""
    members = coo_array((weights, (groups, np.arange(len(groups))))).tocsr()
    return members @ values / members.sum(1).clip(1e-30)[:, None]


class _Mesh:
    """All the elements together."""

    def __init__(self, parts: list[Part]) -> None:
        middles = [_middles(part) for part in parts]
        self.corners = np.concatenate([part.positions[part.indices] for part in parts])
        self.centres = self.corners.mean(1)
        self.sizes = np.concatenate([part.sizes() for part in parts]).astype(float) + 1e-12
        self.materials = np.repeat(np.arange(len(parts)), [len(part.indices) for part in parts])
        self.colors = to_srgb(np.concatenate([paint(spots, _PAINT_SIDE)[:, :3] for spots in middles]))
        self.has_faces = parts[0].corners == 3
        self.normals = (
            np.concatenate([spots.normals() for spots in middles]) if self.has_faces else 0 * self.centres
        )

    def under(self, places: np.ndarray, nearby: np.ndarray) -> np.ndarray:
        """For (n, 3) places, the one of (n, k) elements, nearest first, in whose plane each lies."""
        heights = np.abs(
            np.einsum("nki,nki->nk", places[:, None] - self.centres[nearby], self.normals[nearby])
        )
        return nearby[np.arange(len(nearby)), (heights + 1e-4 * np.arange(nearby.shape[1])).argmin(1)]

    def pieces_and_units(
        self, shown: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """For each element its connected piece, and in each of a few cuts its unit: a piece or a limb."""
        if not self.has_faces:
            seeds = self.centres[random.choice(shown, _PATCHES)]
            return self.materials, [KDTree(seeds).query(self.centres)[1]]
        a, b, lengths = self._neighbours
        shape = (len(self.sizes),) * 2
        count, pieces = connected_components(coo_array((np.ones(len(a)), (a, b)), shape=shape), False)
        on_large = shown[np.bincount(pieces[shown])[pieces[shown]] > _LARGE * len(shown)]
        if not len(on_large):
            return pieces, [pieces] * 3

        # Parts meet in valleys. A piece that is wound inside out has them as ridges.
        outwards = np.einsum(
            "ij,ij->i", self.normals, self.centres - _means(self.centres, pieces, self.sizes)[pieces]
        )
        winding = np.sign(np.bincount(pieces, outwards * self.sizes))[pieces[a]]
        step = self.centres[b] - self.centres[a]
        is_valley = winding * np.einsum("ij,ij->i", self.normals[a] - self.normals[b], step) > 0
        angles = np.arccos(np.einsum("ij,ij->i", self.normals[a], self.normals[b]).clip(-1, 1))
        valleys = angles * is_valley
        border = np.linalg.norm(self.colors[a] - self.colors[b], axis=1)
        costs = np.linalg.norm(step, axis=1) + 0.6 * valleys + 0.03 * angles + 0.25 * border + 1e-6
        seeds = np.unique(random.choice(on_large, _PATCHES))
        graph = coo_array((costs, (a, b)), shape=shape).tocsr()
        nearest = dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)[2]

        patches, inside = np.searchsorted(seeds, nearest), nearest >= 0
        smooth = (lengths * np.exp(-((valleys / 0.5) ** 2)))[inside[a]]
        borders = coo_array((smooth, (patches[a[inside[a]]], patches[b[inside[a]]])), shape=(len(seeds),) * 2)
        turns = np.where(is_valley, -angles, angles) * lengths / 2
        curvature = (np.bincount(a, turns, shape[0]) + np.bincount(b, turns, shape[0])) / self.sizes
        looks = np.column_stack([self.colors, np.abs(self.normals[:, 1]), curvature])
        areas = np.bincount(patches[inside], self.sizes[inside])
        looks = _means(looks[inside], patches[inside], self.sizes[inside])
        # Curvature parts a handle from its mug, but also a rounded rim from its sheet. So both are tried.
        cuts = (
            _joined((borders + borders.T).toarray(), areas.copy(), each)
            for each in (looks * [1, 1, 1, 1, 0], looks)
        )
        limbs = [np.where(inside, count + cut[patches], pieces) for cut in cuts]
        storeys = self._storeys(pieces, np.unique(pieces[on_large]))
        return pieces, [pieces, *(np.unique(each, return_inverse=True)[1] for each in (*limbs, storeys))]

    def _storeys(self, pieces: np.ndarray, large: np.ndarray) -> np.ndarray:
        """Each large piece in two, at the height that best parts level surface from upright.

        No valley lies between the seat and the back of a moulded chair.
        """
        storeys = 2 * pieces
        for piece in large:
            members = np.flatnonzero(pieces == piece)
            members = members[np.argsort(self.centres[members, 1], kind="stable")]
            sizes, level = self.sizes[members], self.normals[members, 1] ** 2
            surplus = np.cumsum(sizes * (level - np.average(level, weights=sizes)))
            storeys[members] += self.centres[members, 1] > self.centres[members[np.abs(surplus).argmax()], 1]
        return storeys

    def seams(self, segments: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """As in `Segments`. `segments` has each element's."""
        if not self.has_faces:
            return np.zeros(len(regions))
        a, b, lengths = self._neighbours
        bend = np.linalg.norm(self.normals[a] - self.normals[b], axis=1)
        border = np.linalg.norm(self.colors[a] - self.colors[b], axis=1)
        plain = lengths * np.exp(-((bend / 0.5) ** 2) - (border / 0.2) ** 2)
        between = coo_array((plain, (segments[a], segments[b])), shape=(regions.shape[1],) * 2).tocsr()
        lengths = (regions @ (between + between.T) * ~regions).sum(1)
        return lengths / np.sqrt(regions @ np.bincount(segments, self.sizes))

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs of triangles of one material that share an edge, and its length."""
        places = place_numbers(self.corners.reshape(-1, 3)).reshape(-1, 3)
        ends = np.sort([places, np.roll(places, 1, 1)], 0)
        edges = (ends[0] * (places.max() + 1) + ends[1]).ravel()
        lengths = np.linalg.norm(self.corners - np.roll(self.corners, 1, 1), axis=2).ravel()
        order = np.argsort(edges, kind="stable")
        shared = np.diff(edges[order]) == 0
        first, second = order[:-1][shared], order[1:][shared]
        alike = self.materials[first // 3] == self.materials[second // 3]
        return first[alike] // 3, second[alike] // 3, lengths[first[alike]]

    def features(self, pieces: np.ndarray, units: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(elements, k). Left and right count as one, so that the legs or the arms end up together."""

        def outline(groups: np.ndarray) -> np.ndarray:
            middles = _means(self.centres, groups, self.sizes)
            spans = np.sqrt(_means(((self.corners - middles[groups, None]) ** 2).mean(1), groups, self.sizes))
            slant = spans / np.linalg.norm(spans, axis=1, keepdims=True).clip(1e-9)
            x, y, z = middles.T
            return np.column_stack([0.5 * np.abs(x), y, 0.3 * z, 1.5 * spans, 0.35 * slant])[groups]

        grey = self.colors.mean(1, keepdims=True)
        looks = random.normal(0, 0.25, (self.materials.max() + 1, 8))
        colors = np.column_stack([1.5 * grey, 3 * (self.colors - grey)])
        return np.column_stack([outline(units), outline(pieces), colors, looks[self.materials]])


def _joined(borders: np.ndarray, areas: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """For each patch, its limb. The patch that is most open to its neighbours joins one, until none is open.

    `borders` is (n, n): the length of smooth edge between two.
    `looks` is (n, 5): colour, levelness, curvature.
    """
    limbs = np.arange(len(areas))
    np.fill_diagonal(borders, 0)

    def ties_of(patch: int) -> np.ndarray:
        apart = np.abs(looks - looks[patch])
        color, level = np.linalg.norm(apart[:, :3], axis=1), apart[:, 3]
        bulge = apart[:, 4] / (np.abs(looks[:, 4]) + abs(looks[patch, 4]) + 3)
        alike = np.exp(-((color / 0.2) ** 2)) * _eased(level / 0.35, 0.3) * _eased(bulge / 0.4, 0.45)
        # A speck is a flower in the pattern or a bevel, and no part.
        is_speck = np.minimum(areas, areas[patch]) < _SPECK * areas.sum()
        return borders[patch] * np.where(is_speck, np.maximum(alike, 0.35), alike)

    ties = np.array([ties_of(patch) for patch in range(len(areas))])
    while (openness := ties.sum(1) / np.sqrt(areas)).max() > _NARROW:
        kept = int(ties[gone := int(openness.argmax())].argmax())
        looks[kept] = np.average(looks[[kept, gone]], 0, areas[[kept, gone]])
        areas[kept], areas[gone] = areas[kept] + areas[gone], 1e-12
        limbs[limbs == gone] = kept
        borders[kept] += borders[gone]
        borders[kept, [kept, gone]] = 0
        borders[:, kept] = borders[kept]
        borders[gone] = borders[:, gone] = ties[gone] = ties[:, gone] = 0
        ties[kept] = ties[:, kept] = ties_of(kept)
    return limbs


def _eased(distance: np.ndarray, least: float) -> np.ndarray:
    return least + (1 - least) * np.exp(-(distance**2))


def _middles(part: Part) -> Spots:
    weights = np.full(part.indices.shape, 1 / part.corners)
    return Spots(part, part.indices, weights, np.arange(len(weights)))
