"""A mesh with its materials, UVs and attributes, as arrays that outlive the evaluation that they came from."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object, PointCloud

from ....solvers.core.checks import Array
from ...core.rna import dynamic
from ...scene import meshes

# For each data type: the property of an element, and the shape and type of its value.
_LAYOUTS: dict[str, tuple[str, tuple[int, ...], type]] = {
    "BOOLEAN": ("value", (), np.bool_),
    "BYTE_COLOR": ("color", (4,), np.float32),
    "FLOAT": ("value", (), np.float32),
    "FLOAT2": ("vector", (2,), np.float32),
    "FLOAT4X4": ("value", (16,), np.float32),
    "FLOAT_COLOR": ("color", (4,), np.float32),
    "FLOAT_VECTOR": ("vector", (3,), np.float32),
    "INT": ("value", (), np.int32),
    "INT8": ("value", (), np.int32),
    "INT16_2D": ("value", (2,), np.int32),
    "INT32_2D": ("value", (2,), np.int32),
    "QUATERNION": ("value", (4,), np.float32),
}
_TOPOLOGY = {".edge_verts": "POINT", ".corner_vert": "POINT", ".corner_edge": "EDGE"}  # And what each one indexes.
_MATERIAL = "material_index"
MaterialName = tuple[str, str | None] | None
"""A name and the path of its library, since an undo invalidates a material itself. None is an empty slot."""


class Attribute(NamedTuple):
    domain: str
    data_type: str
    values: Array


def read_attributes(data: Mesh | PointCloud, *, without: Collection[str] = ()) -> dict[str, Attribute]:
    """All but those that Blender hides, such as the selection."""
    found = {}
    for each in map(dynamic, data.attributes):
        is_wanted = each.name in _TOPOLOGY or not (each.name.startswith(".") or each.name in without)
        if is_wanted and each.data_type in _LAYOUTS:
            field, shape, kind = _LAYOUTS[each.data_type]
            values: Array = np.empty((len(each.data), *shape), kind)
            each.data.foreach_get(field, values.ravel())
            found[each.name] = Attribute(each.domain, each.data_type, values)
    return found


def write_attributes(mesh: Mesh, attributes: Mapping[str, Attribute]) -> None:
    for name, (domain, data_type, values) in attributes.items():
        layer = dynamic(mesh.attributes.get(name) or dynamic(mesh.attributes).new(name, data_type, domain))
        field, _, kind = _LAYOUTS[data_type]
        if len(values):
            layer.data.foreach_set(field, np.ascontiguousarray(values, kind).ravel())


def joined_attributes(
    tables: Sequence[Mapping[str, Attribute]], sizes: Sequence[Mapping[str, int]]
) -> dict[str, Attribute]:
    """End to end. `sizes` has each table's length in each domain: it is zeros where it has no such attribute."""
    kinds = {name: each for table in reversed(tables) for name, each in table.items()}
    joined = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        domain, data_type, first = kinds[name]
        runs = [
            table[name].values
            if name in table and table[name][:2] == (domain, data_type)
            else np.zeros((size[domain], *first.shape[1:]), first.dtype)
            for table, size in zip(tables, sizes, strict=True)
        ]
        joined[name] = Attribute(domain, data_type, np.concatenate(runs))
    return joined


