"""The meshes of a glTF 2 scene, from a .gltf or a .glb.

glTF has y up. As in RViz 2, Drake and Blender, the scene is given a quarter turn about x, so that z is up.
"""

import binascii
import json
import struct
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_FILE_NODES, MAX_TRIANGLES, refuse_past
from ...geometry.triangles import weld
from ..scanner import COARSER, damaged, truncated
from .polygons import MOST_NODES, Part, placed

Json = dict[str, Any]
GLB_MAGIC = b"glTF"
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_COMPONENT_TYPES = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_DRACO = "KHR_draco_mesh_compression"
_NEEDS_DECODER = {_DRACO: "Draco", "EXT_meshopt_compression": "meshopt", "KHR_meshopt_compression": "meshopt"}
# What a value of the wrong type or size raises, wherever in the JSON it stands.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def read_gltf(data: bytes, read_beside: Callable[[str], bytes]) -> list[Part]:
    """`read_beside` gives the bytes of a buffer's file, by the address that the glTF has for it."""
    text, binary = _chunks(data) if data.startswith(GLB_MAGIC) else (data, None)
    try:
        return _Document(json.loads(text.rstrip(b"\0").decode("utf-8", "replace")), binary, read_beside).parts()
    except json.JSONDecodeError as fault:
        is_cut = not text.rstrip(b"\0 \r\n").endswith(b"}") or fault.pos >= len(fault.doc.rstrip())
        raise truncated() if is_cut else damaged(f"Its JSON is broken on line {fault.lineno}") from None
    except _MALFORMED:
        raise damaged("A value in it is missing, or is of the wrong kind") from None


def _chunks(data: bytes) -> tuple[bytes, bytes | None]:
    """The JSON and the binary buffer of a .glb."""
    if len(data) < 20:
        raise truncated()
    version, length = struct.unpack_from("<II", data, 4)
    _require_version(str(version))
    found: dict[bytes, bytes] = {}
    start = 12
    while start + 8 <= min(length, len(data)) and len(found) < 2:
        size, kind = struct.unpack_from("<I4s", data, start)
        found[kind], start = data[start + 8 : start + 8 + size], start + 8 + size
        if not size:
            break
    if max(start, length) > len(data):
        raise truncated()
    if b"JSON" not in found:
        raise damaged("It has no JSON chunk")
    return found[b"JSON"], found.get(b"BIN\0")


def _require_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise PliantError(f"It is glTF {version[:10]}, and Pliant reads glTF 2. Export it again as that.")


def _whole(value: object) -> int:
    """A count, an offset or an index."""
    if not isinstance(value, int | float) or value < 0 or value != int(value):
        raise damaged(f"It has {str(value)[:30]!r} where a count or an index should be")
    return int(value)


