"""The ways of cutting a mesh into units. None fits every object, so all are tried."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from trimarf_assets.editing.mesh import Mesh, means

_LARGE = 0.1
"""The share of what is seen from which a connected piece may be more than one part."""
_PATCHES = 500
_SPECK = 0.01
_NARROW = 0.8
"""A patch is a part of its own once its smooth border is shorter than this times the root of its area."""
_TIPS = 8
_NECK = 3.3
"""Such a ratio, below which something sticks out. Along the zigzag of edges, a plain wall has 4 or more."""
_LAYERS, _FLOOR = 50, 0.1


def pieces_and_units(
    mesh: Mesh, shown: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """For each element its connected piece, and its unit in each cut. `shown` has each pixel's element."""
    if not mesh.has_faces:
        seeds = mesh.centres[random.choice(shown, _PATCHES)]
        return mesh.materials, [KDTree(seeds).query(mesh.centres)[1]]
    pieces = mesh.connected(mesh.materials)
    on_large = shown[np.bincount(pieces[shown])[pieces[shown]] > _LARGE * len(shown)]
    if not len(on_large):
        return pieces, [pieces] * 3
    large = [np.flatnonzero(pieces == piece) for piece in np.unique(pieces[on_large])]
    cuts = [
        *_at_valleys(mesh, pieces, on_large, random),
        *(at_turn(mesh, large, axis) for axis in (1, 2)),
        at_necks(mesh, large),
    ]
    return pieces, [pieces, *(np.unique(each, return_inverse=True)[1] for each in cuts)]


def at_turn(mesh: Mesh, large: list[np.ndarray], axis: int) -> np.ndarray:
    """Each large piece is cut across the axis, where that best parts the surface that faces along it.

    No valley lies between the seat, the back and the arms of a moulded chair.
    """
    beyond = np.zeros(len(mesh.sizes), bool)
    for members in large:
        members = members[np.argsort(mesh.levels[members, axis], kind="stable")]
        sizes, facing = mesh.sizes[members], mesh.normals[members, axis] ** 2
        surplus = np.cumsum(sizes * (facing - np.average(facing, weights=sizes)))
        beyond[members] = mesh.levels[members, axis] > mesh.levels[members[np.abs(surplus).argmax()], axis]
    return mesh.connected(beyond)


def at_necks(mesh: Mesh, large: list[np.ndarray]) -> np.ndarray:
    """What sticks out of a large piece, such as a handle or an arm, is cut off where its border is shortest.

    The borders tried are the lines of equal distance from each of the piece's tips.
    """
    a, b, lengths = mesh.neighbours
    count = len(mesh.sizes)
    steps = np.linalg.norm(mesh.centres[a] - mesh.centres[b], axis=1) + 1e-9
    graph, limbs = coo_array((steps, (a, b)), shape=(count, count)).tocsr(), np.zeros(count, int)
    for members in large:
        middle = np.average(mesh.centres[members], 0, mesh.sizes[members])
        remoteness = np.linalg.norm(mesh.centres[members] - middle, axis=1)
        for number in range(1, _TIPS + 1):
            distances = dijkstra(graph, False, members[remoteness.argmax()])[members]
            remoteness = np.minimum(remoteness, distances)
            order, ranks = members[np.argsort(distances, kind="stable")], np.full(count, len(members))
            ranks[order] = np.arange(len(order))
            opens, closes = (
                np.bincount(end(ranks[a], ranks[b]), lengths, len(order))[: len(order)]
                for end in (np.minimum, np.maximum)
            )
            areas = np.cumsum(mesh.sizes[order])
            is_limb = (areas > _SPECK * areas[-1]) & (areas < 0.4 * areas[-1])
            ratios = np.where(is_limb, np.cumsum(opens - closes) / np.sqrt(areas), np.inf)
            if ratios.min() < _NECK and not limbs[limb := order[: ratios.argmin() + 1]].any():
                limbs[limb] = number
    return mesh.connected(limbs)


def standing(mesh: Mesh) -> np.ndarray:
    """Flags on what reaches the floor from below the lowest broad, level surface.

    A chair's rear legs often go on to be its back, and are then not like its front legs.
    """
    if not mesh.has_faces:
        return np.zeros(len(mesh.sizes), bool)
    low, span = mesh.corners[..., 1].min(), max(np.ptp(mesh.corners[..., 1]), 1e-6)
    layers = ((mesh.levels[:, 1] - low) / span * _LAYERS).astype(int)
    broad = np.bincount(layers, mesh.sizes * mesh.normals[:, 1] ** 2)
    below = layers < (broad >= broad.max() / 2).argmax()
    pieces = mesh.connected(below)
    return np.isin(pieces, pieces[below & (mesh.corners[..., 1].min(1) < low + _FLOOR * span)])


def _at_valleys(
    mesh: Mesh, pieces: np.ndarray, on_large: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    """Two cuts of the large pieces into limbs, along creases and changes of colour."""
    a, b, lengths = mesh.neighbours
    shape = (len(mesh.sizes),) * 2
    # Parts meet in valleys. A piece that is wound inside out has them as ridges.
    outwards = np.einsum(
        "ij,ij->i", mesh.normals, mesh.centres - means(mesh.centres, pieces, mesh.sizes)[pieces]
    )
    winding = np.sign(np.bincount(pieces, outwards * mesh.sizes))[pieces[a]]
    step = mesh.centres[b] - mesh.centres[a]
    is_valley = winding * np.einsum("ij,ij->i", mesh.normals[a] - mesh.normals[b], step) > 0
    angles = np.arccos(np.einsum("ij,ij->i", mesh.normals[a], mesh.normals[b]).clip(-1, 1))
    valleys = angles * is_valley
    border = np.linalg.norm(mesh.colors[a] - mesh.colors[b], axis=1)
    costs = np.linalg.norm(step, axis=1) + 0.6 * valleys + 0.03 * angles + 0.25 * border + 1e-6
    seeds = np.unique(random.choice(on_large, _PATCHES))
    graph = coo_array((costs, (a, b)), shape=shape).tocsr()
    nearest = dijkstra(graph, False, seeds, return_predecessors=True, min_only=True)[2]

    patches, inside = np.searchsorted(seeds, nearest), nearest >= 0
    smooth = (lengths * np.exp(-((valleys / 0.5) ** 2)))[inside[a]]
    borders = coo_array((smooth, (patches[a[inside[a]]], patches[b[inside[a]]])), shape=(len(seeds),) * 2)
    turns = np.where(is_valley, -angles, angles) * lengths / 2
    curvature = (np.bincount(a, turns, shape[0]) + np.bincount(b, turns, shape[0])) / mesh.sizes
    looks = np.column_stack([mesh.colors, np.abs(mesh.normals[:, 1]), curvature])
    areas = np.bincount(patches[inside], mesh.sizes[inside])
    looks = means(looks[inside], patches[inside], mesh.sizes[inside])
    # Curvature parts a handle from its mug, but also a rounded rim from its sheet. So both are tried.
    cuts = (
        _joined((borders + borders.T).toarray(), areas.copy(), each)
        for each in (looks * [1, 1, 1, 1, 0], looks)
    )
    return [np.where(inside, pieces.max() + 1 + cut[patches], pieces) for cut in cuts]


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
