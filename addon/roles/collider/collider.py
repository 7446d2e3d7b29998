"""A surface that pushes bodies and is not pushed back."""

import bpy
from bpy.props import FloatProperty
from bpy.types import Object

from ....solvers.core.errors import PliantError
from ...core.rna import Settings
from ...core.role import SURFACE_TYPES, Role
from ...scene import instances
from ...scene.animated_collider import AnimatedCollider
from ..common import assignment


class ColliderSettings(bpy.types.PropertyGroup):
    friction: FloatProperty(
        name="Friction",
        description="Coulomb friction: 0 is ice, and at 1 a body holds on a slope of 45°",
        default=0.5,
        min=0,
        soft_max=2,
    )
    restitution: FloatProperty(
        name="Bounce",
        description="The share of its speed that a rigid body or robot bounces back with. The larger Bounce of the two "
        "is used. Soft bodies, particles and fluids ignore it",
        default=0,
        min=0,
        max=1,
        subtype="FACTOR",
    )


class Collider(Role):
    key = "collider"
    label = "Collider"
    description = "Make the selected objects obstacles. They may be open like a plane, and may move and deform"
    icon = "MOD_PHYSICS"
    Settings = ColliderSettings
    object_types = SURFACE_TYPES | {"EMPTY"}
    takes_results = False
    is_collider = True
    _obstacle: AnimatedCollider | None = None

    @classmethod
    def validate(cls, obj: Object) -> None:
        if obj.type == "EMPTY" and not instances.instanced_by(obj):
            raise PliantError(f'"{obj.name}" is an empty with no faces. Use a mesh, or an instance of a collection.')

    def build(self) -> None:
        if not instances.is_only_a_template(self.obj, self.run.scene):
            self._obstacle = AnimatedCollider(self.stage, self.obj)
            self.add(self._obstacle.collider)

    def update(self) -> None:
        if self._obstacle is None:
            return
        self._obstacle.follow()
        options = self.settings
        self.assign_changed(self.body, {"friction": options.friction, "restitution": options.restitution})


ROLE = Collider


def add_collider(obj: Object, **settings: object) -> Settings:
    """Make an object a collider, which pushes bodies and is not pushed back, and return its settings.

    It may be a mesh, curve, surface, text, or an empty that instances a collection. Keywords set the settings, such
    as `friction`, and `restitution`, from 0 to 1, which is how well rigid bodies and robots bounce off it.
    """
    return assignment.assign(obj, Collider, **settings)
