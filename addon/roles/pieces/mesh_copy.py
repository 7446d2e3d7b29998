"""A mesh with its materials, UVs and attributes, as arrays that outlive the evaluation that they came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from ....solvers.core.checks import Array
from ...core.rna import dynamic
from ...scene import meshes
from ...scene.attributes import TOPOLOGY, Attribute, joined_attributes, read_attributes, write_attributes

_MATERIAL = "material_index"
MaterialName = tuple[str, str | None] | None
"""A name and the path of its library, since an undo invalidates a material itself. None is an empty slot."""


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
            for name, domain in TOPOLOGY.items():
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
