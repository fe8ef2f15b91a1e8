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
    ".3mf": "three_mf",
    ".fbx": "fbx",
    ".usd": "usd",
    ".usda": "usd",
    ".usdc": "usd",
    ".usdz": "usd",
    ".blend": "blend",
    ".abc": "blend",
    ".urdf": "urdf",
    ".xyz": "points",
    ".xyzn": "points",
    ".xyzrgb": "points",
    ".pts": "points",
    ".npy": "points",
    ".pcd": "pcd",
}
"""Each supported extension, and its module in `loaders`."""

UNSUPPORTED = {
    extension: program
    for program, extensions in {
        "3ds Max": ".max .3ds",
        "Maya": ".ma .mb",
        "Cinema 4D": ".c4d",
        "Houdini": ".hip .hipnc .hiplc .bgeo",
        "SketchUp": ".skp",
        "Google Earth": ".kmz",
        "Sweet Home 3D": ".sh3d",
        "Rhino": ".3dm",
        "ZBrush": ".ztl .zpr",
        "LightWave or Modo": ".lwo .lws .lxo",
        "CAD": ".step .stp .iges .igs .sldprt .sldasm .f3d .f3z .ipt .iam .fcstd .scad .dwg .dxf .ifc .rvt "
        ".rfa .brep .x_t .x_b .sat .jt .prt .catpart .catproduct .3dxml .u3d",
        "VRML or X3D": ".wrl .wrz .vrml .x3d .x3db .x3dv .x3dz",
        "AMF": ".amf",
        "Draco": ".drc",
        "Reality Composer": ".reality",
        "VTK, Gmsh or OpenVDB": ".vtk .vtp .vtu .msh .vdb",
        "Voxel": ".vox .qb .binvox",
        "MikuMikuDance": ".pmx .pmd",
        "Game model": ".x .md2 .md3 .md5mesh .smd .b3d .ms3d .iqm .nif .psk .mesh .bbmodel .mqo",
        "Unity package": ".unitypackage",
        "Gaussian splat": ".splat .spz .ksplat .sog",
        "Laser scan": ".e57 .las .laz .ptx .rcp .rcs",
        "Xacro": ".xacro",
    }.items()
    for extension in extensions.split()
}
"""3D files that no loader reads. They are listed, so that each is accounted for as a failure."""

_ARCHIVES = (".7z", ".rar", ".tar", ".tgz")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

IMAGES = (".png", ".jpg", ".jpeg", ".tga", ".dds", ".webp", ".bmp", ".tif", ".tiff", ".ktx2", ".gif", ".psd")

_HTML = re.compile(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|error>)", re.IGNORECASE)


def extension(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def is_3d(path: str) -> bool:
    """Whether a file is a model by its name, or may hold some in a form that we don't unpack."""
    if (kind := extension(path)) in _COMPRESSED:
        kind = extension(path[: -len(kind)])
    return kind in LOADERS or kind in UNSUPPORTED or kind in _ARCHIVES


def check_start(name: str, start: bytes) -> None:
    """Refuse what a failed download or checkout leaves in a file's place."""
    if not start:
        raise BadObject("empty", f"{name} is empty.")
    if start.startswith(b"version https://git-lfs"):
        raise BadObject("lfs_pointer", f"{name} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if _HTML.match(start.removeprefix(b"\xef\xbb\xbf")):
        raise BadObject("html", f"{name} is an HTML page, probably from a failed download.")


def check_supported(path: str) -> None:
    if (kind := extension(path)) in _ARCHIVES + _COMPRESSED:
        raise BadObject("unsupported", f"Only ZIP archives are opened. Unpack this {kind} file.")
    if kind == ".xacro":
        raise BadObject("unsupported", "Xacro macros are not run. Make a URDF file of them with `xacro`.")
    if kind not in LOADERS:
        what = f"{UNSUPPORTED[kind]} files ({kind})" if kind in UNSUPPORTED else f"Files of type '{kind}'"
        raise BadObject("unsupported", f"{what} are not supported. Export the model as glTF, FBX or OBJ.")
