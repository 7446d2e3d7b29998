"""The box of a fluid domain, and how domains and sources are displayed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from bpy.types import Object, Scene

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ...solvers.fluid.grid.mac_grid import cell_counts
from ..core import hiding, modifier_stack, units
from ..core.rna import has_custom, mesh_data
from . import instancing, meshes

_DISPLAY_BEFORE = "pliant_display"


@dataclass(frozen=True)
class Box:
    """From `lower` to `upper`, in m, along the columns of `rotation`. If `mirrored`, its x is the object's -x."""

    lower: Array
    upper: Array
    rotation: Array
    mirrored: bool

    @classmethod
    def around(cls, vertices: Array, matrix: Array, name: str) -> "Box":
        """The box that bounds (n, 3) world-space `vertices` along the axes of an object's (4, 4) `matrix`."""
        lengths = np.linalg.norm(matrix[:3, :3], axis=0)
        axes = matrix[:3, :3] / np.maximum(lengths, 1e-30)
        if not len(vertices) or lengths.min() <= 0 or _is_flat(vertices @ axes):
            raise PliantError(f'The domain "{name}" is flat or empty. Make it a box with some size along every axis.')
        if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
            raise PliantError(
                f'The domain "{name}" is sheared by its parent\'s scale. Apply that scale, or unparent it.'
            )
        mirrored = bool(np.linalg.det(axes) < 0)
        left, _, right = np.linalg.svd(axes * (-1 if mirrored else 1, 1, 1))
        along = vertices @ left @ right
        return cls(along.min(axis=0), along.max(axis=0), left @ right, mirrored)

    def counts(self, resolution: int) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return cell_counts(self.upper - self.lower, resolution)

    def cell(self, resolution: int) -> float:
        """The side of a cell, in m."""
        return float((self.upper - self.lower).max()) / resolution

    def overlap(self, vertices: Array) -> Array:
        """(3,), the sides of its intersection with the bounding box of `vertices`. One is negative if apart."""
        along = vertices @ self.rotation
        return np.minimum(along.max(axis=0), self.upper) - np.maximum(along.min(axis=0), self.lower)


def _is_flat(points: Array) -> bool:
    sides = np.ptp(points, axis=0)
    return bool(sides.min() <= 1e-6 * sides.max())


def plain_shape(obj: Object, scene: Scene) -> tuple[Array, Array] | None:
    """The world vertices and matrix in metres, if they can be told without evaluating the scene."""
    matrix = _plain_matrix(obj)
    if (
        matrix is None
        or obj.type != "MESH"
        or modifier_stack.boundary(obj)
        or mesh_data(obj).shape_keys
        or not mesh_data(obj).vertices
    ):
        return None
    matrix[:3] *= units.metres_per_unit(scene)
    vertices = meshes.transformed(meshes.positions(mesh_data(obj)), matrix)
    return (vertices, matrix) if np.isfinite(vertices).all() else None


def static_box(obj: Object, scene: Scene) -> Box | None:
    """A domain's box, if it is valid and is known without evaluating the scene."""
    shape = plain_shape(obj, scene)
    try:
        return None if shape is None else Box.around(*shape, obj.name)
    except PliantError:
        return None


def _plain_matrix(obj: Object) -> Array | None:
    """The world matrix from the parents' own transforms, since `matrix_world` may be stale. None if it is animated."""
    if obj.animation_data or obj.constraints or (obj.parent and obj.parent_type != "OBJECT"):
        return None
    if obj.parent is None:
        return np.array(obj.matrix_basis)
    above = _plain_matrix(obj.parent)
    return None if above is None else above @ np.array(obj.matrix_parent_inverse @ obj.matrix_basis)


def show_as_wire(obj: Object, *, renders: bool) -> None:
    """Display an object as a wire, so that the fluid is seen through it, until `show_as_before`."""
    if not has_custom(obj, _DISPLAY_BEFORE):
        obj[_DISPLAY_BEFORE] = {"type": obj.display_type, "hide_render": obj.hide_render}
        obj.display_type, obj.hide_render = "WIRE", obj.hide_render or not renders
    if not renders:
        hiding.hide_kin(obj, instancing.family(obj)[1:], in_viewports=False)


def show_as_before(obj: Object) -> None:
    if has_custom(obj, _DISPLAY_BEFORE):
        before = obj[_DISPLAY_BEFORE]
        obj.display_type, obj.hide_render = before["type"], bool(before["hide_render"])
        del obj[_DISPLAY_BEFORE]
        hiding.show_kin(obj, in_viewports=False)


def show_fluid(domain: Object, shown: bool) -> None:
    """A domain is solid while fluid takes the place of its box, and a wire otherwise."""
    wanted: Literal["TEXTURED", "WIRE"] = "TEXTURED" if shown else "WIRE"
    if domain.display_type != wanted:
        domain.display_type = wanted
