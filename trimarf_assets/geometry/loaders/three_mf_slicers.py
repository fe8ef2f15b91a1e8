"""What Bambu Studio, OrcaSlicer and PrusaSlicer keep beside a 3MF's meshes: filaments and modifiers."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trimarf_assets.geometry.loaders.three_mf_colors import from_hex, plain
from trimarf_assets.geometry.loaders.three_mf_xml import Attributes, parse
from trimarf_assets.geometry.scene import Material
from trimarf_assets.geometry.spelling import text

NOT_PRINTED = -1
"""In place of a filament's number, for a shape that only changes settings, cuts a hole or blocks supports."""


@dataclass
class _Piece:
    attributes: Attributes
    settings: Attributes = field(default_factory=dict)

    def filament(self, otherwise: int) -> int:
        if self.attributes.get("subtype", self.settings.get("volume_type", "ModelPart")) not in (
            "normal_part",
            "ModelPart",
        ):
            return NOT_PRINTED
        written = self.settings.get("extruder", "")
        return (int(written) if written.isdecimal() else 0) or otherwise


class Project:
    """`read` gives a file of the package, or no bytes. A plain 3MF has everything in filament 1."""

    def __init__(self, read: Callable[[str], bytes]) -> None:
        self.materials: list[Material | None] = [
            None,
            *(plain(from_hex(c)) if c else None for c in _colors(read)),
        ]
        """By filament."""
        self._objects: dict[str | None, list[_Piece]] = {}
        self._open = [_Piece({})]
        if data := read("Metadata/model_settings.config") or read("Metadata/Slic3r_PE_model.config"):
            parse([data], self._start)

    def filament(self, object_id: str, part_id: str | None, otherwise: int) -> int:
        """Of an object, or of one of its components."""
        whole, *pieces = self._objects.get(object_id, [_Piece({})])
        part = next(
            (piece for piece in pieces if part_id and piece.attributes.get("id") == part_id), _Piece({})
        )
        return part.filament(whole.filament(otherwise))

    def filaments(self, object_id: str, count: int, paint: dict[int, str], otherwise: int) -> np.ndarray:
        """(count,) int: that of each triangle of an object's mesh."""
        found = np.full(count, otherwise)
        for piece in self._objects.get(object_id, ()):
            if {"firstid", "lastid"} <= piece.attributes.keys():
                found[int(piece.attributes["firstid"]) : int(piece.attributes["lastid"]) + 1] = (
                    piece.filament(otherwise)
                )
        brushed = {code: _main_filament(code) for code in set(paint.values())}
        for place, code in paint.items():
            if brushed[code] and found[place] != NOT_PRINTED:
                found[place] = brushed[code]
        return found

    def _start(self, tag: str, values: Attributes) -> None:
        if tag == "object":
            self._open = self._objects[values.get("id")] = [_Piece({})]
        elif tag in ("part", "volume"):
            self._open.append(_Piece(values))
        elif tag == "metadata" and "key" in values:
            self._open[-1].settings[values["key"]] = values.get("value", "")
        elif tag == "plate":
            self._open = [_Piece({})]


def _colors(read: Callable[[str], bytes]) -> list[str]:
    if found := re.search(
        r'"filament_colour"\s*:\s*(\[[^]]*\])', text(read("Metadata/project_settings.config"))
    ):
        return [str(color) for color in json.loads(found[1])]
    settings = dict(re.findall(r"(?m)^; (\w+_colour) = (.*)", text(read("Metadata/Slic3r_PE.config"))))
    extruders, filaments = (
        [color.strip('" \r') for color in settings.get(name, "").split(";")]
        for name in ("extruder_colour", "filament_colour")
    )
    return [(extruders[n] if n < len(extruders) else "") or color for n, color in enumerate(filaments)]


def _main_filament(code: str) -> int:
    """The filament on most of a painted triangle, or 0 for its part's own.

    The code is a tree of hex digits, read from the end. A digit's low two bits count the sides on which
    the triangle is split. If none is, the high two give its filament, or with 3 leave that to the next digit.
    """
    digits = (int(digit, 16) for digit in reversed(code))
    shares: Counter[int] = Counter()
    waiting = [1 << 40]
    while waiting:
        share, (filament, splits) = waiting.pop(), divmod(next(digits, 0), 4)
        if splits:
            waiting += [share // (splits + 1)] * (splits + 1)
        else:
            shares[filament + (next(digits, 0) if filament == 3 else 0)] += share
    return shares.most_common(1)[0][0]
