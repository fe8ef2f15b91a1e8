"""Lays out the objects of a captions table as FOLDER/ID/ID.ext.

    python tools/lay_out_teaching_set.py captions.csv SOURCES FOLDER

SOURCES holds a clone named `owner+name` of each GitHub repository in the table's `source` column, and the
`.sh3f` libraries that it names from Debian's sweethome3d-furniture. A row with a `made` recipe is composed
from other rows.
"""

import argparse
import csv
import hashlib
import json
import posixpath
import re
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from compose_objects import compose


def from_github(sources: Path, place: str, target: Path) -> Path:
    repository, _, rest = place.partition("@")
    commit, _, path = rest.partition(":")

    def read(name: str) -> bytes:
        git = ["git", "-C", str(sources / repository.replace("/", "+")), "show", f"{commit}:{name}"]
        return subprocess.run(git, stdout=subprocess.PIPE, check=True).stdout

    target = target.with_suffix(Path(path).suffix.lower())
    target.write_bytes(data := read(path))
    for name in side_files(data) if target.suffix in (".glb", ".gltf") else ():
        write(target.parent / name, read(posixpath.normpath(posixpath.join(posixpath.dirname(path), name))))
    libraries = named(rb"mtllib", data) if target.suffix == ".obj" else []
    for name in libraries:  # it grows as it is read
        with suppress(subprocess.CalledProcessError):  # many OBJ files are published without them
            write(target.parent / name, side := read(posixpath.join(posixpath.dirname(path), name)))
            libraries += named(rb"map_Kd", side)
    return target


def named(keyword: bytes, text: bytes) -> list[str]:
    return [name.decode() for name in re.findall(rb"(?m)^\s*%s +(.+?)\s*$" % keyword, text)]


def side_files(gltf: bytes) -> list[str]:
    if gltf.startswith(b"glTF"):
        gltf = gltf[20 : 20 + int.from_bytes(gltf[12:16], "little")]
    document = json.loads(gltf)
    uris = [item.get("uri", "data:") for kind in ("buffers", "images") for item in document.get(kind, [])]
    return [unquote(uri) for uri in uris if not uri.startswith("data:")]


def from_debian(sources: Path, place: str, target: Path) -> Path:
    """The place ends with the start of the SHA-256 of the model's path in its library."""
    _, name, digest = place.split(":")
    target = target.with_suffix(".obj")
    with zipfile.ZipFile(sources / f"{name}.sh3f") as library:
        members = library.namelist()
        (model,) = (each for each in members if hashlib.sha256(each.encode()).hexdigest().startswith(digest))
        target.write_bytes(library.read(model))
        home = posixpath.dirname(model) + "/"
        for member in members:
            if member.startswith(home) and not member.endswith(("/", ".obj")):
                write(target.parent / member.removeprefix(home), library.read(member))
    return target


def from_source(sources: Path, source: str, target: Path) -> Path:
    kind, _, place = source.partition(":")
    target.parent.mkdir(parents=True, exist_ok=True)
    return {"github": from_github, "debian": from_debian}[kind](sources, place, target)


def write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def lay_out(table: Path, sources: Path, folder: Path) -> None:
    with table.open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: bool(row["made"]))
    files: dict[str, Path] = {}
    for row in rows:
        target = folder / row["id"] / row["id"]
        if row["made"]:
            made = json.loads(row["made"])
            write(target.with_suffix(".glb"), compose(made, [files[key] for key in made["of"]]))
        else:
            files[row["id"]] = from_source(sources, row["source"], target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for argument in ("table", "sources", "folder"):
        parser.add_argument(argument, type=Path)
    lay_out(**vars(parser.parse_args()))
