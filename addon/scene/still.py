"""Tells which objects can be read as they are, with no evaluation, since nothing moves or reshapes them."""

import numpy as np
from bpy.types import Mesh, Modifier, Object

from ...solvers.core.checks import Array
from ..core import modifier_stack, registry
from . import instancing

OWN_CONSTRAINTS = "Pliant "
"""How the names of the constraints that play results start."""


def is_still(obj: Object) -> bool:
    """Whether its transform and its settings are the same at every frame, apart from its own results."""
    if obj.animation_data or obj.rigid_body:
        return False
    role = registry.effective_role(obj)
    is_stripped = role is not None and role.takes_results
    if any(not (is_stripped and each.name.startswith(OWN_CONSTRAINTS)) for each in obj.constraints):
        return False
    parent = obj.parent
    if parent is None:
        return True
    simulated = (above := registry.role_of(parent)) is not None and above.takes_results
    return obj.parent_type == "OBJECT" and parent.type in ("EMPTY", "MESH") and not simulated and is_still(parent)


def is_plain(obj: Object) -> bool:
    """Whether it is still, and the simulation reads its mesh data as it is."""
    mesh = obj.data
    if not isinstance(mesh, Mesh) or mesh.shape_keys or mesh.animation_data or mesh.is_editmode:
        return False
    return obj.instance_type == "NONE" and not input_modifiers(obj) and is_still(obj)


def input_modifiers(obj: Object) -> list[Modifier]:
    """A collider is read with all its modifiers, and an object that will get results with those before them.

    A double shows its results as they are, so an object that needs one is read with all of the user's.
    """
    role = registry.effective_role(obj)
    if not (role and role.takes_results):
        return [each for each in obj.modifiers if not (each.type == "PARTICLE_SYSTEM" and each.use_pin_to_last)]
    if instancing.needs_double(obj):
        own = (None, modifier_stack.DETAIL)
        return [each for each in obj.modifiers if modifier_stack.purpose(each) in own and not each.use_pin_to_last]
    return list(obj.modifiers[: modifier_stack.boundary(obj)])


def world_matrix(obj: Object) -> Array:
    """(4, 4) for a still object, from its own and its parents' transforms: `matrix_world` may be stale, or baked."""
    if obj.parent is None:
        return np.array(obj.matrix_basis, np.float64)
    return world_matrix(obj.parent) @ np.array(obj.matrix_parent_inverse @ obj.matrix_basis)
