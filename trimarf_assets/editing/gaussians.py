"""An object as 3D Gaussians: from a mesh, to a PLY file, and back onto a mesh."""

import json
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_fill_holes, gaussian_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import logit

from trimarf_assets.errors import TrimarfError
from trimarf_assets.geometry.cells import cell_keys
from trimarf_assets.geometry.color import rgba, to_linear, to_srgb
from trimarf_assets.geometry.paint import paint, shows
from trimarf_assets.geometry.provenance import Provenance
from trimarf_assets.geometry.scene import CLAY, Material, Part
from trimarf_assets.geometry.surface import Spots, Surface
from trimarf_assets.geometry.textures import TEXTURE_SIDE, Picture

COUNT = 100_000

_HARMONIC = 0.28209479177387814
"""The first spherical harmonic, in whose units a splat file keeps colours."""
_LIGHT = np.array([0.36, 0.8, 0.48])
_NOTICEABLE = 0.04
"""The change of an sRGB colour, from 0 to 1, below which a triangle keeps its own material."""
_GRID = 128


@dataclass(frozen=True)
class Gaussians:
    """All (n, ...) float32."""

    positions: np.ndarray
    scales: np.ndarray
    """Standard deviations along their own three axes."""
    turns: np.ndarray
    """Unit quaternions, w first."""
    opacities: np.ndarray
    colors: np.ndarray
    """sRGB from 0 to 1, without light."""
    shades: np.ndarray
    """What a view multiplies each colour by, so that an editor sees the shape."""

    def ply(self, placement: np.ndarray, provenance: Provenance) -> bytes:
        """As splat viewers read it, with Y down. `placement` is as for `glb`."""
        placement = np.diag([1, -1, -1, 1]) @ placement
        scale = np.cbrt(np.linalg.det(placement[:3, :3]))
        turns = Rotation.from_matrix(placement[:3, :3] / scale) * Rotation.from_quat(
            self.turns[:, [1, 2, 3, 0]]
        )
        columns = {
            "x y z": self.positions @ placement[:3, :3].T + placement[:3, 3],
            "f_dc_0 f_dc_1 f_dc_2": (self.colors - 0.5) / _HARMONIC,
            "opacity": logit(self.opacities.clip(1e-4, 1 - 1e-4)),
            "scale_0 scale_1 scale_2": np.log(self.scales * scale),
            "rot_0 rot_1 rot_2 rot_3": turns.as_quat()[:, [3, 0, 1, 2]],
        }
        # Readers find the header's end, and what it lists, by searching it for words.
        about = json.dumps(provenance.as_extras(), separators=(",", ":")).replace(" ", r"\u0020")
        for word in ("end_header", "ascii", "element", "property"):
            about = about.replace(word, rf"\u{ord(word[0]):04x}{word[1:]}")
        header = [
            "ply",
            "format binary_little_endian 1.0",
            f"comment {about}",
            f"element vertex {len(self.scales)}",
        ]
        header += [f"property float {name}" for names in columns for name in names.split()]
        body = np.column_stack(list(columns.values())).astype("<f4").tobytes()
        return "\n".join([*header, "end_header", ""]).encode() + body


def from_mesh(parts: list[Part], count: int = COUNT) -> Gaussians:
    """About `count` discs that lie on the surface and just close it. Points and lines become balls."""
    surface, found = Surface(parts), []
    has_faces = surface.corners == 3
    for spots in surface.scatter(3 * count, np.random.default_rng(0)):
        color, material = paint(spots, TEXTURE_SIDE), spots.part.material or CLAY
        alpha = color[:, 3] if material.alpha == "blend" else np.ones(len(color))
        normals = spots.normals() if has_faces else np.tile(_LIGHT, (len(color), 1))
        columns = [
            spots.blend(spots.part.positions),
            normals,
            color[:, :3],
            alpha * (1 - 0.8 * material.transmission),
        ]
        found.append(np.column_stack(columns)[shows(spots.part, color[:, 3])])
    rows = np.random.default_rng(0).permutation(np.nan_to_num(np.concatenate(found)))
    # One in each cell of a grid, as random places leave gaps.
    spacing = (1.3 * surface.size / count) ** 0.5 if has_faces else 1.5 / count**0.5
    rows = rows[np.unique(cell_keys(rows[:, :3], spacing), return_index=True)[1]].astype(np.float32)
    positions, normals, colors, alpha = rows[:, :3], rows[:, 3:6], rows[:, 6:9], rows[:, 9]
    if not has_faces:
        spacing = max(
            spacing, float(np.median(KDTree(positions).query(positions, 4)[0][:, -1].clip(max=0.1)))
        )
    normals *= np.where(normals[:, 2:] < 0, -1, 1)
    # The shortest turn from +Z to the normal.
    turns = np.column_stack([1 + normals[:, 2], -normals[:, 1], normals[:, 0], 0 * alpha])
    return Gaussians(
        positions,
        np.tile(
            np.float32(0.7 * spacing) * np.array([1, 1, 0.1 if has_faces else 1], np.float32), (len(rows), 1)
        ),
        turns / np.linalg.norm(turns, axis=1, keepdims=True),
        # Several overlap everywhere, so each has only a share of a clear surface's opacity.
        np.where(alpha > 0.95, 0.99, 0.4 * alpha).astype(np.float32),
        to_srgb(colors),
        (0.62 + 0.38 * np.abs(normals @ _LIGHT)).astype(np.float32),
    )


