"""Which 3D files are only parts of another: a USD asset's layers, and a URDF robot's meshes.

Every listing of a source asks this, so it reads little, and only of URDF and USD files.
"""

import json
import re
import struct
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.formats import LOADERS, extension
from trimarf_assets.geometry.robots import files_named
from trimarf_assets.geometry.side_files import Folders, find
from trimarf_assets.geometry.spelling import narrowed

Read = Callable[[str, int, int], bytes]
"""Gives at most so many bytes (the last argument) of the file at a path, from an offset."""

_PEEK = 1 << 20
_MOST = 1 << 26
_SECONDS = 300
_NAMES_A_LAYER = re.compile(rb"\.usd[acz]?[@\0]", re.IGNORECASE)
_IS_A_MODEL = re.compile(rb'(?:kind\s*=\s*"|\0)(?:component|assembly)["\0]')


def parts_of_others(folders: Folders, paths: Collection[str], read: Read) -> set[str]:
    """Those of the 3D files at `paths` that are drawn as part of another, or are its collision shapes."""

    def readable(path: str, start: int, count: int) -> bytes:
        try:
            return read(path, start, count)
        except BadObject:
            return b""  # It is listed, and fails with the reason.

    robots = [path for path in paths if extension(path) == ".urdf"]
    layers = [path for path in paths if LOADERS.get(extension(path)) == "usd"]
    meshes = {
        mesh
        for robot in robots
        for name in set(files_named(readable(robot, 0, _MOST), drawn_only=False))
        if (mesh := find(folders, robot, name)) and extension(mesh) != ".urdf"
    }
    return meshes | (_inner_layers(folders, layers, readable) if len(layers) > 1 else set())


def _inner_layers(folders: Folders, layers: list[str], read: Read) -> set[str]:
    """Layers that others bring in, except the assets that a scene places, which are objects as well."""

    def glance(path: str) -> tuple[bool, bool]:
        words = _words(path, read)
        return bool(_NAMES_A_LAYER.search(words)), bool(_IS_A_MODEL.search(words))

    loose = [path for path in layers if extension(path) != ".usdz"]
    with ThreadPoolExecutor() as pool:
        glances = dict(zip(loose, pool.map(glance, loose), strict=True))
    outlines = _outlines([path for path, (names_layers, _) in glances.items() if names_layers], read)
    models = {path for path, (_, is_model) in glances.items() if is_model}
    named: dict[str, set[str]] = defaultdict(set)
    assets = set()
    for owner, outline in outlines.items():
        found = {name: path for name in outline["layers"] if (path := find(folders, owner, name))}
        children, placed = ({found[n] for n in outline[key] if n in found} for key in ("children", "placed"))
        named[owner] = set(found.values()) - {owner}
        assets |= (children & models) | (placed if len(placed) > 1 else set())
    # USD calls a model that holds no other models a component.
    assets -= _below((path for path, outline in outlines.items() if outline["component"]), named)
    # From the top down, so that layers which name each other in a ring are not all lost.
    return _below(named.keys() - set().union(*named.values()), named) - assets


def _below(tops: Iterable[str], named: dict[str, set[str]]) -> set[str]:
    found: set[str] = set()
    waiting = list(tops)
    while waiting:
        new = named.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _words(path: str, read: Read) -> bytes:
    """The start of a text layer, or a binary layer's table of strings, each of which ends in a zero."""
    if not (start := read(path, 0, _PEEK)).startswith(b"PXR-USDC"):
        return narrowed(start)

    def at(offset: int, count: int) -> bytes:
        return start[offset : offset + count] if len(start) < _PEEK else read(path, offset, min(count, _MOST))

    import pyarrow as pa

    try:
        contents = at(struct.unpack_from("<Q", start, 16)[0] % 2**48, 1024)
        offset, size = struct.unpack_from("<QQ", contents, contents.index(b"TOKENS\0") + 16)
        section = at(offset % 2**48, size)
        if start[8:10] < b"\0\4":  # Versions before 0.4 don't compress it.
            return section
        # After three counts, and a byte that counts LZ4 blocks where there are several.
        unpacked = min(struct.unpack_from("<Q", section, 8)[0], _MOST)
        return pa.decompress(section[25:], unpacked, "lz4_raw", asbytes=True)
    except (struct.error, ValueError, OSError):
        return b""


def _outlines(layers: list[str], read: Read) -> dict[str, dict[str, Any]]:
    """How each layer brings in others. USD reads them in a process of its own, since it may crash."""
    lines: list[bytes] = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copies = [Path(folder, f"{number}.usd") for number in range(len(layers))]
        for copy, path in zip(copies, layers, strict=True):
            copy.write_bytes(narrowed(read(path, 0, _MOST)))
        command = [sys.executable, "-m", "trimarf_assets.geometry.loaders.usd_outline"]
        while left := copies[len(lines) :]:
            try:
                names = "\n".join(map(str, left)).encode()
                printed = subprocess.run(command, input=names, capture_output=True, timeout=_SECONDS).stdout
            except subprocess.TimeoutExpired as error:
                printed = error.stdout or b""
            done = printed.split(b"\n")[:-1]
            lines += done if len(done) == len(left) else [*done, b"null"]
    return {path: outline for path, line in zip(layers, lines, strict=True) if (outline := json.loads(line))}
