"""An evaluated object's geometry as parts: its own mesh, and each mesh that it instances in any way, at any depth."""

import hashlib
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, DepsgraphObjectInstance, Mesh, NodeTree, Object

from ...solvers.core.checks import Array
from ...solvers.core.limits import MAX_TRIANGLES, refuse_past
from ..core import modifier_stack
from ..core.rna import dynamic, mesh_data, present
from . import meshes

_UNUSED_LEVEL = 2**31 - 1  # In a persistent id.


class Shape(NamedTuple):
    """A mesh in its own space. Equal meshes have one `key`, at every frame."""

    key: bytes
    points: Array  # (n, 3) float32
    corners: Array  # (c,) int32. They tell the topology: a quad that deforms may be split along its other diagonal.
    triangles: Array  # (t, 3) int32


class Instance(NamedTuple):
    """A shape in its place. An object's own mesh is one too, with an empty `id`."""

    id: tuple[int, ...]  # Blender's persistent id, which it keeps from frame to frame.
    matrix: Array  # (4, 4), from the shape's space to metres in the world.
    shape: Shape
    source: int  # The `session_uid` of the object that it shows.


def shape_of(mesh: Mesh, known: Mapping[bytes, Shape]) -> Shape:
    """`known` shapes are not triangulated again."""
    points = meshes.positions(mesh)
    corners = meshes.corner_vertices(mesh) if mesh.loops else np.zeros(0, np.int32)
    digest = hashlib.sha1(points.tobytes(), usedforsecurity=False)
    digest.update(corners.tobytes())
    return known.get(key := digest.digest()) or Shape(key, points, corners, meshes.triangles(mesh))


def shown_by(depsgraph: Depsgraph, instancers: Container[int]) -> Iterator[tuple[int, DepsgraphObjectInstance]]:
    """Each instance of the objects with these `session_uid`s, and whose it is. It is valid until the next."""
    for instance in depsgraph.object_instances:
        if instance.is_instance and (uid := dynamic(instance.parent).original.session_uid) in instancers:
            # Blender also lists the mesh of a text, a curve or a metaball as an instance of that object.
            is_own = dynamic(instance).persistent_id[1] == _UNUSED_LEVEL and _source(instance) == uid
            if not (is_own and present(instance.object).type == "MESH"):
                yield uid, instance


def instances(
    depsgraph: Depsgraph, instancers: set[int], scale: float, known: Mapping[bytes, Shape]
) -> dict[int, list[Instance]]:
    """Those that have faces, by the `session_uid` of their instancer. One pass over the scene serves them all."""
    found: dict[int, list[Instance]] = {uid: [] for uid in instancers}
    shapes: dict[int, Shape] = {}
    for uid, instance in shown_by(depsgraph, instancers):
        shown = present(instance.object)
        if shown.type == "MESH" and (mesh := mesh_data(shown)).polygons:
            if (address := mesh.as_pointer()) not in shapes:
                shapes[address] = shape_of(mesh, known)
            matrix = np.array(instance.matrix_world, np.float64)
            matrix[:3] *= scale
            levels = tuple(level for level in dynamic(instance).persistent_id if level != _UNUSED_LEVEL)
            found[uid].append(Instance(levels, matrix, shapes[address], _source(instance)))
    return found


def _source(instance: DepsgraphObjectInstance) -> int:
    return int(dynamic(instance.object).original.session_uid)


def mesh_copy(shown: Object, mesh: Mesh) -> Mesh:
    """A new data-block from the mesh of an evaluated object or an instance, wearing the materials that it shows."""
    copy = present(mesh.copy())
    copy.animation_data_clear()
    slots = [slot.material for slot in shown.material_slots]
    for index, material in enumerate(slots or mesh.materials[:]):
        if index == len(copy.materials):
            copy.materials.append(None)
        copy.materials[index] = material and material.original
    return copy


def same_topology(parts: list[Instance], others: list[Instance]) -> bool:
    """Whether the one may have moved to become the other."""
    return len(parts) == len(others) and all(
        part.id == other.id
        and len(part.shape.points) == len(other.shape.points)
        and (part.shape is other.shape or np.array_equal(part.shape.corners, other.shape.corners))
        for part, other in zip(parts, others, strict=True)
    )


def earlier_parts(parts: list[Instance], before: list[Instance]) -> list[Instance | None]:
    """Each part as it was a frame ago, or None if it is new.

    Nodes number their instances afresh when one goes, so one that is exactly where another was is taken for that one.
    """
    places = {(part.shape.key, part.matrix.tobytes()): part for part in before}
    stayed = [places.get((part.shape.key, part.matrix.tobytes())) for part in parts]
    taken = {part.id for part in stayed if part}
    by_id = {part.id: part for part in before if part.id not in taken}
    found = [part if same else by_id.get(part.id) for part, same in zip(parts, stayed, strict=True)]
    return [old if old and same_topology([old], [part]) else None for part, old in zip(parts, found, strict=True)]


def joined_vertices(parts: Sequence[Instance], name: str) -> Array:
    """(n, 3), in m. `name` is the object's, for the refusal of too many."""
    way_out = "Use fewer or simpler instances, or pin their modifier to last, which leaves them out."
    count = sum(len(part.shape.triangles) for part in parts)
    refuse_past(MAX_TRIANGLES, count, f'triangles in "{name}" and its instances', way_out)
    return np.vstack([np.zeros((0, 3)), *(meshes.transformed(part.shape.points, part.matrix) for part in parts)])


def joined_triangles(parts: Sequence[Instance]) -> Array:
    """(t, 3) int32 for `joined_vertices`, which keep their facing in a mirrored part."""
    found, start = [np.zeros((0, 3), np.int32)], 0
    for part in parts:
        found.append(part.shape.triangles[:, :: -1 if np.linalg.det(part.matrix) < 0 else 1] + np.int32(start))
        start += len(part.shape.points)
    return np.vstack(found)


def realizing_nodes(purpose: str, *, mesh_only: bool) -> NodeTree:
    """A new node group that makes instances real. The stage and playback both use it, so their vertices match."""
    group = present(bpy.data.node_groups.new(f".Pliant {purpose}", "GeometryNodeTree"))
    group[modifier_stack.MARK] = purpose
    for side in ("INPUT", "OUTPUT"):
        dynamic(group.interface).new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ["NodeGroupInput", "GeometryNodeRealizeInstances", *["GeometryNodeSeparateComponents"] * mesh_only]
    nodes = [present(group.nodes.new(kind)) for kind in (*kinds, "NodeGroupOutput")]
    for column, node in enumerate(nodes[1:], 1):
        group.links.new(nodes[column - 1].outputs[0], node.inputs[0])
        node.location = 200 * column, 0
    return group
