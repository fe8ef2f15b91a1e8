"""Run by Blender, not imported: writes a file's evaluated meshes and materials as plain Python values.

It uses no NumPy and no add-on, which a distribution's Blender may lack. Images are named, never opened.
"""

import os
import pickle
import sys
import threading
from array import array
from pathlib import Path
from typing import Any

import bpy

_SHAPES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}
_SHADERS = ("BSDF_PRINCIPLED", "BSDF_DIFFUSE", "BSDF_TOON", "BSDF_GLASS", "BSDF_GLOSSY", "EMISSION")


def main(source: Path, path: str, limit: int) -> dict[str, Any]:
    if path.lower().endswith(".abc"):
        if not bpy.app.build_options.alembic:
            return {"needs": "was built without Alembic"}
        bpy.ops.wm.read_factory_settings(use_empty=True)
        if (
            "FINISHED" not in bpy.ops.wm.alembic_import(filepath=str(source / path), as_background_job=False)
            or not bpy.data.objects
        ):
            raise RuntimeError("it is not an Ogawa Alembic archive with objects in it.")
        animated = bool(bpy.data.cache_files) and any(o.modifiers or o.constraints for o in bpy.data.objects)
    else:
        bpy.ops.wm.open_mainfile(filepath=str(source / path), load_ui=False, use_scripts=False)
        animated = bool(bpy.data.actions)
        confine(source)
    images = {
        i.name_full: {"path": i.filepath, "packed": i.packed_file and i.packed_file.data}
        for i in bpy.data.images
    }
    for image in bpy.data.images:  # Modifiers would read them from anywhere.
        image.filepath_raw = ""
    show_as_rendered()

    meshes: dict[Any, Any] = {}
    instances, triangles = [], 0
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        thing = instance.object
        if (
            thing.type not in _SHAPES
            or not instance.show_self
            or (thing.original.hide_render and not instance.is_instance)
        ):
            continue
        if thing.type != "MESH" and bpy.app.version >= (3, 0):  # Their meshes come as instances too.
            continue
        key = (thing.data.as_pointer(), *(slot.name for slot in thing.material_slots))
        triangles += len(thing.data.loops) - 2 * len(thing.data.polygons)
        if triangles > limit:
            break
        if key not in meshes:
            meshes[key] = mesh_of(thing)
        instances.append((key, thing.name, [list(row) for row in instance.matrix_world]))
    materials = {material.name_full: material_of(material) for material in bpy.data.materials}
    units = bpy.context.scene.unit_settings
    return {
        "meshes": meshes,
        "instances": instances,
        "materials": materials,
        "images": images,
        "triangles": triangles,
        "animated": animated,
        "rigged": any(thing.find_armature() for thing in bpy.data.objects),
        "metres": units.scale_length
        if units.system != "NONE" and not path.lower().endswith(".abc")
        else None,
    }


def confine(source: Path) -> None:
    """Drop whatever comes from a file outside the copy of the source."""
    for library in list(bpy.data.libraries):
        if source.resolve() not in Path(bpy.path.abspath(library.filepath)).resolve().parents:
            bpy.data.libraries.remove(library)
    for cache in bpy.data.cache_files:
        cache.filepath = ""
    for thing in bpy.data.objects:
        for modifier in thing.modifiers:
            if modifier.type in ("MESH_CACHE", "MESH_SEQUENCE_CACHE"):
                modifier.show_render = False


def show_as_rendered() -> None:
    """A script sees the viewport's scene, so make that the one that a render would show."""
    for item in (*bpy.data.collections, *bpy.data.objects):
        if item.hide_viewport != item.hide_render:
            item.hide_viewport = item.hide_render
    for thing in bpy.data.objects:
        for modifier in thing.modifiers:
            if modifier.show_viewport != modifier.show_render:
                modifier.show_viewport = modifier.show_render
            if modifier.type == "SUBSURF":
                modifier.levels = min(modifier.render_levels, 2)


def column(items: Any, name: str, kind: str, width: int = 1) -> bytes:
    values = array(kind, [0]) * (len(items) * width)
    items.foreach_get(name, values)
    return values.tobytes()


def mesh_of(thing: Any) -> dict[str, Any]:
    mesh = thing.to_mesh()
    if hasattr(mesh, "calc_normals_split"):
        mesh.calc_normals_split()
    materials = [slot.material and slot.material.original for slot in thing.material_slots]
    named = {uv_name(node) for m in materials if m and m.node_tree for node in m.node_tree.nodes}
    uvs = {layer.name: layer for layer in mesh.uv_layers if layer.name in named}
    uvs.update(("", layer) for layer in mesh.uv_layers if layer.active_render)
    paint = next(
        (a for a in mesh.attributes if a.data_type.endswith("COLOR") and a.domain in ("POINT", "CORNER")),
        None,
    )
    if any(
        m and m.node_tree and not any(n.type in ("VERTEX_COLOR", "ATTRIBUTE") for n in m.node_tree.nodes)
        for m in materials
    ):
        paint = None
    found = {
        "positions": column(mesh.vertices, "co", "f", 3),
        "edges": column(mesh.edges, "vertices", "i", 2) if not mesh.polygons else b"",
        "counts": column(mesh.polygons, "loop_total", "i"),
        "chosen": column(mesh.polygons, "material_index", "i"),
        "corners": column(mesh.loops, "vertex_index", "i"),
        "normals": column(mesh.loops, "normal", "f", 3),
        "uvs": {name: column(layer.data, "uv", "f", 2) for name, layer in uvs.items()},
        "colors": paint and column(paint.data, "color", "f", 4),
        "colors_by_vertex": paint is not None and paint.domain == "POINT",
        "materials": [material and material.name_full for material in materials],
    }
    thing.to_mesh_clear()
    return found


