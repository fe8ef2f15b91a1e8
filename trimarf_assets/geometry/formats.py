"""Which files are 3D models, and which only bear such a name."""

import posixpath
import re

from trimarf_assets.errors import BadObject

LOADERS = {
    ".glb": "gltf",
    ".gltf": "gltf",
    ".vrm": "gltf",
    ".obj": "obj",
    ".stl": "stl",
    ".ply": "ply",
    ".off": "off",
    ".dae": "assimp",
    ".3mf": "assimp",
    ".fbx": "fbx",
    ".usd": "usd",
    ".usda": "usd",
    ".usdc": "usd",
    ".usdz": "usd",
    ".blend": "blend",
    ".abc": "blend",
}
"""Each supported extension, and its module in `loaders`."""

UNSUPPORTED = {
    extension: program
    for program, extensions in {
        "3ds Max": ".max .3ds",
        "Maya": ".ma .mb",
        "Cinema 4D": ".c4d",
        "SketchUp": ".skp",
        "Rhino": ".3dm",
        "ZBrush": ".ztl .zpr",
        "LightWave": ".lwo",
        "CAD": ".step .stp .iges .igs .sldprt .sldasm .f3d .ipt .fcstd .scad .dwg .ifc",
        "VRML or X3D": ".wrl .x3d",
        "MagicaVoxel": ".vox",
        "MikuMikuDance": ".pmx",
        "Unity package": ".unitypackage",
        "Gaussian splat": ".splat .spz .ksplat",
        "laser scan": ".e57 .las .laz .pcd",
    }.items()
    for extension in extensions.split()
}
"""3D files that no loader reads. They are listed, so that each is accounted for as a failure."""

IMAGES = (".png", ".jpg", ".jpeg", ".tga", ".dds", ".webp", ".bmp", ".tif", ".tiff", ".ktx2", ".gif", ".psd")

_HTML = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|error>)", re.IGNORECASE)


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def check_start(name: str, start: bytes) -> None:
    """Refuse what a failed download or checkout leaves in a file's place."""
    if not start:
        raise BadObject("empty", f"{name} is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise BadObject("lfs_pointer", f"{name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if _HTML.match(start.removeprefix(b"\xef\xbb\xbf")):
        raise BadObject("html", f"{name} is an HTML page, probably from a failed download.")


def check_supported(path: str) -> None:
    if (kind := extension(path)) not in LOADERS:
        what = f"{UNSUPPORTED[kind]} files ({kind})" if kind in UNSUPPORTED else f"Files of type '{kind}'"
        raise BadObject("unsupported", f"{what} are not supported. Export the model as glTF, FBX or OBJ.")
