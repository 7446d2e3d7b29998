"""Subdivides a coarse mesh ahead of the simulation, so that it has the vertices to show a bulge."""

import math

import numpy as np
from bpy.props import IntProperty
from bpy.types import Context, NodeSocket, Object

from ....solvers.core.checks import Array
from ...core import hierarchy, modifier_stack
from ...core.rna import Settings
from ...outputs.graph import Graph
from ...scene import instancing
from .objects import object_of

MAX_LEVELS = 6
_EDGES_ACROSS, _MAX_TRIANGLES = 16, 8000
_LONG_EDGES_ACROSS, _MAX_SLENDER_TRIANGLES = 8, 48_000
_SHORTER_AREA = 0.9  # The share of the surface whose faces are shorter than those that count as long.
_LEAST_FOLD = 1e-3  # rad


def _update_levels(settings: Settings, _context: Context) -> None:
    set_levels(object_of(settings), settings.detail)


def levels_property() -> object:
    """For a role's settings to have as `detail`."""
    return IntProperty(
        name="Surface Detail",
        description="Subdivide a coarse mesh in a modifier, keeping its shape, so that it can bulge and bend",
        min=0,
        max=MAX_LEVELS,
        update=_update_levels,
        options=set(),
    )


def levels(settings: Settings) -> int:
    """A role's Surface Detail; 0 if it has no such setting."""
    return getattr(settings, "detail", 0)


def applies_to(obj: Object) -> bool:
    """Whether a modifier can subdivide what the object shows."""
    return not instancing.needs_double(obj)


def auto_levels(obj: Object, vertices: Array, triangles: Array, *, share: float = 1.0) -> int:
    """The levels that let a mesh bend. 0 under a trailing Subdivision, whose rounding they would undo.

    A mesh that is coarse all over gets about 16 edges across. One whose many small faces, as on a curve or a bevel,
    lie between long ones gets 8 across the long ones. `share` is a factor on the most triangles that they may give.
    """
    is_rounded = any(modifier.type == "SUBSURF" for modifier in obj.modifiers[modifier_stack.boundary(obj) :])
    if is_rounded or not len(triangles) or not applies_to(obj):
        return 0
    if 4 * len(triangles) > max(share, 1) * max(_MAX_TRIANGLES, _MAX_SLENDER_TRIANGLES):
        return 0
    corners = vertices[triangles] / max(np.ptp(vertices, axis=0).max(), 1e-30)
    edges = corners - np.roll(corners, 1, axis=1)
    lengths = np.median(np.linalg.norm(edges, axis=2), axis=1)  # The longest may be a quad's diagonal.
    areas, order = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1), np.argsort(lengths)
    typical = float(np.median(lengths))
    covered = np.cumsum(areas[order], dtype=np.float64)
    long = float(lengths[order[np.searchsorted(covered, _SHORTER_AREA * areas.sum())]])

    def affordable(budget: float) -> int:
        return math.floor(math.log(budget / len(triangles), 4))

    levels = 0
    if typical * _EDGES_ACROSS >= 3:
        levels = min(round(math.log2(_EDGES_ACROSS * min(typical, 1))), affordable(share * _MAX_TRIANGLES))
    if long * _LONG_EDGES_ACROSS > 2:
        most = max(affordable(share * _MAX_SLENDER_TRIANGLES), min(affordable(_MAX_SLENDER_TRIANGLES), 1))
        levels = max(levels, min(math.ceil(math.log2(_LONG_EDGES_ACROSS * min(long, 1))), most))
    return max(levels, 0)


def set_levels(obj: Object, levels: int) -> None:
    """Subdivide with Geometry Nodes: Simplify would limit a Subdivision modifier in the render, and lose the bake."""
    modifier_stack.remove(obj, modifier_stack.DETAIL)
    if not levels or not applies_to(obj):
        return
    nodes = Graph(modifier_stack.DETAIL)
    # A flat face gets sharp borders and is smooth within, so it looks the same at rest and shows no facets when bent.
    flat = nodes.add("FunctionNodeBooleanMath", nodes.add("GeometryNodeInputShadeSmooth"), operation="NOT")
    borders = nodes.add("GeometryNodeFieldOnDomain", flat, domain="FACE", data_type="FLOAT")
    mesh = nodes.add("GeometryNodeSetShadeSmooth", nodes.input, borders, False, domain="EDGE")
    mesh = nodes.add("GeometryNodeSetShadeSmooth", mesh, domain="FACE")
    mesh = nodes.add("GeometryNodeTriangulate", mesh, _folding_faces(nodes, obj))
    modifier_stack.add_nodes(obj, nodes.close(nodes.add("GeometryNodeSubdivideMesh", mesh, levels)))


def _folding_faces(nodes: Graph, obj: Object) -> NodeSocket:
    """A field of the faces that would fold over if cut from their middle, as the end of an L does.

    On a mesh that deforms it is every n-gon, since a choice by shape would change the vertex count between frames.
    """
    if getattr(obj.data, "shape_keys", None) or hierarchy.deforming_armatures(obj):
        return nodes.add("ShaderNodeMath", nodes.add("GeometryNodeInputMeshFaceNeighbors"), 4, operation="GREATER_THAN")

    def vector(operation: str, *inputs: NodeSocket) -> NodeSocket:
        return nodes.add("ShaderNodeVectorMath", *inputs, operation=operation)

    def of_face(field: NodeSocket, data_type: str = "FLOAT_VECTOR") -> NodeSocket:
        return nodes.add("GeometryNodeFieldOnDomain", field, domain="FACE", data_type=data_type)

    position = nodes.add("GeometryNodeInputPosition")
    spoke = vector("NORMALIZE", vector("SUBTRACT", position, of_face(position)))
    following = nodes.add("GeometryNodeOffsetCornerInFace", None, 1)
    named = {"Index": following, "Value": spoke}
    next_spoke = nodes.add("GeometryNodeFieldAtIndex", named=named, domain="CORNER", data_type="FLOAT_VECTOR")
    normal = of_face(nodes.add("GeometryNodeInputNormal"))
    turn = vector("DOT_PRODUCT", vector("CROSS_PRODUCT", spoke, next_spoke), normal)
    backwards = nodes.add("ShaderNodeMath", turn, -_LEAST_FOLD, operation="LESS_THAN")
    by_corner = nodes.add("GeometryNodeFieldOnDomain", backwards, domain="CORNER", data_type="FLOAT")
    return nodes.add("ShaderNodeMath", of_face(by_corner, "FLOAT"), 0, operation="GREATER_THAN")
