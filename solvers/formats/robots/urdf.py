"""Reads URDF, the Unified Robot Description Format of ROS, and forgives the usual faults of exporters."""

import math
import os
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from ...core import checks
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_LINKS, MAX_TRIANGLES, refuse_past
from ...geometry.primitives import box, sphere
from ...geometry.round_shapes import capsule, cylinder
from ...scene.robot_description import Joint, Link, Shape, resolve_mimics, root_first
from ..files import contents
from .loose_xml import numbers, parse_xml
from .polygons import Part
from .urdf_meshes import find_mesh, read_mesh

PLACEHOLDER_SIDE = 0.05  # m
_KNOWN_TAGS = {
    "robot": ("link", "joint", "material"),
    "link": ("inertial", "visual", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "visual": ("origin", "geometry", "material"),
    "collision": ("origin", "geometry", "material"),
    "geometry": ("box", "sphere", "cylinder", "capsule", "mesh"),
    "material": ("color",),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
}
_LARGEST = 1e30  # Its fifth power, as an inertia has, is still finite.
_SYNONYMS = {"spherical": "ball"}


@dataclass
class Urdf:
    """A robot as its file describes it. `notices` lists what was assumed, replaced or ignored."""

    name: str
    links: list[Link]
    joints: list[Joint]
    notices: list[str]


def read_urdf(path: str | os.PathLike[str], *, scale: float = 1.0) -> Urdf:
    """`scale` multiplies lengths by s, masses by s³ and inertias by s⁵."""
    if not isinstance(path, str | os.PathLike):
        raise PliantError(f"A {type(path).__name__} is not the path of a URDF file. Give a string or a Path.")
    file, scale = Path(os.path.abspath(os.path.expanduser(path))), checks.positive(scale, "The robot's scale")
    try:
        return _Reader(parse_xml(contents(file)), file, scale).urdf()
    except PliantError as fault:
        raise PliantError(f"Cannot read {file}. {fault}") from None


class _Reader:
    def __init__(self, root: Element, file: Path, scale: float) -> None:
        self._root, self._file, self._scale = root, file, scale
        self._notices: list[str] = []
        self._meshes: dict[str, list[Part] | None] = {}
        self._colours: dict[str | None, Element] = {}
        self._triangle_count = 0

    def urdf(self) -> Urdf:
        root = self._root
        if root.tag != "robot":
            raise PliantError(f"Its root is <{root.tag}>, and a URDF's is <robot>. Convert it to URDF.")
        self._scan_tags()
        refuse_past(MAX_LINKS, len(root.findall("link")), "links", "Join the parts that move together.")
        links, joints = [self._link(element) for element in root.findall("link")], []
        written, notices_of_links = links.copy(), len(self._notices)
        for element in root.findall("joint"):
            chain = self._joints(element)
            links += [Link(joint.child) for joint in chain[:-1]]
            joints += chain
        name = root.get("name", "").strip() or self._file.stem
        from_root = [links[index] for index in root_first(links, joints, f"Robot {name!r}")]
        self._notices[notices_of_links:notices_of_links] = _weigh_massless(written, _rigid_parts(from_root, joints))
        self._scale_mimics(joints)
        resolve_mimics(joints, f"Robot {name!r}")
        return Urdf(name, links, joints, self._notices)

    def _scan_tags(self) -> None:
        """Refuse xacro, list unknown tags, and gather the named colours."""
        unknown: Counter[str] = Counter()
        queue = [self._root]
        for element in queue:
            macros = [f"<{child.tag}>" for child in element if child.tag.startswith("xacro:")]
            macros += [repr(value[:60]) for value in element.attrib.values() if "${" in value or "$(" in value]
            if macros:
                raise PliantError(
                    f"It is unexpanded xacro: it holds {macros[0]}. "
                    f"Run `xacro {self._file.name} > robot.urdf` (pip install xacro), and open the result."
                )
            queue += [child for child in element if child.tag in _KNOWN_TAGS.get(element.tag, ())]
            unknown.update(child.tag for child in element if child.tag not in _KNOWN_TAGS.get(element.tag, ()))
            if element.tag == "material" and (colour := element.find("color")) is not None:
                self._colours.setdefault(element.get("name"), colour)
        if unknown:
            listed = ", ".join(f"<{tag}>" + f" ({count} times)" * (count > 1) for tag, count in unknown.items())
            self._notices.append(f"These tags were ignored: {listed}.")

    def _link(self, element: Element) -> Link:
        name = _name(element)
        what = f"Link {name!r}"
        shapes, visuals = (
            [shape for item in element.findall(tag) for shape in self._shapes(item, name)]
            for tag in ("collision", "visual")
        )
        link, inertial = Link(name, shapes=shapes, visuals=visuals), element.find("inertial")
        mass = 0.0 if inertial is None else _number(inertial.find("mass"), "value", what, 0.0)
        if mass < 0:
            raise PliantError(f"{what} has a mass of {mass:g} kg. Give a positive mass.")
        if inertial is None or mass == 0:
            return link
        frame, entries = self._origin(inertial, what), inertial.find("inertia")
        tensor = np.array([[_number(entries, "i" + "".join(sorted(a + b)), what, 0.0) for a in "xyz"] for b in "xyz"])
        link.mass, link.centre = mass * self._scale**3, frame[:3, 3]
        if tensor.any():
            link.inertia = frame[:3, :3] @ tensor @ frame[:3, :3].T * self._scale**5
        else:
            assumed = "it is taken from its shapes" if shapes or visuals else "it is assumed to be a point"
            self._notices.append(f"{what} has no inertia, so {assumed}.")
        return link

    def _origin(self, owner: Element, what: str) -> Array:
        pose, origin = np.eye(4), owner.find("origin")
        pose[:3, 3] = self._scale * _numbers(origin, "xyz", what, (0, 0, 0))
        pose[:3, :3] = Rotation.from_euler("xyz", _numbers(origin, "rpy", what, (0, 0, 0))).as_matrix()
        return pose

    def _shapes(self, item: Element, link: str) -> list[Shape]:
        what, material = f"Link {link!r}", item.find("material")
        colour_element = (
            None if material is None else [*material.findall("color"), self._colours.get(material.get("name"))][0]
        )
        colour = (
            None
            if colour_element is None
            else (*numbers(colour_element.get("rgba"), f"{what}'s colour").tolist(), 1, 1, 1, 1)[:4]
        )
        pose, shapes = self._origin(item, what), []
        for geometry in item.findall("geometry/*"):
            name, parts = item.get("name") or link, self._parts(geometry, what)
            missing = parts is None
            if parts is None:
                name = "Missing " + geometry.get("filename", "mesh").replace("\\", "/").rpartition("/")[2]
                parts = [(*box(np.full(3, -PLACEHOLDER_SIDE / 2), np.full(3, PLACEHOLDER_SIDE / 2)), None)]
            for vertices, triangles, own_colour in parts:
                self._triangle_count += len(triangles)
                refuse_past(MAX_TRIANGLES, self._triangle_count, "triangles", "Use coarser meshes.")
                placed = self._scale * vertices @ pose[:3, :3].T + pose[:3, 3]
                shapes.append(Shape(placed, triangles, name=name, colour=own_colour or colour, missing=missing))
        return shapes

    def _parts(self, geometry: Element, what: str) -> list[Part] | None:
        """None for a mesh that cannot be had."""
        if geometry.tag == "mesh":
            mesh_scale = numbers(geometry.get("scale", "").strip() or "1", f"{what}'s mesh scale")
            mesh_scale = (
                np.repeat(mesh_scale, 3) if len(mesh_scale) == 1 else _numbers(geometry, "scale", what, (1, 1, 1))
            )
            parts, order = self._mesh(geometry.get("filename", ""), what), -1 if mesh_scale.prod() < 0 else 1
            return parts and [(points * mesh_scale, faces[:, ::order], colour) for points, faces, colour in parts]
        if geometry.tag not in _KNOWN_TAGS["geometry"]:
            return []
        if geometry.tag == "box":
            sizes = _numbers(geometry, "size", what, (0, 0, 0))
        else:
            keys = ("radius",) if geometry.tag == "sphere" else ("radius", "length")
            sizes = np.array([_number(geometry, key, what, 0.0) for key in keys])
        if sizes.min() <= 0 and not (geometry.tag == "capsule" and sizes[0] > 0 == sizes[1]):
            self._notices.append(f"{what} has a <{geometry.tag}> of no size, which was left out.")
            return []
        makers: dict[str, Any] = {"sphere": sphere, "cylinder": cylinder, "capsule": capsule}
        vertices, triangles = box(-sizes / 2, sizes / 2) if geometry.tag == "box" else makers[geometry.tag](*sizes)
        return [(vertices, triangles, None)]

    def _mesh(self, address: str, what: str) -> list[Part] | None:
        if address not in self._meshes:
            self._meshes[address] = None
            try:
                if (file := find_mesh(address, self._file.parent)) is None:
                    raise PliantError("It was not found. Put it, or its package's folder, beside the URDF.")
                self._meshes[address] = read_mesh(file)
            except PliantError as fault:
                self._notices.append(f"{what} has a placeholder for the missing mesh {address!r}. {fault}")
        return self._meshes[address]

    def _joints(self, element: Element) -> list[Joint]:
        """One joint, or the chain of them that makes a planar or floating one."""
        name, kind = _name(element), element.get("type", "").strip().lower()
        what = f"Joint {name!r}"
        ends = [end.get("link", "").strip() for tag in ("parent", "child") for end in element.findall(tag)[:1]]
        if len(ends) < 2 or not all(ends):
            raise PliantError(f'{what} lacks a <parent link="…"/> or a <child link="…"/>. Give it both.')
        compound = kind in ("planar", "floating")
        joint = Joint(
            name,
            "continuous" if compound else _SYNONYMS.get(kind, kind),
            *ends,
            origin=self._origin(element, what),
            axis=np.eye(3)[0]
            if kind in ("fixed", "floating")
            else _numbers(element.find("axis"), "xyz", what, (1, 0, 0)),
            damping=_number(element.find("dynamics"), "damping", what, 0.0),
            friction=_number(element.find("dynamics"), "friction", what, 0.0),
        )
        if compound:
            return _joint_chain(joint, floating=kind == "floating")
        limit, unit = element.find("limit"), self._scale if kind == "prismatic" else 1.0
        # Exporters write zeros, or a negative number, for the limits that their user left blank.
        joint.effort = max(_number(limit, "effort", what, 0.0), 0.0) or math.inf
        if kind in ("revolute", "prismatic"):
            lower, upper = _number(limit, "lower", what, 0.0), _number(limit, "upper", what, 0.0)
            if lower > upper or lower == upper == 0:
                self._notices.append(f"{what} has no usable limits, so it moves without any.")
            else:
                joint.lower, joint.upper = unit * lower, unit * upper
        if (mimic := element.find("mimic")) is not None and joint.dofs:
            joint.mimic = mimic.get("joint", "").strip()
            joint.multiplier = unit * _number(mimic, "multiplier", what, 1.0)
            joint.offset = unit * _number(mimic, "offset", what, 0.0)
        return [joint]

    def _scale_mimics(self, joints: list[Joint]) -> None:
        """A prismatic joint's position is scaled, so the multipliers of those that mimic it must not be."""
        prismatic = {joint.name for joint in joints if joint.kind == "prismatic"}
        for joint in joints:
            if joint.mimic in prismatic:
                joint.multiplier /= self._scale


def _rigid_parts(from_root: list[Link], joints: list[Joint]) -> dict[str, str]:
    """For each link, the topmost of those that fixed joints join it to."""
    fixed_to = {joint.child: joint.parent for joint in joints if joint.kind == "fixed"}
    parts: dict[str, str] = {}
    for link in from_root:
        parts[link.name] = parts[fixed_to[link.name]] if link.name in fixed_to else link.name
    return parts


def _weigh_massless(links: list[Link], rigid_parts: dict[str, str]) -> list[str]:
    """In ROS a link with no mass has none. But what moves needs some, so a rigid part with none at all is filled.

    Gives a notice for each such link.
    """
    massive, notices = {rigid_parts[link.name] for link in links if link.mass is not None}, []
    for link in [link for link in links if link.mass is None]:
        if rigid_parts[link.name] in massive:
            link.density, assumed = 0.0, "it adds nothing to the links that it is fixed to"
        elif link.shapes or link.visuals:
            assumed = f"its shapes are filled at {link.density:g} kg/m³"
        else:
            assumed = "it is assumed tiny"
        notices.append(f"Link {link.name!r} has no mass, so {assumed}.")
    return notices


def _joint_chain(joint: Joint, *, floating: bool) -> list[Joint]:
    """Prismatic joints and then one that turns, with a massless link between each two."""
    across = np.cross(joint.axis, np.eye(3)[(np.abs(joint.axis).argmax() + 1) % 3])
    slides = list(np.eye(3)) if floating else [np.cross(across, joint.axis), across]
    chain = [
        replace(joint, name=f"{joint.name}_{k}", kind="prismatic", axis=axis)
        for k, axis in zip("xyz", slides, strict=False)
    ]
    chain.append(replace(joint, kind="ball" if floating else "continuous"))
    for before, after in pairwise(chain):
        before.child = after.parent = f"{before.name}_link"
        after.origin = np.eye(4)
    return chain


def _name(element: Element) -> str:
    if not (name := element.get("name", "").strip()):
        raise PliantError(f"A <{element.tag}> has no name. Give it one.")
    return name


def _numbers(element: Element | None, key: str, what: str, default: tuple[float, ...]) -> Array:
    if element is None or not element.get(key, "").strip():
        return np.array(default, dtype=np.float64)
    values = numbers(element.get(key), name := f"{what}'s <{element.tag} {key}>", len(default))
    if element.tag != "limit" and np.abs(values).max() > _LARGEST:
        raise PliantError(f"{name} holds {np.abs(values).max():g}, which is too large. Give it in SI units.")
    return values


def _number(element: Element | None, key: str, what: str, default: float) -> float:
    if element is not None and element.tag == "limit" and element.get(key, "").strip().lower() in ("inf", "-inf"):
        return float(element.attrib[key])
    return float(_numbers(element, key, what, (default,))[0])