class _Document:
    def __init__(self, root: Json, binary: bytes | None, read_beside: Callable[[str], bytes]) -> None:
        if "asset" not in root:
            raise PliantError("It is JSON, but not glTF. Convert it to STL, OBJ, DAE or glTF.")
        _require_version(str(root["asset"]["version"]))
        for extension in root.get("extensionsRequired", ()):
            if extension in _NEEDS_DECODER:
                raise _compressed(extension)
        self._root, self._binary, self._read_beside = root, binary, read_beside
        self._buffers: dict[int, bytes] = {}
        self._meshes: dict[int, list[Part]] = {}
        self._triangle_count = 0

    def _item(self, kind: str, index: object) -> Json:
        items = self._root.get(kind, ())
        if (place := _whole(index)) >= len(items):
            raise damaged(f"It refers to number {place} of its {kind}, and has {len(items)}")
        item: Json = items[place]
        return item

    def parts(self) -> list[Part]:
        parts, count = [], 0
        for mesh, placement in self._instances():
            if mesh not in self._meshes:
                found = map(self._primitive, self._item("meshes", mesh)["primitives"])
                self._meshes[mesh] = [part for part in found if part is not None]
            for vertices, triangles, colour in self._meshes[mesh]:
                refuse_past(MAX_TRIANGLES, count := count + len(triangles), "triangles", COARSER)
                parts.append((*placed(vertices, triangles, placement), colour))
        return parts

    def _instances(self) -> Iterator[tuple[int, Array]]:
        """Each mesh in the default scene, with its 4 x 4 placement. With no scene, every tree of nodes counts."""
        root = self._root
        if not (nodes := root.get("nodes")):
            yield from ((mesh, _Y_UP_TO_Z_UP) for mesh in range(len(root.get("meshes", ()))))
            return
        if root.get("scenes"):
            tops = self._item("scenes", root.get("scene", 0)).get("nodes", ())
        else:
            tops = sorted(set(range(len(nodes))).difference(*(node.get("children", ()) for node in nodes)))
        waiting = [(top, _Y_UP_TO_Z_UP) for top in tops]
        for index, above in waiting:
            refuse_past(MOST_NODES, len(waiting), "nodes", "See that no node holds itself, or join the objects.")
            node = self._item("nodes", index)
            if "EXT_mesh_gpu_instancing" in node.get("extensions", ()):
                raise PliantError("It has GPU instances, which Pliant does not read. Export it without them.")
            placement = above @ _transform(node)
            waiting += [(child, placement) for child in node.get("children", ())]
            if "mesh" in node:
                yield _whole(node["mesh"]), placement

    def _primitive(self, primitive: Json) -> Part | None:
        """None for points and lines."""
        mode, position = primitive.get("mode", _TRIANGLES), primitive["attributes"].get("POSITION")
        if mode not in (_TRIANGLES, _STRIP, _FAN) or position is None:
            return None
        if _DRACO in primitive.get("extensions", ()) and "bufferView" not in self._item("accessors", position):
            raise _compressed(_DRACO)
        vertices = self._accessor(position, "VEC3", MAX_FILE_NODES).astype(np.float64)
        if not np.isfinite(vertices).all():
            raise damaged("It has a NaN or infinite coordinate")
        corners = np.arange(len(vertices), dtype=np.int64)
        if "indices" in primitive:
            corners = self._accessor(primitive["indices"], "SCALAR", 3 * MAX_TRIANGLES)[:, 0]
            if corners.dtype.kind != "u" or corners.max(initial=0) >= len(vertices):
                raise damaged("A face uses a vertex that is not defined")
        triangles = _triangles(corners.astype(np.int32), mode)
        self._triangle_count += len(triangles)
        refuse_past(MAX_TRIANGLES, self._triangle_count, "triangles", COARSER)
        if len(triangles):  # glTF repeats a vertex for each of its normals, which would leave a solid in pieces.
            vertices, triangles, _ = weld(vertices, triangles)
        return (vertices, triangles, self._colour(primitive.get("material"))) if len(triangles) else None

    def _accessor(self, index: object, kind: str, most: int) -> Array:
        """(count, 3) for a VEC3, or (count, 1) for a SCALAR."""
        accessor, width = self._item("accessors", index), 3 if kind == "VEC3" else 1
        if accessor["type"] != kind:
            raise damaged(f"An accessor holds {str(accessor['type'])[:10]} where {kind} should be")
        count, component = _whole(accessor["count"]), _COMPONENT_TYPES[accessor["componentType"]]
        refuse_past(most, count, "vertices or corners in a mesh", COARSER)
        if "bufferView" in accessor:
            values = self._values(accessor, component, count, width)
        elif "sparse" in accessor:
            values = np.zeros((count, width), component)
        else:
            raise damaged("An accessor has no data")
        if sparse := accessor.get("sparse"):
            changed, where = _whole(sparse["count"]), sparse["indices"]
            rows = self._values(where, _COMPONENT_TYPES[where["componentType"]], changed, 1)[:, 0]
            values[rows] = self._values(sparse["values"], component, changed, width)
        if accessor.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1.0)
        return values

    def _values(self, source: Json, component: str, count: int, width: int) -> Array:
        """A copy of (count, width) numbers from the buffer view that `source` names."""
        view, size = self._item("bufferViews", source["bufferView"]), np.dtype(component).itemsize
        data, start = self._buffer(_whole(view["buffer"])), _whole(view.get("byteOffset", 0))
        length, offset = _whole(view["byteLength"]), _whole(source.get("byteOffset", 0))
        stride = _whole(view.get("byteStride", 0)) or size * width
        if start + length > len(data):
            raise truncated()
        if stride < size * width or offset + stride * (count - 1) + size * width > length:
            raise damaged("An accessor reaches past its data")
        return np.ndarray((count, width), component, data, start + offset, (stride, size)).copy()

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            address = self._item("buffers", index).get("uri")
            if address is not None:
                self._buffers[index] = _embedded(address) if address.startswith("data:") else self._read_beside(address)
            elif index or self._binary is None:
                raise damaged("A buffer has no data")
            else:
                self._buffers[index] = self._binary
        return self._buffers[index]

    def _colour(self, material: object) -> tuple[float, ...] | None:
        surface = {} if material is None else self._item("materials", material).get("pbrMetallicRoughness", {})
        if "baseColorFactor" not in surface:
            return None
        return (*np.nan_to_num(np.array(surface["baseColorFactor"], np.float64).reshape(4)[:3]).tolist(), 1.0)


def _compressed(extension: str) -> PliantError:
    name = _NEEDS_DECODER[extension]
    return PliantError(f"It is compressed with {name}, which Pliant does not read. Export it without compression.")


def _embedded(address: str) -> bytes:
    """The bytes of a data URI."""
    header, _, payload = address.partition(",")
    data = unquote_to_bytes(payload)
    try:
        return binascii.a2b_base64(data + b"==") if header.endswith(";base64") else data
    except binascii.Error:
        raise damaged("Its base64 data does not decode") from None


def _triangles(corners: Array, mode: int) -> Array:
    if mode == _TRIANGLES:
        if len(corners) % 3:
            raise damaged("Its triangles' corners do not come in threes")
        return corners.reshape(-1, 3)
    k = np.arange(max(len(corners) - 2, 0), dtype=np.int64)
    return corners[np.column_stack([0 * k, k + 1, k + 2] if mode == _FAN else [k, k + 1 + k % 2, k + 2 - k % 2])]


def _transform(node: Json) -> Array:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    matrix, scale = np.eye(4), np.array(node.get("scale", (1, 1, 1)), np.float64).reshape(3)
    matrix[:3, :3] = Rotation.from_quat(np.array(node.get("rotation", (0, 0, 0, 1)), np.float64)).as_matrix() * scale
    matrix[:3, 3] = np.array(node.get("translation", (0, 0, 0)), np.float64).reshape(3)
    return matrix
