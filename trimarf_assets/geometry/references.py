"""The side files that a model names, found without loading it.

The catalog hashes these in the main process, where no native loader may crash or hang. A scan may name
a file too many; that only makes the content hash cover it.
"""

import gzip
import html
import json
import posixpath
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import IO, NamedTuple

from trimarf_assets.geometry.faults import check_size
from trimarf_assets.geometry.formats import IMAGES, extension
from trimarf_assets.geometry.robots import files_named
from trimarf_assets.geometry.side_files import find, find_tiles, first_tile
from trimarf_assets.geometry.spelling import is_wide, narrowed, text
from trimarf_assets.geometry.storage import Store, fold

_BLOCK = 1 << 22
_OVERLAP = 4096
_ENDINGS = "|".join(kind[1:] for kind in IMAGES).encode()
_IMAGE_ENDING = re.compile(rb"\.(?:" + _ENDINGS + rb"|blend)(?![a-z0-9.])", re.IGNORECASE)
MTL_MAP = re.compile(
    rb"^[ \t]*(map_\w+|bump|norm)[ \t]+"
    rb"((?:-(?:[ost](?:[ \t]+[-+.,\d]+(?=[ \t])){1,3}|mm[ \t]+\S+[ \t]+\S+|[a-z]+[ \t]+\S+)[ \t]+)*)"
    rb'"?(\S.*?)"?[ \t\r]*$',
    re.IGNORECASE | re.MULTILINE,
)
"""A line that names a map: its keyword, its options and its file."""


class Reference(NamedTuple):
    name: str
    path: str | None
    """Where it is in the source, if anywhere."""
    needed: bool = True
    """False if the model may hold its own copy, or may not mean this file at all."""


def references(store: Store, path: str) -> list[Reference]:
    """What the file at `path` names directly."""
    kind = extension(path)
    if kind == ".obj":
        return material_libraries(store, path)
    needed = True
    if kind in (".fbx", ".blend"):
        names, needed = _scan_binary(store, path)
    else:
        names = list(_NAMERS[kind](store, path)) if kind in _NAMERS else []
    names = list(dict.fromkeys(names))
    tiles = {name: list(find_tiles(store, path, name).values()) for name in names}
    found = [
        Reference(first, find(store, path, first) or next(iter(tiles[name]), None), needed)
        for name, first in zip(names, map(first_tile, names), strict=True)
    ]
    return found + [Reference(name, tile) for name in names for tile in tiles[name][1:]]


def material_libraries(store: Store, path: str) -> list[Reference]:
    """An OBJ's MTL files. `mtllib a b` may be one name or two, and a renamed pair still belongs together."""
    found = []
    for line in dict.fromkeys(_matches(store, path, rb"mtllib[ \t]+([^\r\n]+)[\r\n]")):
        name = line.strip().strip('"')
        for names in ([name], name.split()):
            if hits := [Reference(n, hit) for n in names if (hit := find(store, path, n))]:
                break
        hits = hits or _unnamed_library(store, path)
        found += hits if any(hit.needed for hit in hits) else [Reference(name, None), *hits]
    return found or _unnamed_library(store, path)


def _unnamed_library(store: Store, path: str) -> list[Reference]:
    """The MTL file of the OBJ's own name, or else the only one beside it, which may have its materials."""
    folder, name = posixpath.split(path)
    for own in (f"{posixpath.splitext(name)[0]}.mtl", f"{name}.mtl"):
        if hit := find(store, path, own):
            return [Reference(own, hit)]
    listing = store.listing(folder)
    if len(listing.libraries) != 1 or not (hit := find(store, path, lone := listing.libraries[0])):
        return []
    # Materials' names are often an exporter's defaults, so another model's library would seem to fit.
    stem = fold(posixpath.splitext(lone)[0]).removesuffix(".obj")
    if any(extension(other) == ".obj" for other in listing.by_stem.get(stem, ())):
        return []
    return [Reference(lone, hit, needed=False)] if any(_matches(store, path, rb"usemtl[ \t]+(\S)")) else []


def gltf_json(file: IO[bytes]) -> bytes:
    """The whole of a .gltf file, or the first chunk of a .glb."""
    start = file.read(20)
    binary = start.startswith(b"glTF")
    return file.read(int.from_bytes(start[12:16], "little")) if binary else start + file.read()


