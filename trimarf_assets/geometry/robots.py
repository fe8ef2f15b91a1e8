"""A URDF file's XML, read as leniently as ROS reads it."""

from typing import Any

from trimarf_assets.errors import BadObject
from trimarf_assets.geometry.faults import cut_short
from trimarf_assets.geometry.spelling import narrowed


def robot_in(data: bytes) -> Any:
    """The `robot` element. Entities are not expanded, so none leads to another file."""
    from lxml import etree

    data = narrowed(data).strip()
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


def files_named(data: bytes, pattern: str) -> list[str]:
    """The `filename` of each element at this path. None if the file is damaged: its loader says how."""
    try:
        return [name for found in robot_in(data).iterfind(pattern) if (name := found.get("filename"))]
    except BadObject:
        return []