def upstream(sockets: Any) -> list[Any]:
    """The nodes that feed these sockets, nearest first, those inside groups included."""
    nodes = [link.from_node for socket in sockets if socket for link in socket.links]
    for node in nodes:
        inner = (
            [n for n in node.node_tree.nodes if n.type == "GROUP_OUTPUT"]
            if getattr(node, "node_tree", None)
            else []
        )
        feeding = [link.from_node for socket in node.inputs for link in socket.links]
        nodes += [other for other in dict.fromkeys(feeding + inner) if other not in nodes]
    return nodes


def uv_name(node: Any) -> str:
    return node.uv_map if node.type == "UVMAP" else node.attribute_name if node.type == "ATTRIBUTE" else ""


def picture_in(socket: Any) -> Any:
    node = next((n for n in upstream([socket]) if n.type == "TEX_IMAGE" and n.image), None)
    if node is None:
        return None
    mapping = next((n for n in upstream(node.inputs) if n.type == "MAPPING"), None)
    scale, move = (
        (mapping.inputs[k].default_value for k in ("Scale", "Location")) if mapping else ((1, 1), (0, 0))
    )
    matrix = [[scale[0], 0, move[0]], [0, scale[1], move[1]]]
    uv = next(filter(None, map(uv_name, upstream(node.inputs))), "")
    return {
        "image": node.image.name_full,
        "uv": uv,
        "matrix": matrix,
        "nearest": node.interpolation == "Closest",
    }


def material_of(material: Any) -> Any:
    """Values and maps of the material's main shader. None if its colour is computed, and so unknown to us."""
    tree = material.node_tree if material.use_nodes else None
    output = tree and (tree.get_output_node("CYCLES") or tree.get_output_node("ALL"))
    nodes = upstream([output.inputs["Surface"]]) if output else []
    shader = next((node for kind in _SHADERS for node in nodes if node.type == kind), None)
    shader = shader or next(
        (n for n in nodes if n.type == "GROUP" and any(s.type == "RGBA" for s in n.inputs)), None
    )
    if shader is None:
        if output and (picture := picture_in(output.inputs["Surface"])):  # Wired straight in, it shines.
            return {"values": {"unlit": True}, "maps": {"color_map": picture}}
        return {"values": {"color": tuple(material.diffuse_color[:3])}, "maps": {}}
    socket = next(s for s in shader.inputs if s.type == "RGBA")
    if any(node.type == "GROUP_INPUT" for node in upstream([socket])):
        groups = [node for node in nodes if node.type == "GROUP"]
        socket = next((s for group in groups for s in group.inputs if s.type == "RGBA"), socket)

    def number(default: float, *names: str) -> float:
        found = next(filter(None, map(shader.inputs.get, names)), None)
        return found.default_value if found and found.type == "VALUE" and not found.is_linked else default

    maps = {"color_map": picture_in(socket), "mask": picture_in(shader.inputs.get("Alpha"))}
    if any(node.type == "NORMAL_MAP" for node in upstream([shader.inputs.get("Normal")])):
        maps["normal_map"] = picture_in(shader.inputs["Normal"])
    color = tuple(socket.default_value[:3])
    if socket.is_linked:
        feeder = socket.links[0].from_node
        if feeder.type == "RGB":
            color = tuple(feeder.outputs[0].default_value[:3])
        elif maps["color_map"] or feeder.type in ("VERTEX_COLOR", "ATTRIBUTE"):
            color = (1, 1, 1)
        else:
            return None
    opacity = number(1, "Alpha")
    values = {
        "color": color,
        "opacity": opacity,
        "alpha": "blend" if opacity < 1 else "opaque",
        "metallic": number(float(shader.type == "BSDF_GLOSSY"), "Metallic"),
        "roughness": 0.9 if shader.type == "BSDF_DIFFUSE" else number(0.5, "Roughness"),
        "transmission": number(float(shader.type == "BSDF_GLASS"), "Transmission", "Transmission Weight"),
        "unlit": shader.type == "EMISSION",
    }
    glow = shader.inputs.get("Emission Color") or shader.inputs.get("Emission")
    if glow and (strength := min(number(1, "Emission Strength"), 1)) > 0:
        maps["emission_map"] = picture_in(glow)
        if maps["emission_map"] or not glow.is_linked:
            values["emission"] = tuple(
                strength * (1 if glow.is_linked else c) for c in glow.default_value[:3]
            )
    return {"values": values, "maps": maps}


def end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    folder, model, result, most = sys.argv[sys.argv.index("--") + 1 :]
    Path(result).touch()  # Tells a file that crashes Blender from a Blender that does not start.
    try:
        scene = main(Path(folder), model, int(most))
    except Exception as error:
        scene = {"error": str(error), "version": bpy.app.version_string, "major": bpy.app.version[0]}
    Path(result).write_bytes(pickle.dumps(scene, protocol=4))
    os._exit(0)
