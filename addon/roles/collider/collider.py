"""A surface that pushes bodies and is not pushed back."""

import bpy
from bpy.props import FloatProperty
from bpy.types import Object

from ...core import units
from ...core.rna import Settings
from ...core.role import Role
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
    adhesion: FloatProperty(
        name="Adhesion (Pa)",
        description="How hard liquid, goo and snow cling to it. Each 10 Pa holds about 1 mm of them under a ceiling. "
        "Soft and rigid bodies ignore it",
        default=0,
        min=0,
        soft_max=10_000,
        step=100,
        precision=1,
    )


class Collider(Role):
    key = "collider"
    label = "Collider"
    description = "Make the selected objects obstacles. They may be open like a plane, and may move and deform"
    icon = "MOD_PHYSICS"
    Settings = ColliderSettings
    takes_results = False
    is_collider = True
    bytes_per_triangle = 300
    _obstacle: AnimatedCollider | None = None

    def build(self) -> None:
        if not instances.is_only_a_template(self.obj, self.run.scene):
            self._obstacle = AnimatedCollider(self.stage, self.obj)
            self.add(self._obstacle.collider)

    def update(self) -> None:
        if self._obstacle is None:
            return
        self._obstacle.follow()
        if not self._obstacle.has_had_faces and self.stage.frame == units.last_frame(self.run.scene):
            self.run.world.notices.append(f'The collider "{self.ref.name}" has no faces on any frame. Give it some.')
        options = self.settings
        names = ("friction", "restitution", "adhesion")
        self.assign_changed(self.body, {name: getattr(options, name) for name in names})


ROLE = Collider


def add_collider(obj: Object, **settings: object) -> Settings:
    """Make an object a collider, which pushes bodies and is not pushed back, and return its settings.

    It may be a mesh, text, curve, surface, metaball, or anything that instances those. Keywords set the settings, such
    as `friction`; `restitution`, from 0 to 1, which is how well rigid bodies and robots bounce off it; and `adhesion`,
    in Pa, which is how hard liquid and particles cling to it.
    """
    return assignment.assign(obj, Collider, **settings)
