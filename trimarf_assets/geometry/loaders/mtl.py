"""MTL files as exporters write them, rewritten in the one form that ufbx reads."""

import math
import re
from contextlib import suppress

import numpy as np

from trimarf_assets.geometry.color import is_neutral
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.references import MTL_MAP, mtl_lines
from trimarf_assets.geometry.side_files import find
from trimarf_assets.geometry.spelling import number, text
from trimarf_assets.geometry.textures import Picture, Texture, from_bottom_left

_COLORS = ("Kd", "Ka", "Ke", "Ks")
_MAPS = ("map_Kd", "map_Ka", "map_Ke", "map_d", "map_Pm", "map_Pr", "map_bump", "bump", "norm")
_KEYWORDS = {word.lower(): word for word in (*_COLORS, "Ns", "Pr", "Pm", "d", "Tr", *_MAPS)} | {
    "map_opacity": "map_d",
    "map_emissive": "map_Ke",
}

Statements = dict[str, list[float]]
"""A material's values by keyword. A map's one value is its place in `Library.textures`."""


def plain_name(name: bytes) -> str:
    return " ".join(text(name).split())


class Library:
    """The materials of all an OBJ's MTL files."""

    def __init__(self, bundle: Bundle, paths: list[str]) -> None:
        self._bundle = bundle
        self.textures: list[Texture] = []
        self.materials: dict[str, Statements] = {}
        for path in paths:
            self._read(path)
        self.materials = {name: self._meant(found) for name, found in self.materials.items()}
        self._folded = {name.casefold(): name for name in self.materials}

    def called(self, name: str) -> str | None:
        """The material that `usemtl` means by this name."""
        return name if name in self.materials else self._folded.get(name.casefold())

    def only(self) -> str | None:
        """The one material, or the one with a picture: what faces that name none were meant to have."""
        for keyword in ("map_Kd", "Kd"):
            if names := [name for name, found in self.materials.items() if keyword in found]:
                return names[0] if len(names) == 1 else None
        return None

    def written(self, names: list[str | None]) -> bytes:
        """These materials, each named by its place in the list."""
        lines = []
        for place, name in enumerate(names):
            lines.append(f"newmtl {place}")
            statements = {} if name is None else self.materials[name]
            lines += [" ".join([keyword, *map(str, values)]) for keyword, values in statements.items()]
        return "\n".join([*lines, ""]).encode()

    def _read(self, path: str) -> None:
        name = ""
        for line in mtl_lines(self._bundle.store, path).splitlines():
            word, rest = (*line.split(None, 1), b"", b"")[:2]
            if word.lower() == b"newmtl":
                name = plain_name(rest)
            elif (keyword := _KEYWORDS.get(text(word).lower())) and (
                values := self._values(keyword, line, path)
            ):
                self.materials.setdefault(name, {})[keyword] = values

    def _values(self, keyword: str, line: bytes, path: str) -> list[float]:
        if keyword in _MAPS:
            if not (found := MTL_MAP.match(line)):
                return []
            if keyword == "map_Ka" and not find(self._bundle.store, path, text(found[3])):
                return []
            matrix = np.column_stack([np.diag(_option(found[2], b"-s", 1)), _option(found[2], b"-o", 0)])
            picture = self._bundle.picture(text(found[3]), owner=path)
            if "bump" in keyword and not picture.tiles:
                picture = _Bump(picture)
            self.textures.append(Texture(picture, transform=from_bottom_left(matrix)))
            return [len(self.textures) - 1]
        values = _numbers(line.partition(b"#")[0])
        if keyword not in _COLORS or not values:
            return values[:1]
        color = (values * 3)[:3] if len(values) < 3 else values[:3]  # One value is a grey.
        return [value / 255 for value in color] if keyword == "Kd" and max(color) > 4 else color

    @staticmethod
    def _meant(found: Statements) -> Statements:
        ambient, clear = found.pop("Ka", None), found.pop("Tr", None)
        # Some exporters write Tr as the opposite of d, and others as its copy, so d comes first.
        if clear and "d" not in found:
            found["d"] = [min(max(1 - clear[0], 0), 1)]
        if "Kd" not in found and ambient and not is_neutral(ambient):
            found["Kd"] = ambient
        return found


class _Bump(Picture):
    """Blender writes normal maps as bump maps. A real one holds heights, and is left out."""

    def __init__(self, picture: Picture) -> None:
        super().__init__(picture.name, picture._read, picture._limits)
        self._picture = picture

    def _decode(self, side: int) -> np.ndarray | None:
        if (pixels := self._picture.pixels(side)) is None:
            return None
        red, green, blue = pixels[::4, ::4, :3].mean((0, 1))
        return pixels if blue > max(red, green) + 30 else None


def _numbers(words: bytes) -> list[float]:
    found = []
    for word in text(words).split():
        with suppress(ValueError):
            found.append(number(word.rstrip(",")))
    return found if all(map(math.isfinite, found)) else []


def _option(options: bytes, flag: bytes, default: float) -> list[float]:
    """The u and v of a map's scale or offset."""
    given = re.search(flag + rb"((?:\s+[-+.,\d]+(?!\S))+)", options)
    return [*(_numbers(given[1]) if given else ()), default, default][:2]
