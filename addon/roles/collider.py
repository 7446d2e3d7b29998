"""A surface that pushes bodies and is not pushed back."""

from typing import Any

import bpy
from bpy.props import FloatProperty

from ... import solvers
from ...solvers.errors import PliantError
from .. import casting
from ..parts import SURFACE_TYPES, Role


class ColliderSettings(bpy.types.PropertyGroup):
    friction: FloatProperty(
        name="Friction",
        description="Coulomb friction: 0 is ice, and at 1 a body holds on a slope of 45°",
        default=0.5,
        min=0,
        soft_max=2,
    )


class Collider(Role):
    key = "collider"
    label = "Collider"
    description = "Make the selected objects obstacles. They may be open, like a plane"
    icon = "MOD_PHYSICS"
    Settings = ColliderSettings
    object_types = SURFACE_TYPES
    takes_results = False

    def build(self) -> None:
        vertices, triangles = self.stage.surface(self.obj)
        if not len(triangles):
            raise PliantError(f'The collider "{self.ref.name}" has no faces. Give it some, or remove its role.')
        self.add(solvers.Collider(vertices, triangles))

    def update(self) -> None:
        if self.changed("friction", self.settings.friction):
            self.body.friction = self.settings.friction


ROLE = Collider


def add_collider(obj: Any, **settings: Any) -> Any:
    """Make an object a collider, and return its settings. Keywords set them."""
    return casting.assign(obj, Collider, **settings)
