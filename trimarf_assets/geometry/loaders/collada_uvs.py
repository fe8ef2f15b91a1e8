"""Collada's UV sets, and which of them each map reads. Assimp's binding loses both."""

import re
from dataclasses import replace
from typing import Any

from lxml import etree

from trimarf_assets.geometry.scene import Part

_SLOTS = {
    "color_map": ("diffuse", "emission", "ambient"),
    "emission_map": ("emission",),
    "normal_map": ("bump",),
}
_SET = re.compile(rb"""(<input\s(?=[^<>]*TEXCOORD)[^<>]*?\bset\s*=\s*["'])(\d+)""")


def counted_from_zero(data: bytes) -> bytes:
    """3ds Max counts a mesh's sets from 1, and the binding gives none that follows a gap."""

    def recounted(geometry: bytes) -> bytes:
        sets = sorted({int(number) for _, number in _SET.findall(geometry)})
        if sets == list(range(len(sets))):
            return geometry
        return _SET.sub(lambda found: b"%s%d" % (found[1], sets.index(int(found[2]))), geometry)

    return b"<geometry".join(map(recounted, data.split(b"<geometry")))


def with_bound_uvs(meshes: list[Part], data: bytes) -> list[Part]:
    """`data` is the file as it was written, whose sets may have gaps."""
    channels = _channels(data)

    def bound(mesh: Part) -> Part:
        if not (material := mesh.material):
            return mesh
        own = channels.get(material.name, {})
        changes: dict[str, Any] = {
            name: replace(texture, uv_set=next((own[slot] for slot in _SLOTS[name] if slot in own), 0))
            for name, texture in material.maps.items()
        }
        return replace(mesh, material=replace(material, **changes))

    return [bound(mesh) for mesh in meshes]


def _channels(data: bytes) -> dict[str, dict[str, int]]:
    """By a material's name and a slot of its shader: the place of its UV set among the mesh's."""
    light = re.sub(rb"<(float_array|p|vcount)[\s>][^<]*</\1>", b"", data)
    root = etree.fromstring(
        light.strip(), etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    )
    by_address = {f"#{element.get('id')}": element for element in root.iterfind(".//*[@id]")}
    found = {}
    for use in root.iterfind(".//{*}bind_material//{*}instance_material"):
        material = by_address.get(use.get("target"))
        shape = by_address.get(next(use.iterancestors("{*}bind_material")).getparent().get("url"))
        if shape is not None and (skin := shape.find("{*}skin")) is not None:
            shape = by_address.get(skin.get("source"))
        if material is None or shape is None or (link := material.find("{*}instance_effect")) is None:
            continue
        if (effect := by_address.get(link.get("url"))) is None:
            continue
        inputs = shape.iterfind(".//{*}input[@semantic='TEXCOORD']")
        sets = sorted({entry.get("set", "0") for entry in inputs}, key=lambda name: (len(name), name))
        wanted = {e.get("semantic"): e.get("input_set") for e in use.iterfind("{*}bind_vertex_input")}
        found[material.get("name") or material.get("id")] = {
            texture.getparent().tag.rpartition("}")[2]: sets.index(name) if name in sets else 0
            for texture in effect.iterfind(".//{*}texture")
            for name in [wanted.get(texture.get("texcoord"))]
        }
    return found