def _gltf(store: Store, path: str) -> Iterator[str]:
    with store.open(path) as file:
        data = gltf_json(file)
    try:
        document = json.loads(text(narrowed(data)))
        uris = [entry.get("uri") for key in ("buffers", "images") for entry in document.get(key, [])]
    except (ValueError, AttributeError, TypeError, RecursionError):
        return  # The loader says what is wrong with it.
    yield from (uri for uri in uris if isinstance(uri, str) and not uri.startswith("data:"))


def mtl_lines(store: Store, path: str) -> bytes:
    return narrowed(store.read(path)).replace(b"\r", b"\n")


def _mtl(store: Store, path: str) -> Iterator[str]:
    return (text(line[3]) for line in MTL_MAP.finditer(mtl_lines(store, path)))


def ply_textures(store: Store, path: str) -> Iterator[str]:
    header = text(narrowed(store.read(path, 1 << 16)).partition(b"end_header")[0])
    return (name.strip() for name in re.findall(r"(?im)^comment +TextureFile +(.+)$", header))


def _collada(store: Store, path: str) -> Iterator[str]:
    names = _matches(store, path, rb"<(?:init_from|ref)>\s*([^<>]+\.\w{3,4})\s*<")
    return map(html.unescape, names)


def _usd(store: Store, path: str) -> Iterator[str]:
    if not store.read(path, 8).startswith(b"PXR-USDC"):
        names = list(_matches(store, path, rb"@([^@\r\n]+\.\w+)@"))
    else:
        # Binary layers compress their strings, so USD itself must read them, in a process that may crash.
        command = [sys.executable, "-m", "trimarf_assets.geometry.loaders.usd_layers"]
        try:
            done = subprocess.run(
                command, input=store.read(path), capture_output=True, timeout=store.limits.seconds
            )
        except subprocess.TimeoutExpired:
            return
        names = text(done.stdout).splitlines()
    yield from (name for name in names if extension(name) not in (".mdl", ".mtlx"))


def _urdf(store: Store, path: str) -> Iterator[str]:
    yield from files_named(store.read(path), drawn_only=True)


def _scan_binary(store: Store, path: str) -> tuple[list[str], bool]:
    """The images that an FBX or .blend file names in plain strings, and whether none is packed inside."""
    names, packed = [], False
    wanted = (*IMAGES, ".blend") if extension(path) == ".blend" else IMAGES
    with store.open(path) as file:
        for block in _blocks(unpacked(file), store):
            packed = packed or any(mark in block for mark in (b"\x89PNG\r\n", b"JFIF\0", b"Content: ,"))
            for match in _IMAGE_ENDING.finditer(block):
                before = block[max(match.start() - 1024, 0) : match.end()]
                names.append(text(re.split(rb'[\x00-\x1f"]', before)[-1]))
    # Blender starts relative paths with "//". Its other strings are labels, or where the file once lay.
    if extension(path) == ".blend":
        names = [re.sub(r"^[^/\\:]*//", "//", name) for name in names]
        names = [
            n for n in names if n.startswith("//") or (re.search(r"[/\\]", n) and extension(n) in IMAGES)
        ]
    return [name for name in names if extension(name) in wanted], not packed


def unpacked(file: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    start = file.read(4)
    file.seek(0)
    if start == b"\x28\xb5\x2f\xfd":
        import pyarrow as pa

        return pa.CompressedInputStream(file, "zstd")
    return gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file


def _blocks(file: IO[bytes] | gzip.GzipFile, store: Store) -> Iterator[bytes]:
    """Overlapping pieces, so that memory stays small and no name is lost at a seam."""
    tail, size = b"", 0
    while block := file.read(_BLOCK):
        check_size(size := size + len(block), store.limits)
        yield tail + block + (b"\n" if len(block) < _BLOCK else b"")
        tail = block[-_OVERLAP:]


def _matches(store: Store, path: str, pattern: bytes) -> Iterator[str]:
    with store.open(path) as file:
        wide = is_wide(file.read(4))
        file.seek(0)
        for block in [narrowed(file.read()) + b"\n"] if wide else _blocks(file, store):
            yield from map(text, re.findall(pattern, block))


_NAMERS = {
    **dict.fromkeys((".glb", ".gltf", ".vrm"), _gltf),
    **dict.fromkeys((".usd", ".usda", ".usdc"), _usd),
    ".mtl": _mtl,
    ".ply": ply_textures,
    ".dae": _collada,
    ".urdf": _urdf,
}
