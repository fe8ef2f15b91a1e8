"""Made-up examples for the traits: bare shapes, groups, places, wrecked meshes, and scans with a base.

A recipe names its kind under `trait`, the objects that it uses under `of`, and a `seed`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import trimesh
from compose_objects import DYES, linear, moved, slab, stood
from scipy.ndimage import gaussian_filter

from trimarf_assets.geometry.scene import Material, Part, bounds

Pieces = list[list[Part]]
Random = np.random.Generator


def shape(pieces: Pieces, random: Random) -> list[Part]:
    sides, make = int(random.choice([6, 12, 32, 64])), trimesh.creation
    kinds = [
        make.box(),
        make.box(random.uniform(0.1, 1, 3)),
        make.icosphere(int(random.integers(4))),
        make.uv_sphere(count=[16, 16]),
        make.cylinder(0.5, random.uniform(0.2, 3), sides),
        make.cone(0.5, random.uniform(0.5, 2), sides),
        make.cone(0.5, random.uniform(0.4, 1), int(random.choice([3, 4]))),
        make.torus(1, random.uniform(0.15, 0.5)),
        make.torus(1, random.uniform(0.1, 0.6), int(random.integers(8, 20)), int(random.integers(4, 10))),
        make.uv_sphere(count=[4, 6]),
        _rounded(make.box(random.uniform(0.5, 1, 3))),
        _rounded(make.cylinder(0.5, random.uniform(0.5, 2))),
        make.capsule(random.uniform(0.5, 2), 0.5),
        trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]]),
    ]
    mesh = kinds[random.integers(len(kinds))]
    while random.random() < 0.4 and len(mesh.faces) < 5000:
        mesh = mesh.subdivide().subdivide()
    upright, askew = np.eye(3)[[1, 2, 0]], trimesh.transformations.random_rotation_matrix(random.random(3))
    turn = [upright, upright, upright, np.eye(3), askew[:3, :3]][random.integers(5)]
    paint = Material(color=linear(random.choice(DYES))) if random.random() < 0.6 else None
    return [Part((mesh.vertices @ turn.T).astype(np.float32), mesh.faces.astype(np.int32), paint)]


def _rounded(mesh: trimesh.Trimesh) -> trimesh.Trimesh:
    ball = trimesh.creation.icosphere(1, 0.05)
    return trimesh.convex.convex_hull((mesh.vertices[:, None] + ball.vertices).reshape(-1, 3))


def display(pieces: Pieces, random: Random) -> list[Part]:
    """Rows of things one above another, as on a wall or in a catalogue."""
    columns, rows, gap = random.integers(1, 6), random.integers(2, 5), random.uniform(1.1, 1.6)
    parts = []
    for number, (x, y) in enumerate(np.ndindex(columns, rows)):
        piece = stood(pieces[number % len(pieces)], 1, 0)[0]
        parts += moved(piece, np.eye(3), np.array([x, y, 0]) * gap)
    return parts


def several(pieces: Pieces, random: Random) -> list[Part]:
    """In a row or a grid along any bearing, from touching to far apart."""
    gap, facing = random.choice([0, 0.03, 0.1, 0.25, 0.6]), random.choice([0, 0, 0, 90])
    is_tidy, width = random.random() < 0.6, len(pieces) if len(pieces) < 4 else -(-len(pieces) // 2)
    parts, x, z, depth = [], 0.0, 0.0, 0.0
    for number, piece in enumerate(pieces):
        if number and number % width == 0:
            x, z = 0.0, z + depth + gap
        size, degrees = (1, facing) if is_tidy else (random.uniform(0.5, 1), random.uniform(0, 360))
        piece, extents = stood(piece, size, degrees)
        parts += moved(piece, np.eye(3), np.array([x + extents[0] / 2, 0, z + extents[2] / 2]))
        x, depth = x + extents[0] + gap, max(depth, extents[2])
    return stood(parts, 1, random.choice([0, 0, 90, random.uniform(0, 360)]))[0]


def place(pieces: Pieces, random: Random) -> list[Part]:
    """A floor with up to four walls and now and then a ceiling, and things strewn over it."""
    (x, z), height, thick = random.uniform(0.7, 1.3, 2), random.uniform(0.5, 1.8), random.uniform(0.01, 0.15)
    floor, paint = random.choice(DYES, 2)
    shell = [
        slab((-x, -thick, -z), (x, 0, z), floor),
        slab((-x - thick, 0, -z - thick), (x, height, -z), paint),
        slab((-x - thick, 0, -z), (-x, height, z), paint),
        slab((x, 0, -z), (x + thick, height, z), paint),
        slab((-x, height, -z), (x, height + thick, z), paint),
        slab((-x, 0, z), (x, height, z + thick), paint),
    ]
    walls = random.choice([0, 0, 2, 2, 2, 3, 4, 5])
    parts = shell[: 1 + walls] if walls < 5 else [*shell[:4], shell[5]]
    for piece in pieces:
        piece, extents = stood(piece, random.uniform(0.3, 0.9), 90 * random.integers(4))
        spot = random.uniform(-1.5, 1.5, 3).clip(-1, 1) * (np.array([x, 0, z]) - extents / 2) * (1, 0, 1)
        parts += moved(piece, np.eye(3), spot)
    return stood(parts, 1, 90 * random.integers(4))[0]


def wreck(pieces: Pieces, random: Random) -> list[Part]:
    """With holes, cut down to a scrap, crumpled, spiked, or blown apart."""
    kind, wrecked = random.integers(5), []
    across, waves = random.normal(size=3), random.normal(size=(3, 3)) * 9
    middles = np.concatenate([part.positions[part.indices].mean(1) for part in pieces[0]])
    cut = np.quantile(middles @ across, 0.8)
    for part in pieces[0]:
        count, positions = len(part.indices), part.positions
        if kind == 0:
            part = part.keep(random.random(count) < 0.4)
        elif kind == 1:
            part = part.keep(positions[part.indices].mean(1) @ across > cut)
        elif kind == 2:
            bent = positions + 0.1 * np.sin(positions @ waves) + random.normal(0, 0.02, positions.shape)
            part = replace(part, positions=bent, normals=None)
        elif kind == 3:
            flung = random.random((len(positions), 1)) < 0.03
            part = replace(part, positions=positions + flung * random.normal(0, 0.5, positions.shape))
        else:
            corners = part.indices.ravel()
            part = Part(
                positions[corners] + random.normal(0, 0.1, (count, 3)).repeat(3, 0),
                np.arange(3 * count).reshape(-1, 3),
                part.material,
                uvs={number: uv[corners] for number, uv in part.uvs.items()},
            )
        wrecked.append(part)
    return [part for part in wrecked if len(part.indices)]


def based(pieces: Pieces, random: Random) -> list[Part]:
    """On a bumpy, mottled patch of ground with a ragged edge."""
    piece, side = stood(pieces[0], 1, random.uniform(0, 360))[0], 90

    def noise(blur: float) -> np.ndarray:
        field = gaussian_filter(random.normal(size=(side, side)), blur).ravel()
        return field / field.std()

    reach = np.abs(bounds(piece)[:, [0, 2]]).max() + random.uniform(0.1, 0.5)
    x, z = np.mgrid[-1.3 : 1.3 : side * 1j, -1.3 : 1.3 : side * 1j].reshape(2, -1)
    inside = np.linalg.norm([x, z], random.choice([2, 8]), axis=0) + random.uniform(0, 0.1) * noise(4) < 1
    first = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = np.concatenate([first + np.array(steps) for steps in ([0, 1, side], [1, side + 1, side])])
    tint = linear(random.choice(["gray", "tan", "darkolivegreen", "sienna", "lightgray", "burlywood"]))
    shade = (0.6 + 0.12 * noise(0.6) + 0.1 * noise(5)).clip(0.05, 1)
    ground = Part(
        np.column_stack([x * reach, random.uniform(0.002, 0.012) * noise(3), z * reach]),
        faces,
        colors=np.column_stack([np.outer(shade, tint), np.ones(side**2)]),
    )
    return [*piece, ground.keep(inside[faces].all(1))]


def compose(made: dict[str, Any], pieces: Pieces) -> list[Part]:
    recipes = {recipe.__name__: recipe for recipe in (shape, display, several, place, wreck, based)}
    parts = recipes[made["trait"]](pieces, np.random.default_rng(made["seed"]))
    return [replace(part, material=None, colors=None) for part in parts] if "bare" in made else parts