def onto_mesh(parts: list[Part], before: Gaussians, after: Gaussians) -> list[Part]:
    """The parts, with the Gaussians' change of colour. Where there is one, vertex colours replace the map."""
    tree, change = KDTree(before.positions), after.colors - before.colors
    longest = 2.5 * float(before.scales.max())

    def change_at(places: np.ndarray) -> np.ndarray:
        return change[tree.query(places, min(3, len(change)))[1].reshape(len(places), -1)].mean(1)

    result = []
    for part in parts:
        fine, origins = _divided(part, longest)
        changes = change_at(fine.positions)
        is_changed = np.zeros(len(part.indices), bool)
        is_changed[origins[(np.abs(changes).max(1) > _NOTICEABLE)[fine.indices].any(1)]] = True
        if not is_changed.all():
            result.append(part.keep(~is_changed))
        if is_changed.any():
            result.append(_in_vertex_colors(fine, changes).keep(is_changed[origins]))
    return result


def _in_vertex_colors(part: Part, changes: np.ndarray) -> Part:
    material, vertices = part.material or CLAY, np.arange(len(part.positions))[:, None]
    old = paint(Spots(part, vertices, np.ones(vertices.shape)), TEXTURE_SIDE // 4)
    colors = rgba(to_linear(to_srgb(old[:, :3]) + changes), srgb=False)
    colors[:, 3] = 1 if part.colors is None else part.colors[:, 3]
    texture = material.color_map if material.alpha != "opaque" else None
    if texture and (pixels := texture.picture.pixels(TEXTURE_SIDE)) is not None:  # It still cuts out.
        texture = replace(texture, picture=Picture.of(pixels | np.array([255, 255, 255, 0], np.uint8)))
    plain = {"emission": (0.0, 0.0, 0.0), "emission_map": None, "specular_map": None}
    material = replace(material, color=(1.0, 1.0, 1.0), color_map=texture, **plain)  # type: ignore[arg-type]
    return replace(part, material=material, colors=colors)


def _divided(part: Part, longest: float) -> tuple[Part, np.ndarray]:
    """With each triangle halved until no edge is longer, and for each new triangle its old one."""
    origins = np.arange(len(part.indices))
    while part.corners == 3:
        corners = part.positions[part.indices]
        lengths = np.linalg.norm(corners - np.roll(corners, -1, 1), axis=2)
        # A sliver would be halved without end, and has no room for a colour anyway.
        if not (is_long := (lengths.max(1) > longest) & (part.sizes() > longest**2 / 40)).any():
            break
        a, b, c = np.take_along_axis(part.indices, (lengths.argmax(1)[:, None] + [0, 1, 2]) % 3, 1)[is_long].T
        count = len(part.positions)
        edges, middles = np.unique(
            np.minimum(a, b).astype(np.int64) * count + np.maximum(a, b), return_inverse=True
        )
        ends, middles = np.divmod(edges, count), middles + count
        part = replace(
            part,
            positions=_with_middles(part.positions, ends),
            indices=np.vstack([part.indices[~is_long], np.c_[a, middles, c], np.c_[middles, b, c]]),
            normals=None if part.normals is None else _with_middles(part.normals, ends),
            colors=None if part.colors is None else _with_middles(part.colors, ends),
            uvs={number: _with_middles(uv, ends) for number, uv in part.uvs.items()},
        )
        origins = np.concatenate([origins[~is_long], origins[is_long], origins[is_long]])
    return part, origins


def _with_middles(values: np.ndarray, ends: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return np.vstack([values, (values[ends[0]] + values[ends[1]]) / 2])


def to_mesh(gaussians: Gaussians) -> Part:
    """The skin of Gaussians that have moved, with their colours: marching cubes on their density."""
    from skimage.measure import marching_cubes

    if (solid := gaussians.opacities > 0.1).sum() < 4:
        raise TrimarfError("The Gaussians have faded away, and leave no surface. Try other words.")
    positions, reach = gaussians.positions[solid], float(np.median(gaussians.scales[solid].max(1)))
    low = positions.min(0) - 4 * reach - 0.05
    cell = (positions.max(0) + 4 * reach + 0.05 - low).max() / _GRID
    density = np.zeros((_GRID + 1,) * 3)
    np.add.at(density, tuple(np.rint((positions - low) / cell).astype(int).T), gaussians.opacities[solid])
    density = gaussian_filter(density, max(reach / cell, 0.8))
    level = 0.4 * np.median(density[tuple(np.rint((positions - low) / cell).astype(int).T)])
    density[binary_fill_holes(density > level) & (density <= level)] = 2 * level
    vertices, faces, normals, _ = marching_cubes(density, level, gradient_direction="ascent")
    vertices = (vertices * cell + low).astype(np.float32)
    colors = gaussians.colors[solid][KDTree(positions).query(vertices, 4)[1]].mean(1)
    return Part(vertices, faces, Material(), normals, colors=rgba(colors, srgb=True))