@dataclass(frozen=True, eq=False)
class MeshCopy:
    """In the mesh's own space and Blender's units. Its topology is among its `attributes`, as in Blender."""

    attributes: dict[str, Attribute]
    face_starts: Array
    triangles: Array
    materials: list[MaterialName]
    colour_name: str

    @classmethod
    def of(cls, mesh: Mesh, owner: Object) -> "MeshCopy":
        """Of a mesh that has faces. `owner` is the evaluated object that shows it, whose materials it gets."""
        attributes = read_attributes(mesh, without=("velocity",))  # A renderer would blur by that.
        rendered = {layer.name: attributes[layer.name] for layer in mesh.uv_layers if layer.active_render}
        starts = np.empty(len(mesh.polygons), np.int32)
        mesh.polygons.foreach_get("loop_start", starts)
        materials = [_name_of(each) for each in mesh.materials] or [None]
        for index, slot in enumerate(owner.material_slots[: len(materials)]):
            materials[index] = _name_of(slot.material) if slot.link == "OBJECT" else materials[index]
        slots = attributes[_MATERIAL].values if _MATERIAL in attributes else np.zeros(len(starts), np.int32)
        attributes[_MATERIAL] = Attribute("FACE", "INT", slots.clip(0, len(materials) - 1))
        colour = mesh.color_attributes.default_color_name
        return cls(rendered | attributes, starts, meshes.triangles(mesh), materials, colour)

    def with_groups(self, mesh: Mesh, owner: Object) -> "MeshCopy":
        """With the vertex groups, which are slow to read, as attributes of the same names."""
        names = owner.vertex_groups.keys()
        weights = np.zeros((len(names), len(mesh.vertices)), np.float32)
        for vertex in mesh.vertices if names else ():
            for member in vertex.groups:
                if member.group < len(names):
                    weights[member.group, vertex.index] = member.weight
        groups = {name: Attribute("POINT", "FLOAT", row) for name, row in zip(names, weights, strict=True)}
        return replace(self, attributes=self.attributes | groups)

    @classmethod
    def joined(cls, parts: Sequence["MeshCopy"]) -> "MeshCopy":
        materials = {name: None for part in parts for name in part.materials}
        numbers = {name: number for number, name in enumerate(materials)}
        starts, tables, faces, triangles = dict.fromkeys(parts[0].sizes, 0), [], [], []
        for part in parts:
            table, slots = dict(part.attributes), np.array([numbers[name] for name in part.materials], np.int32)
            for name, domain in _TOPOLOGY.items():
                table[name] = table[name]._replace(values=table[name].values + starts[domain])
            table[_MATERIAL] = table[_MATERIAL]._replace(values=slots[table[_MATERIAL].values])
            tables.append(table)
            faces.append(part.face_starts + starts["CORNER"])
            triangles.append(part.triangles + starts["POINT"])
            starts = {domain: starts[domain] + size for domain, size in part.sizes.items()}
        attributes = joined_attributes(tables, [part.sizes for part in parts])
        colour = next((part.colour_name for part in parts if part.colour_name), "")
        return cls(attributes, np.concatenate(faces), np.concatenate(triangles), list(materials), colour)

    @property
    def positions(self) -> Array:
        return self.attributes["position"].values

    @property
    def corner_vertices(self) -> Array:
        return self.attributes[".corner_vert"].values

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each domain."""
        edges, corners = len(self.attributes[".edge_verts"].values), len(self.corner_vertices)
        return {"POINT": len(self.positions), "EDGE": edges, "FACE": len(self.face_starts), "CORNER": corners}

    def digest(self) -> bytes:
        """The same for equal meshes."""
        digest = hashlib.sha256(repr((self.materials, list(self.attributes))).encode())
        for values in (self.face_starts, *(each.values for each in self.attributes.values())):
            digest.update(values.tobytes())
        return digest.digest()

    def transformed(self, matrix: Array) -> "MeshCopy":
        """Under a (4, 4) matrix. If that mirrors, the faces are turned to keep their side."""
        moved = meshes.transformed(self.positions, matrix).astype(np.float32)
        attributes = self.attributes | {"position": Attribute("POINT", "FLOAT_VECTOR", moved)}
        if np.linalg.det(matrix) > 0:
            return replace(self, attributes=attributes)
        lengths = np.diff(self.face_starts, append=self.sizes["CORNER"])
        start, length = np.repeat(self.face_starts, lengths), np.repeat(lengths, lengths)
        back = start - np.arange(len(start), dtype=np.int64)
        for name, each in attributes.items():
            if each.domain == "CORNER":  # A corner's edge leads on to the next corner.
                attributes[name] = each._replace(values=each.values[start + (back - (name == ".corner_edge")) % length])
        return replace(self, attributes=attributes, triangles=self.triangles[:, ::-1].copy())

    def fill(self, mesh: Mesh) -> None:
        """Make an empty mesh this one."""
        for items, count in zip(
            (mesh.vertices, mesh.edges, mesh.polygons, mesh.loops), self.sizes.values(), strict=True
        ):
            dynamic(items).add(count)
        mesh.polygons.foreach_set("loop_start", self.face_starts.astype(np.int32))
        write_attributes(mesh, self.attributes)
        for name in self.materials:
            mesh.materials.append(name and dynamic(bpy.data.materials).get(name))
        if self.colour_name:
            mesh.color_attributes.default_color_name = mesh.color_attributes.active_color_name = self.colour_name
        mesh.update()


def _name_of(material: Material | None) -> MaterialName:
    original = material and material.original
    return None if original is None else (original.name, original.library.filepath if original.library else None)
