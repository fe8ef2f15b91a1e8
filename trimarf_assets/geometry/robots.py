"""A URDF file's XML, read as leniently as ROS reads it."""

from typing import Any

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import cut_short
from trimarf_assets.geometry.spelling import narrowed, plain_xml


def robot_in(data: bytes) -> Any:
    """The `robot` element. Entities are not expanded, so none leads to another file."""
    from lxml import etree

    data = plain_xml(narrowed(data)).strip()
    # Robots in use have undeclared prefixes in their Gazebo sections, and dashes in their comments.
    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        robot = etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        robot = None
    if robot is None or robot.tag.rpartition("}")[2] != "robot":
        raise BadObject("corrupt", "The file is not valid URDF: it has no robot element.")
    if len(robot) and b"</robot" not in data:
        raise cut_short("its XML stops half-way")
    return robot


def role_drawn(robot: Any) -> str:
    """Simulators draw the collision shapes of a robot that has no others."""
    return "visual" if robot.find("{*}link/{*}visual/{*}geometry/*") is not None else "collision"


def files_named(data: bytes, drawn_only: bool) -> list[str]:
    """Its meshes and textures. A damaged file names none, and its loader says what is wrong."""
    try:
        robot = robot_in(data)
    except BadObject:
        return []
    meshes = robot.iterfind(f"{{*}}link/{{*}}{role_drawn(robot)}//{{*}}mesh" if drawn_only else ".//{*}mesh")
    elements = (*meshes, *robot.iterfind(".//{*}material/{*}texture"))
    return [name for element in elements if (name := element.get("filename"))]
