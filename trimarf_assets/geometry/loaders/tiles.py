"""UDIM textures: one picture for each unit square of the UVs, numbered from 1001 in rows of ten."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from trimarf_assets.geometry.scene import Model, Part
from trimarf_assets.geometry.textures import Texture

# With more faces than this off the tiles, the UVs repeat one picture that only has a tile's name.
_MOST_OUTSIDE = 0.1


def by_tile(model: Model) -> Model:
    """With a part for each tile, whose material has that tile's pictures."""
    return replace(model, parts=[piece for part in model.parts for piece in _pieces(part)])


def _pieces(part: Part) -> Iterator[Part]:
    maps = part.material.maps if part.material else {}
    tiled = {name: texture for name, texture in maps.items() if texture.picture.tiles}
    if not (part.material and tiled and part.uvs and len(part.indices)):
        yield part
        return
    first = next(iter(tiled.values()))
    uv = part.uvs.get(first.uv_set, next(iter(part.uvs.values())))
    middles = np.nan_to_num(uv.take(part.indices, axis=0, mode="clip").mean(1))
    matrix = np.reshape(first.transform, (2, 3))
    u, down = (middles @ matrix[:, :2].T + matrix[:, 2]).T
    column, row = np.floor(u), np.floor(1 - down)
    numbers = np.where((column >= 0) & (column < 10), 1001 + column + 10 * row, 0)
    numbers[~np.isin(numbers, list(first.picture.tiles))] = 0
    if (numbers == 0).mean() > _MOST_OUTSIDE:
        yield part
        return
    for number in np.unique(numbers).astype(int).tolist():
        changes: dict[str, Any] = {name: _tile(texture, number) for name, texture in tiled.items()}
        yield replace(part.keep(numbers == number), material=replace(part.material, **changes))


def _tile(texture: Texture, number: int) -> Texture:
    if number not in texture.picture.tiles:
        return texture
    row, column = divmod(number - 1001, 10)
    moved = np.add(texture.transform, (0, 0, -column, 0, 0, row))
    return replace(texture, picture=texture.picture.tiles[number], transform=tuple(moved.tolist()))
