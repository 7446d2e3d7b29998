"""A mesh that falls, tumbles and collides without bending."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Object, Scene

from .... import solvers
from ....solvers.core.checks import Array
from ...core import modifier_stack
from ...core.rna import Settings
from ...core.role import Diagnostic
from ...outputs.poses import Follower, Poses
from ...scene.meshes import rigid_part
from ..common import assignment, solids
from ..common.body_settings import start_velocities
from ..pieces.setting import bodies_property
from .readings import Readings
from .rigid_pieces import RigidPieces
from .rigid_role import RigidRole, RigidSettings

if TYPE_CHECKING:
    from ....solvers.rigid import body as engine


class RigidBodySettings(RigidSettings, bpy.types.PropertyGroup):
    animated: BoolProperty(
        name="Animated",
        description="Follow its own animation, pushing other things. Keyframe this off to let it go with its speed",
    )
    bodies: bodies_property()


class RigidBody(RigidRole):
    key = "rigid_body"
    label = "Rigid Body"
    description = "Make the selected meshes solids that fall, tumble and collide without bending"
    icon = "RIGID_BODY"
    Settings = RigidBodySettings
    body: "engine.RigidBody"
    split_role = RigidPieces
    is_evaluated = False
    _row = -1

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from solids.has_faces(obj)

    @classmethod
    def validate(cls, obj: Object) -> None:
        solids.initial_surface(obj)

    @classmethod
    def free_all(cls, objects: list[Object]) -> None:
        modifier_stack.remove_from_all(objects, modifier_stack.RESULT)  # Those of pieces.
        super().free_all(objects)

    @classmethod
    def follows_animation(cls, obj: Object) -> bool:
        return bool(cls.settings_of(obj).animated)

    def build(self) -> Iterator[None]:
        surface = solids.solid_surface(self.stage, self.obj)
        self.add((yield from solvers.RigidBody.building(*surface, density=self.settings.density)))
        self.body.velocity, self.body.angular_velocity = start_velocities(self.settings, self.stage.scale)
        matrix = self.stage.matrix(self.obj)
        self._from_start = np.linalg.inv(rigid_part(matrix))
        follower = Follower(self.ref, "", 0, np.linalg.solve(self.body.link_poses()[0], matrix))
        self.outputs.append(Poses(self.obj, [follower], lambda: self._readings.poses[self._row]))
        self._animated = self._is_steady = False

    def link(self) -> None:
        if self._row < 0:  # The first does it for all.
            roles = self.run.parts_of(RigidBody)
            readings = Readings(self.run.world, [role.body for role in roles])
            for row, role in enumerate(roles):
                role.share(readings, row)

    def share(self, readings: Readings, row: int) -> None:
        """Have its results read along with those of other bodies."""
        self._readings, self._row = readings, row

    def stepped(self) -> None:
        if not self._row:
            self._readings.forget()

    def totals(self) -> Array:
        return self._readings.totals[self._row]

    def update(self) -> None:
        if self._is_steady:
            return
        super().update()
        if (animated := self.switch(self.settings, "animated")) != self._animated:
            self._animated = animated
            self.body.active = not self._animated
            if self._animated and self.stage.frame > self.run.first_frame:
                self.body.velocity = self.body.angular_velocity = np.zeros(3)
        pose = rigid_part(self.stage.matrix(self.obj)) @ self._from_start
        moved = self.changed("pose", pose) and self.stage.frame > self.run.first_frame
        if not self.body.active and (moved or self._animated):
            self.body.move_to(pose)
        self._is_steady = not self._animated and self.stage.never_moves(self.obj)


ROLE = RigidBody


def add_rigid_body(obj: Object, **settings: object) -> Settings:
    """Make a mesh a rigid body, and return its settings.

    Keywords set them, such as `density` in kg/m³, `friction`, `restitution` from 0 to 1, and `animated` to have
    it follow its own animation. With `bodies` at "INSTANCES" or "LOOSE_PARTS", each of those is a body.
    """
    return assignment.assign(obj, RigidBody, **settings)
