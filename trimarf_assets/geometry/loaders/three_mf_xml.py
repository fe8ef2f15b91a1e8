"""The model files in a 3MF package, read as a stream: a tree of their XML would take ten times the memory."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.parsers import expat

import numpy as np

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import check_triangles
from trimarf_assets.geometry.spelling import number
from trimarf_assets.settings.geometry import Limits

Attributes = dict[str, str]

_RUN = re.compile(
    rb'<(?:vertex x="N" y="N" z="N" ?/>\s*+<){16,}+'.replace(b"N", rb"[-+.\deE]++")
    + rb'|<(?:triangle v1="\d++" v2="\d++" v3="\d++" ?/>\s*+<){16,}+'
)
"""Plain vertices or triangles in a row, up to the start of the next tag."""
_DIGITS = bytes(byte if chr(byte) in "0123456789+-.eE" else ord(" ") for byte in range(256))


@dataclass
class Resource:
    """An object, a texture or a group of properties."""

    kind: str
    attributes: Attributes
    entries: list[Attributes] = field(default_factory=list)
    """An object's components, or a group's colours."""
    numbers: array = field(default_factory=lambda: array("d"))
    """An object's x, y and z, or a texture group's u and v."""
    corners: array = field(default_factory=lambda: array("q"))
    properties: array = field(default_factory=lambda: array("q"))
    """Five for each triangle that has any: its place, its group (-1: the object's), each corner's entry."""
    paint: dict[int, str] = field(default_factory=dict)
    """What a slicer's brush left on each triangle."""


def parse(pieces: Iterable[bytes], start: Callable[[str, Attributes], None]) -> None:
    """Calls `start` for each element. 3MF forbids a document type, and with it entities."""

    def refuse(*_: object) -> None:
        raise BadObject("corrupt", "The file's XML declares a document type, which 3MF forbids.")

    parser = expat.ParserCreate()
    if hasattr(parser, "SetReparseDeferralEnabled"):  # Each piece must be handled before the next is made.
        parser.SetReparseDeferralEnabled(False)
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse
    try:
        for piece in pieces:
            parser.Parse(piece)
        parser.Parse(b"", True)
    except KeyError as error:
        raise BadObject("corrupt", f"An element in the file lacks its attribute {error}.") from error


class Document:
    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self.unit = "millimeter"
        self.resources: dict[int, Resource] = {}
        self.items: list[Attributes] = []
        self._limits = limits
        self._triangles = 0
        self._open = Resource("", {})
        parse(self._all_but_runs(file), self._start)

    def _all_but_runs(self, file: IO[bytes]) -> Iterator[bytes]:
        """The XML, less the bulk of most files, which NumPy reads in a third of the time."""
        plain = True
        while block := file.read(1 << 20):
            start = 0
            plain = plain and b"<!" not in block  # A run could be inside a comment.
            for run in _RUN.finditer(block) if plain else ():
                yield block[start : run.start()]
                start = run.end() - 1
                if run[0].startswith(b"<vertex"):
                    values = run[0].replace(b"vertex", b"").translate(_DIGITS)
                    self._open.numbers.frombytes(np.fromstring(values, float, sep=" ").tobytes())
                else:  # The names v1, v2 and v3 leave a number before each value.
                    values = run[0].translate(_DIGITS, b"e")
                    self._open.corners.frombytes(np.fromstring(values, np.int64, sep=" ")[1::2].tobytes())
            yield block[start:]

    def _start(self, tag: str, values: Attributes) -> None:
        if tag == "triangle":
            self._open.corners.extend((int(values["v1"]), int(values["v2"]), int(values["v3"])))
            if len(values) > 3:
                self._colored(values)
        elif tag == "vertex":
            self._open.numbers.extend((number(values["x"]), number(values["y"]), number(values["z"])))
        elif ":" in tag:
            self._start(tag.rpartition(":")[2], values)
        elif tag == "tex2coord":
            self._open.numbers.extend((number(values["u"]), number(values["v"])))
        elif tag in ("base", "color", "composite", "multi", "component"):
            self._open.entries.append(_unprefixed(values))
        elif tag == "item":
            self.items.append(_unprefixed(values))
        elif tag == "model":
            self.unit = values.get("unit", self.unit)
        elif values.get("id", "").isdecimal():
            self._triangles += len(self._open.corners) // 3
            check_triangles(self._triangles, self._limits)
            self._open = self.resources[int(values["id"])] = Resource(tag, values)

    def _colored(self, values: Attributes) -> None:
        place = len(self._open.corners) // 3 - 1
        if (first := values.get("p1", "0" if "pid" in values else None)) is not None:
            picks = (values.get("pid", -1), first, values.get("p2", first), values.get("p3", first))
            self._open.properties.extend((place, *map(int, picks)))
        if paint := values.get("paint_color") or values.get("slic3rpe:mmu_segmentation"):
            self._open.paint[place] = paint


def _unprefixed(values: Attributes) -> Attributes:
    return {name.rpartition(":")[2]: value for name, value in values.items()}
