""".blend and Alembic files, evaluated by Blender in a process of its own."""

import io
import pickle
import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from trimarf_assets.errors import BadObject, TrimarfError
from trimarf_assets.geometry import blender
from trimarf_assets.geometry.color import rgba
from trimarf_assets.geometry.faults import check_triangles, out_of_memory
from trimarf_assets.geometry.formats import extension
from trimarf_assets.geometry.loaders.bundle import Bundle
from trimarf_assets.geometry.loaders.polygons import UvNames, as_points, from_polygons
from trimarf_assets.geometry.references import references, unpacked
from trimarf_assets.geometry.scene import Material, Model, Part
from trimarf_assets.geometry.textures import Picture, Texture, from_bottom_left

_SCRIPT = Path(__file__).with_name("inside_blender.py")


def load(bundle: Bundle) -> Model:
    if not (program := blender.find_blender()):
        raise BadObject("needs_blender", f"{extension(bundle.path)} files need Blender. {blender.INSTALL}")
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scene = _evaluate(program, bundle, Path(folder))
    check_triangles(scene["triangles"], bundle.limits)
    pictures = {
        key: Picture(key, lambda data=image["packed"]: data, bundle.limits)  # type: ignore[misc]
        if image["packed"]
        else bundle.picture(image["path"])
        for key, image in scene["images"].items()
    }
    uv_names = UvNames()
    materials = {
        name: _material(name, entry, pictures, uv_names) for name, entry in scene["materials"].items()
    }
    meshes = {key: _parts(mesh, materials, uv_names) for key, mesh in scene["meshes"].items()}
    parts = [
        replace(part, poses=np.array([pose]), names=(name,))
        for key, name, pose in scene["instances"]
        for part in meshes[key]
    ]
    return Model(
        parts, up="z", animated=scene["animated"], rigged=scene["rigged"], metres_per_unit=scene["metres"]
    )


def _evaluate(program: Path, bundle: Bundle, folder: Path) -> dict[str, Any]:
    # Linked libraries keep their places relative to the file. The script drops any that lie elsewhere.
    paths = [bundle.path]
    for path in paths:
        (copy := folder / "source" / path).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(bundle.store.read(path))
        linked = {r.path for r in references(bundle.store, path) if r.path and extension(r.path) == ".blend"}
        paths += linked - set(paths)
    result = folder / "result"
    arguments = [folder / "source", bundle.path, result, str(bundle.limits.triangles)]
    command = [*blender.command(program, _SCRIPT), *arguments]
    environment = blender.environment() | {"TMPDIR": str(folder)}
    with psutil.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                if process.memory_info().rss > bundle.limits.memory_gb * 2**30:
                    process.kill()
                    raise out_of_memory(bundle.limits)
                process.wait(0.1)
    if not result.exists():
        raise TrimarfError(f"The Blender at {program} does not start. {blender.INSTALL}")
    if not (data := result.read_bytes()):
        raise BadObject("crash", "The file crashed Blender. It may be damaged, or from a newer Blender.")
    scene = pickle.loads(data)
    if needs := scene.get("needs") or (
        ("error" in scene and scene["major"] < _written_by(bundle)) and "is older than the file"
    ):
        raise BadObject("needs_blender", f"The Blender at {program} {needs}. {blender.INSTALL}")
    if "error" in scene:
        reason = " ".join(scene["error"].replace(str(folder / "source"), "").split())[:300]
        raise BadObject("corrupt", f"Blender {scene['version']} can't read the file: {reason}")
    return scene


def _written_by(bundle: Bundle) -> int:
    """The major version in a .blend file's header, which changed its form in Blender 5. Otherwise 0."""
    header = re.match(rb"BLENDER(?:..(\d)|\d\d-\d\d.(\d\d))\d\d", unpacked(io.BytesIO(bundle.data)).read(17))
    return int(header[1] or header[2]) if header else 0


def _parts(mesh: dict[str, Any], materials: dict[str, Material | None], uv_names: UvNames) -> list[Part]:
    def rows(name: str, width: int, dtype: str = "f4") -> np.ndarray:
        return np.frombuffer(mesh[name], dtype).reshape(-1, width)

    positions, corners = rows("positions", 3), rows("corners", 1, "i4")[:, 0]
    if not len(corners):
        edges = rows("edges", 2, "i4")
        return [Part(positions, edges) if len(edges) else as_points(positions)]
    colors = rgba(rows("colors", 4)[:, :3], srgb=False) if mesh["colors"] else None
    own = [materials.get(name) for name in mesh["materials"]]
    uvs = {name: np.frombuffer(data, "f4").reshape(-1, 2) for name, data in mesh["uvs"].items()}
    return from_polygons(
        positions,
        rows("counts", 1, "i4")[:, 0],
        corners,
        normals=rows("normals", 3),
        uv=uv_names.sets(own, uvs.get),
        colors=colors[corners] if colors is not None and mesh["colors_by_vertex"] else colors,
        materials=own,
        chosen=rows("chosen", 1, "i4")[:, 0],
    )


def _material(
    title: str, entry: dict[str, Any] | None, pictures: dict[str, Picture], uv_names: UvNames
) -> Material | None:
    def texture(use: dict[str, Any] | None) -> Texture | None:
        if not use:
            return None
        return Texture(
            pictures[use["image"]],
            uv_names.number(use["uv"]),
            transform=from_bottom_left(use["matrix"]),
            nearest=use["nearest"],
        )

    if entry is None:
        return None
    maps: dict[str, Any] = {name: texture(use) for name, use in entry["maps"].items()}
    mask = maps.pop("mask", None)
    return Material(**entry["values"], **maps, name=title).masked(mask)
