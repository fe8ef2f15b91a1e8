"""Builds the objects in resources/samples that `trimarf demo` captions.

python tools/make_samples.py
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from trimesh import Trimesh, creation
from trimesh.transformations import rotation_matrix

from trimarf_assets.geometry.color import factor

FOLDER = Path(__file__).parents[1] / "resources" / "samples"

Point = Sequence[float]
Pieces = dict[str, list[Trimesh]]
"""Shapes by their sRGB colour. Y is up and +Z is the front."""


def box(size: Point, centre: Point) -> Trimesh:
    return creation.box(size).apply_translation(centre)


def rod(radius: float, start: Point, end: Point) -> Trimesh:
    return creation.cylinder(radius, segment=[start, end], sections=20)


def ball(radii: Point, centre: Point) -> Trimesh:
    return creation.icosphere(2).apply_scale(radii).apply_translation(centre)


def turned(profile: Sequence[Point]) -> Trimesh:
    """A lathe's work, from (radius, height) pairs that run upwards on the outside."""
    return creation.revolve(profile, sections=32).apply_transform(rotation_matrix(-np.pi / 2, (1, 0, 0)))


def tube(path: np.ndarray, radii: np.ndarray | float) -> Trimesh:
    """Along (n, 2) points in the XY plane."""
    along = np.gradient(path, axis=0)
    across = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True)
    angles, widths = np.linspace(0, 2 * np.pi, 12, endpoint=False), np.broadcast_to(radii, len(path))[:, None]
    flat = path[:, None] + across[:, None] * (widths * np.cos(angles))[..., None]
    vertices = np.dstack([flat, widths * np.sin(angles)]).reshape(-1, 3)
    here = np.arange(len(vertices) - 12)
    beside = here - here % 12 + (here + 1) % 12
    return Trimesh(
        vertices, np.vstack([np.c_[here, beside, beside + 12], np.c_[here, beside + 12, here + 12]])
    )


def arc(centre: Point, radii: Point, start: float, end: float) -> np.ndarray:
    angles = np.radians(np.linspace(start, end, 20))
    return np.add(centre, np.column_stack([np.cos(angles), np.sin(angles)]) * radii)


def teapot() -> Pieces:
    steps = np.linspace(0, 1, 14)
    spout = np.column_stack([0.8 + 0.85 * steps, 0.5 + 0.85 * steps**2 * (3 - 2 * steps)])
    body = turned([(0, 0), (0.6, 0), *arc((0, 0.72), (1, 0.78), -58, 58), (0, 1.38)])
    handle = tube(arc((-0.95, 0.75), (0.55, 0.42), 70, 290), 0.08)
    lid = turned([(0, 1.38), *arc((0, 1.38), (0.55, 0.2), 0, 90)])
    return {"#1f5fc4": [body, handle, tube(spout, 0.24 - 0.15 * steps), lid, ball([0.12] * 3, (0, 1.66, 0))]}


def chair() -> Pieces:
    legs = [box((0.09, 0.9, 0.09), (x, 0.45, 0.42)) for x in (-0.42, 0.42)]
    posts = [box((0.09, 2, 0.09), (x, 1, -0.42)) for x in (-0.42, 0.42)]
    rails = [box((0.05, 0.06, 0.84), (x, 0.35, 0)) for x in (-0.42, 0.42)]
    slats = [box((0.84, 0.16, 0.05), (0, y, -0.42)) for y in (1.3, 1.58, 1.86)]
    return {"#9a6232": [*legs, *posts, *rails, *slats, box((1, 0.08, 1), (0, 0.92, 0))]}


def truck() -> Pieces:
    axles = [(side, z) for side in (-1, 1) for z in (-1.15, 1.15)]
    bed = [box((0.08, 0.4, 1.7), (x, 1.15, -1.05)) for x in (-0.76, 0.76)]
    body = [box((1.6, 0.6, 3.8), (0, 0.7, 0)), box((1.5, 0.75, 1.2), (0, 1.37, 0.35))]
    hubs = [rod(0.22, (0.7 * side, 0.42, z), (0.9 * side, 0.42, z)) for side, z in axles]
    return {
        "#d21f1f": [*body, *bed, box((1.6, 0.4, 0.08), (0, 1.15, -1.86))],
        "#2c4458": [box((1.52, 0.45, 0.9), (0, 1.4, 0.35)), box((1.3, 0.45, 1.22), (0, 1.4, 0.35))],
        "#1c1c1c": [
            *(rod(0.42, (0.55 * side, 0.42, z), (0.88 * side, 0.42, z)) for side, z in axles),
            box((0.8, 0.26, 0.04), (0, 0.78, 1.9)),
        ],
        "#c8c8c8": [*hubs, *(box((1.66, 0.16, 0.16), (0, 0.46, z)) for z in (-1.92, 1.92))],
        "#ffe9a0": [rod(0.13, (x, 0.78, 1.85), (x, 0.78, 1.94)) for x in (-0.6, 0.6)],
    }


def mushroom() -> Pieces:
    spots = []
    for number in range(22):
        rise, around = np.arcsin(0.15 + 0.85 * number / 22), number * 2.4
        centre = (np.cos(rise) * np.cos(around), 1.1 + 0.7 * np.sin(rise), np.cos(rise) * np.sin(around))
        out = np.subtract(centre, (0, 1.1, 0)) / (1, 0.49, 1)
        spot = ball((0.12, 0.12, 0.025), (0, 0, 0)).apply_transform(
            trimesh.geometry.align_vectors((0, 0, 1), out)
        )
        spots.append(spot.apply_translation(centre))
    stem = turned([(0, 0), (0.3, 0), (0.38, 0.08), (0.38, 0.25), (0.3, 0.7), (0.27, 1.15), (0, 1.15)])
    return {"#d8261c": [turned([(0, 1.1), *arc((0, 1.1), (1, 0.7), 0, 90)])], "#efe4cc": [stem, *spots]}


def tree() -> Pieces:
    tiers = [turned([(0, y), (1.1 - 0.32 * y, y), (0, y + 1.1)]) for y in (0.5, 1.0, 1.5, 2.0)]
    return {"#22803a": tiers, "#6b4424": [rod(0.17, (0, -0.45, 0), (0, 0.6, 0))]}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for build in (chair, mushroom, teapot, tree, truck):
        scene = trimesh.Scene()
        for color, shapes in build().items():
            mesh = trimesh.graph.smooth_shade(
                trimesh.util.concatenate(shapes), np.radians(40), facet_minarea=None
            )
            linear = factor(np.frombuffer(bytes.fromhex(color[1:]), np.uint8) / 255, srgb=True)
            look = trimesh.visual.material.PBRMaterial(
                baseColorFactor=(*linear, 1.0), metallicFactor=0, roughnessFactor=0.45
            )
            mesh.visual = trimesh.visual.TextureVisuals(material=look)
            scene.add_geometry(mesh)
        scene.export(FOLDER / f"{build.__name__}.glb", include_normals=True)


if __name__ == "__main__":
    main()
