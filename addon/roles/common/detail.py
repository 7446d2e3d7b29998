"""Subdivides a coarse mesh ahead of the simulation, so that it has the vertices to show a bulge."""

import math

import numpy as np
from bpy.props import IntProperty
from bpy.types import Context, Object

from ....solvers.core.checks import Array
from ...core import modifier_stack
from ...core.rna import Settings
from ...outputs.graph import Graph
from .objects import object_of

MAX_LEVELS = 6
_EDGES_ACROSS = 16
_MAX_TRIANGLES = 8000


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


def auto_levels(obj: Object, vertices: Array, triangles: Array, *, share: float = 1.0) -> int:
    """The levels that give about 16 edges across. 0 under a trailing Subdivision, whose rounding they would undo.

    `share` is a factor on the most triangles that they may give.
    """
    if not len(triangles) or any(
        modifier.type == "SUBSURF" for modifier in obj.modifiers[modifier_stack.boundary(obj) :]
    ):
        return 0
    edges = np.linalg.norm(vertices[triangles] - vertices[np.roll(triangles, 1, axis=1)], axis=2)
    length = np.median(np.median(edges, axis=1))
    across = float(np.ptp(vertices, axis=0).max() / max(length, 1e-30))
    if across > _EDGES_ACROSS / 3:
        return 0
    wanted = round(math.log2(_EDGES_ACROSS / max(across, 1)))
    return max(0, min(wanted, int(math.log(share * _MAX_TRIANGLES / len(triangles), 4))))


def set_levels(obj: Object, levels: int) -> None:
    """Subdivide with Geometry Nodes: Simplify would limit a Subdivision modifier in the render, and lose the bake."""
    modifier_stack.remove(obj, modifier_stack.DETAIL)
    if not levels:
        return
    nodes = Graph(modifier_stack.DETAIL)
    # A flat face gets sharp borders and is smooth within, so it looks the same at rest and shows no facets when bent.
    flat = nodes.add("FunctionNodeBooleanMath", nodes.add("GeometryNodeInputShadeSmooth"), operation="NOT")
    borders = nodes.add("GeometryNodeFieldOnDomain", flat, domain="FACE", data_type="FLOAT")
    mesh = nodes.add("GeometryNodeSetShadeSmooth", nodes.input, borders, False, domain="EDGE")
    mesh = nodes.add("GeometryNodeSetShadeSmooth", mesh, domain="FACE")
    modifier_stack.add_nodes(obj, nodes.close(nodes.add("GeometryNodeSubdivideMesh", mesh, levels)))
