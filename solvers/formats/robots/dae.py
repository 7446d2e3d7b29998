"""The meshes of a COLLADA scene, in metres.

As in ROS, the file's unit and its nodes' transforms are applied and its `up_axis` is not: a link's mesh is taken to be
in the link's frame.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_TRIANGLES, refuse_past
from ..scanner import COARSER, as_integers, damaged
from .loose_xml import numbers, parse_xml
from .polygons import MOST_NODES, Part, placed, triangulate

_FACE_TAGS = ("triangles", "polylist", "polygons", "trifans", "tristrips")


def read_dae(data: bytes) -> list[Part]:
    document = _Document(parse_xml(data))
    parts, count = [], 0
    for geometry, placement, materials in document.instances():
        for vertices, triangles, symbol in document.primitives(geometry):
            refuse_past(MAX_TRIANGLES, count := count + len(triangles), "triangles", COARSER)
            parts.append((*placed(vertices, triangles, placement), document.colour(materials.get(symbol))))
    return parts


class _Document:
    def __init__(self, root: Element) -> None:
        if root.tag != "COLLADA":
            raise PliantError(f"It is XML with a <{root.tag}> root, not COLLADA. Convert it to STL, OBJ, DAE or glTF.")
        self._root = root
        self._named = {(element.tag, element.get("id")): element for element in root.iter() if element.get("id")}
        self._primitives: dict[Element, list[tuple[Array, Array, str | None]]] = {}

    def _find(self, tag: str, address: str | None) -> Element | None:
        return self._named.get((tag, (address or "").removeprefix("#")))

    def _require(self, tag: str, address: str | None) -> Element:
        if (found := self._find(tag, address)) is None:
            raise damaged(f"It refers to the {tag} {address!r}, which it does not hold")
        return found

    def instances(self) -> Iterator[tuple[Element, Array, dict[str | None, str | None]]]:
        """Each geometry in the scene, with its 4 x 4 placement and its materials by symbol."""
        unit = self._root.find("asset/unit")
        metres = 1.0 if unit is None else numbers(unit.get("meter", "1").replace(",", "."), "Its unit", 1)[0]
        top = np.diag([metres, metres, metres, 1.0])
        chosen = self._root.find("scene/instance_visual_scene")
        scene = None if chosen is None else self._find("visual_scene", chosen.get("url"))
        scene = self._root.find("library_visual_scenes/visual_scene") if scene is None else scene
        if scene is None:
            yield from ((geometry, top, {}) for geometry in self._root.iter("geometry"))
            return
        waiting = [(scene, top)]
        for node, above in waiting:
            refuse_past(MOST_NODES, len(waiting), "nodes", "See that no node holds itself, or join the objects.")
            placement = above @ _transform(node)
            waiting += [(child, placement) for child in node.findall("node")]
            waiting += [(self._require("node", use.get("url")), placement) for use in node.findall("instance_node")]
            for use in node.findall("instance_geometry") + node.findall("instance_controller"):
                address, bound = use.get("url"), np.eye(4)
                if use.tag == "instance_controller":
                    if (skin := self._require("controller", address).find("skin")) is None:
                        continue
                    address = skin.get("source")
                    if text := skin.findtext("bind_shape_matrix"):
                        bound = numbers(text, "A <bind_shape_matrix>", 16).reshape(4, 4)
                materials = {item.get("symbol"): item.get("target") for item in use.iter("instance_material")}
                yield self._require("geometry", address), placement @ bound, materials

    def primitives(self, geometry: Element) -> list[tuple[Array, Array, str | None]]:
        if geometry not in self._primitives:
            found = [self._faces(faces) for faces in geometry.findall("mesh/*") if faces.tag in _FACE_TAGS]
            self._primitives[geometry] = [primitive for primitive in found if len(primitive[1])]
        return self._primitives[geometry]

    def _faces(self, faces: Element) -> tuple[Array, Array, str | None]:
        inputs = faces.findall("input")
        offsets = [int(as_integers(numbers(item.get("offset", "0"), "An input's offset", 1))[0]) for item in inputs]
        semantics = [item.get("semantic") for item in inputs]
        if "VERTEX" not in semantics or min(offsets) < 0:
            raise damaged(f"A <{faces.tag}> has no vertices")
        slot = semantics.index("VERTEX")
        vertices = self._positions(self._require("vertices", inputs[slot].get("source")))
        runs = [as_integers(numbers(run.text, "A <p>"))[offsets[slot] :: max(offsets) + 1] for run in faces.iter("p")]
        if faces.tag == "tristrips":
            strips = [(run[k + k % 2], run[k + 1 - k % 2], run[k + 2]) for run in runs for k in range(len(run) - 2)]
            runs = [np.array(triangle) for triangle in strips]
        corners, sizes = np.concatenate([np.zeros(0, np.int64), *runs]), np.array([len(run) for run in runs], np.int64)
        if faces.tag == "triangles":
            sizes = np.full(len(corners) // 3, 3, np.int64)
        elif faces.tag == "polylist":
            sizes = as_integers(numbers(faces.findtext("vcount"), "A <vcount>"))
        used, triangles = np.unique(triangulate(vertices, corners, sizes), return_inverse=True)
        return vertices[used], triangles.reshape(-1, 3).astype(np.int32), faces.get("material")

    def _positions(self, vertices: Element) -> Array:
        position = vertices.find("input[@semantic='POSITION']")
        source = self._require("source", None if position is None else position.get("source"))
        values, accessor = numbers(source.findtext("float_array"), "A <float_array>"), source.find(".//accessor")
        stride = 3 if accessor is None else int(as_integers(numbers(accessor.get("stride", "3"), "A stride", 1))[0])
        if stride < 3 or len(values) % stride:
            raise damaged("Its positions do not come in threes")
        return values.reshape(-1, stride)[:, :3]

    def colour(self, address: str | None) -> tuple[float, ...] | None:
        material = self._find("material", address)
        use = None if material is None else material.find("instance_effect")
        effect = None if use is None else self._find("effect", use.get("url"))
        text = None if effect is None else effect.findtext(".//diffuse/color")
        try:
            return (*numbers(text, "A colour", 4)[:3].tolist(), 1.0)
        except PliantError:
            return None


def _transform(node: Element) -> Array:
    total = np.eye(4)
    for step in node:
        matrix = np.eye(4)
        if step.tag == "matrix":
            matrix = numbers(step.text, "A <matrix>", 16).reshape(4, 4)
        elif step.tag == "translate":
            matrix[:3, 3] = numbers(step.text, "A <translate>", 3)
        elif step.tag == "scale":
            matrix[:3, :3] = np.diag(numbers(step.text, "A <scale>", 3))
        elif step.tag == "rotate":
            *axis, degrees = numbers(step.text, "A <rotate>", 4)
            turn = np.radians(degrees) * np.array(axis) / (np.linalg.norm(axis) or 1.0)
            matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
        total = total @ matrix
    return total
