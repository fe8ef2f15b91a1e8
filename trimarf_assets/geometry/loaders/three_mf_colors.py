"""The colours and textures of a 3MF mesh, from the groups of properties that its triangles pick from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from trimarf_assets.geometry.color import factor, rgba
from trimarf_assets.geometry.loaders.polygons import from_polygons
from trimarf_assets.geometry.loaders.three_mf_xml import Resource
from trimarf_assets.geometry.scene import Material, Part
from trimarf_assets.geometry.spelling import number
from trimarf_assets.geometry.textures import Picture, Texture, Wrap

_WRAPS: dict[str | None, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
_NOTHING = Resource("", {})
# Each material is a draw call, so a scan with one for every triangle gets vertex colours.
_MOST_MATERIALS = 256


def from_hex(written: str) -> list[float]:
    """sRGB and alpha, between 0 and 1, from #RRGGBB or #RRGGBBAA. White if it is neither."""
    found = re.fullmatch(r"#?((?:[0-9a-f]{2}){3,4})", written.strip().lower())
    return [byte / 255 for byte in bytes.fromhex(f"{found[1] if found else 'ffffff'}ff")[:4]]


def plain(color: list[float], name: str = "") -> Material:
    opacity = color[3] or 1.0
    alpha = "blend" if opacity < 1 else "opaque"
    return Material(color=factor(color, srgb=True), opacity=opacity, alpha=alpha, name=name)  # type: ignore[arg-type]


class Palette:
    """The groups of one model file. `picture` opens an image in the package."""

    def __init__(self, resources: dict[int, Resource], picture: Callable[[str], Picture]) -> None:
        self._resources = resources
        self._picture = picture
        self._tables: dict[int, np.ndarray] = {}

    def parts(self, mesh: Resource, positions: np.ndarray, faces: np.ndarray) -> Iterator[Part]:
        usual = [int(mesh.attributes.get("pid", -1)), *[int(mesh.attributes.get("pindex", 0))] * 3]
        picks = np.tile(usual, (len(faces), 1))
        own = np.array(mesh.properties, int).reshape(-1, 5)
        picks[own[:, 0]] = own[:, 1:]
        picks[picks[:, 0] < 0, 0] = usual[0]
        order = np.argsort(picks[:, 0], kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(picks[order, 0])) + 1):
            corners = faces[rows].ravel()
            look = self._look(int(picks[rows[0], 0]), picks[rows, 1:].ravel())
            yield from from_polygons(positions, np.full(len(rows), 3), corners, **look)

    def _look(self, group_id: int, picks: np.ndarray) -> dict:
        """The arguments of `from_polygons` for corners that pick these (c,) entries of a group."""
        group = self._resources.get(group_id, _NOTHING)
        if group.kind == "basematerials" and group.entries:
            used, chosen = np.unique(picks[::3].clip(0, len(group.entries) - 1), return_inverse=True)
            if len(used) <= _MOST_MATERIALS:
                entries = [group.entries[place] for place in used]
                materials = [plain(from_hex(e.get("displaycolor", "")), e.get("name", "")) for e in entries]
                return {"materials": materials, "chosen": chosen}
        layers = [(group_id, picks)]
        if group.kind == "multiproperties" and group.entries:
            chosen = self._table(group_id).take(picks, axis=0, mode="clip").astype(int)
            layers = list(zip(map(int, group.attributes.get("pids", "").split()), chosen.T, strict=True))
        blends = iter(group.attributes.get("blendmethods", "").split())
        colors, textured = None, None
        for depth, (layer_id, entries_picked) in enumerate(layers):
            layer, blend = self._resources.get(layer_id, _NOTHING), next(blends, "mix") if depth else "mix"
            if layer.kind == "multiproperties" or not len(table := self._table(layer_id)):
                continue
            values = table.take(entries_picked, axis=0, mode="clip")
            if layer.kind == "texture2dgroup":
                textured = {"uv": values, "materials": [self._textured(layer, colors)]}
            elif colors is None:
                colors = values[:, :3]
            elif blend == "multiply":
                colors = colors * values[:, :3]
            else:
                colors = colors + (values[:, :3] - colors) * values[:, 3:]
        return textured or ({} if colors is None else {"colors": rgba(colors, srgb=True)})

    def _table(self, group_id: int) -> np.ndarray:
        """A row for each entry of a group: its UV, its sRGB and alpha, or its pick from each layer."""
        if group_id in self._tables:
            return self._tables[group_id]
        group = self._resources.get(group_id, _NOTHING)
        table = self._tables[group_id] = np.empty((0, 4))  # In case the group names itself.
        if group.kind == "texture2dgroup":
            table = np.array(group.numbers).reshape(-1, 2)
        elif group.kind in ("basematerials", "colorgroup"):
            table = np.array([from_hex(e.get("displaycolor") or e.get("color", "")) for e in group.entries])
        elif group.kind == "multiproperties":
            table = _lists(group, "pindices", len(group.attributes.get("pids", "").split()))
        elif group.kind == "compositematerials" and len(
            bases := self._table(int(group.attributes.get("matid", -1)))
        ):
            mixed = bases.take(
                list(map(int, group.attributes.get("matindices", "0").split())), axis=0, mode="clip"
            )
            shares = _lists(group, "values", len(mixed)) + 1e-9  # Shares that are all zero count as equal.
            table = shares / shares.sum(1, keepdims=True) @ mixed
        self._tables[group_id] = table
        return table

    def _textured(self, group: Resource, below: np.ndarray | None) -> Material:
        image = self._resources.get(int(group.attributes.get("texid", -1)), _NOTHING).attributes
        wrap_u, wrap_v = (_WRAPS.get(image.get(name), "repeat") for name in ("tilestyleu", "tilestylev"))
        texture = Texture(
            self._picture(image.get("path", "")),
            wrap=(wrap_u, wrap_v),
            nearest=image.get("filter") == "nearest",
        )
        if below is not None:
            texture = replace(texture, picture=_Decal(texture.picture, below.mean(0)))
        return Material(color_map=texture)


class _Decal(Picture):
    """A picture laid over a colour, which shows where it is clear."""

    def __init__(self, picture: Picture, below: np.ndarray) -> None:
        super().__init__(picture.name, picture._read, picture._limits)
        self._below = np.append(below, 1).astype(np.float32) * 255

    def _decode(self, side: int) -> np.ndarray | None:
        if (pixels := super()._decode(side)) is None:
            return None
        laid = self._below + (pixels - self._below) * (pixels[..., 3:] / np.float32(255))
        laid[..., 3] = 255
        return laid.round().astype(np.uint8)


def _lists(group: Resource, name: str, width: int) -> np.ndarray:
    """(n, width): each entry's list of numbers, which may leave out its last zeros."""
    rows = [[*map(number, entry.get(name, "").split()), *[0] * width][:width] for entry in group.entries]
    return np.array(rows, float).reshape(len(rows), width)
