"""What packs of game assets and robots hold besides their models, known by their naming rules."""

import re
from collections.abc import Collection, Iterable

_COLLISION = re.compile(r"^(ucx|ubx|usp|ucp)_|-(conv)?colonly$")
_COLLISION_OF = re.compile(r"(.*?)(?:^|[ _.-])(?:col|collision|collider)s?(?:[ _.-]?(?:mesh|\d+))?")
_LOD = re.compile(r"(.*?)(?:^|[ _.-])lod[ _-]?(\d+)(.*)")

_ROBOT_FOLDER = re.compile(r"(.*/|)(?:(visuals?)|collisions?)/", re.IGNORECASE)

_ALWAYS_CACHES = {"__macosx", "node_modules", "deriveddatacache", "$recycle.bin"}


def helpers(names: Iterable[str]) -> set[str]:
    """Of the names of sibling files or nodes, those of collision shapes and lower levels of detail."""
    plain = {name: re.sub(r"\.\d{3}$", "", name.lower()) for name in names}
    lods = {name: match for name, text in plain.items() if (match := _LOD.fullmatch(text))}
    finest = {text: 0 for name, text in plain.items() if text and name not in lods}
    for match in lods.values():
        family = match[1] + match[3]
        finest[family] = min(int(match[2]), finest.get(family, int(match[2])))
    found = {name for name, m in lods.items() if int(m[2]) > finest[m[1] + m[3]]}
    for name, text in plain.items():
        # "car_collision" is a helper beside "car", and may be a crash scene without it.
        owner = _COLLISION_OF.fullmatch(text)
        if _COLLISION.search(text) or (
            owner and (owner[1] in finest if owner[1] else "colli" in text and len(plain) > 1)
        ):
            found.add(name)
    return found


def hulls(paths: Iterable[str]) -> set[str]:
    """The files in a `collision` folder that stands beside a `visual` one, as ROS lays out a robot."""
    found = {path: match for path in paths if (match := _ROBOT_FOLDER.match(path))}
    shown = {match[1] for match in found.values() if match[2]}
    return {path for path, match in found.items() if not match[2] and match[1] in shown}


def caches(folders: Collection[str], files: Collection[str]) -> set[str]:
    """Of the folders in one folder, those that an engine or the system filled."""
    skipped = set(_ALWAYS_CACHES)
    if "Assets" in folders and ("ProjectSettings" in folders or "Packages" in folders):
        skipped |= {"library", "temp", "obj", "logs"}
    if any(name.endswith(".uproject") for name in files):
        skipped |= {"intermediate", "saved", "binaries"}
    return {name for name in folders if name.startswith(".") or name.lower() in skipped}
