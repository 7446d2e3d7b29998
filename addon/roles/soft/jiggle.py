"""Jiggle on top of an animation: flesh on bone, a largest distance from the animation, and the Amount that is shown."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from bpy.props import EnumProperty, FloatProperty
from bpy.types import Object

from ....solvers.core.checks import Array
from ...core import hierarchy, units
from ...core.rna import Settings, props
from ...core.role import Part
from ...outputs import amount
from ...scene import fingerprint
from ..common.capabilities import AnimatedTargets
from ..common.objects import object_of

if TYPE_CHECKING:
    from ....solvers.mapping.gradients import DeformationGradients
    from .soft_body import SoftBody

_BEARABLE_SHEAR = 0.5  # The strain at the foot of the deepest flesh that counts as bearing its own weight.
_FULLY_BORNE = 0.05  # The goal weight from which flesh does not sag at all.
_EARTH_GRAVITY = 9.81


class JiggleSettings:
    """A mix-in for a PropertyGroup."""

    flesh: EnumProperty(
        name="Flesh",
        description="Treat a body with a goal as flesh: modelled as it hangs already, and with bone deep inside. "
        "A new body has Auto",
        items=[
            ("AUTO", "Auto", "On if an armature moves the body, or its preset is Fat", 1),
            ("ON", "On", "What has a goal keeps its modelled shape under gravity, over a core that follows the rig", 2),
            ("OFF", "Off", "The body is soft all through, and sags from its modelled shape", 0),
        ],
        default="OFF",
        options=set(),
    )
    flesh_depth: FloatProperty(
        name="Flesh Depth",
        description="What lies deeper under the surface is bone, and follows the animation. Deeper flesh swings "
        "further and more slowly. At 0 it is as deep as can bear its own weight: 6 cm for Fat",
        min=0,
        step=0.1,
        precision=3,
        unit="LENGTH",
        options=set(),
    )
    max_distance: FloatProperty(
        name="Max Distance",
        description="The furthest that any part may go from its animated place, unless contact pushes it. "
        "0 is no limit",
        min=0,
        step=0.1,
        precision=3,
        unit="LENGTH",
    )
    jiggle_amount: FloatProperty(
        name="Amount",
        description=amount.DESCRIPTION,
        default=1,
        min=0,
        max=amount.MOST,
        soft_max=amount.SOFT_MOST,
        get=lambda self: amount.of(object_of(self)),
        set=lambda self, value: amount.assign(object_of(self), value),
        options=set(),
    )


def is_flesh(settings: Settings) -> bool:
    if not settings.goal_group or settings.flesh != "AUTO":
        return bool(settings.goal_group) and settings.flesh == "ON"
    return settings.preset == "FAT" or bool(armatures_moving(object_of(settings)))


def is_held(settings: Settings) -> bool:
    """Whether anything ties the body to its animation, at any frame. Pass the original's settings."""
    return bool(settings.pin_group or settings.goal_group) or is_limited(settings)


def is_limited(settings: Settings) -> bool:
    is_keyed = settings.path_from_id("max_distance") in fingerprint.animated_paths(object_of(settings))
    return is_keyed or settings.max_distance > 0


def armatures_moving(body: Object) -> set[Object]:
    """Those whose bones move a soft body's animation."""
    settings = props(body).soft_body
    if settings.follow is None:
        return hierarchy.posing_armatures(body)
    followed = {settings.follow} if settings.follow.type == "ARMATURE" and settings.follow_bone else set()
    return followed | hierarchy.posing_armatures(settings.follow)


class Jiggle(Part):
    """Hands these settings to one body. Create it at the first frame."""

    def __init__(self, role: "SoftBody") -> None:
        super().__init__(role.run)
        self._role, settings = role, props(role.obj).soft_body
        self.is_held, self._is_flesh = is_held(settings), is_flesh(settings)
        scene = self.stage.scene
        self._modelled_gravity = units.gravity(scene, units.gravity_unit(scene))

    def with_bone(self, goal: Array) -> Array:
        """The nodes' (n,) goal weights, raised to 1 below the flesh."""
        if not self._is_flesh:
            return goal
        from ....solvers.mapping.bone import goal_with_bone

        role, material = self._role, self._role.body.material
        wave_speed = math.sqrt(material.shear_modulus / material.density)
        depth = role.settings.flesh_depth * self.stage.scale or _BEARABLE_SHEAR * wave_speed**2 / _EARTH_GRAVITY
        return goal_with_bone(role.mesh, (role.vertices, role.triangles), goal, depth, wave_speed)

    def follow(self, targets: AnimatedTargets) -> None:
        """Called before every step."""
        if not self.is_held:
            return
        body = self._role.body
        body.targets.max_distance = self._role.settings.max_distance * self.stage.scale or math.inf
        if self._is_flesh and targets.goal is not None:
            # Flesh is modelled as it hangs, so it holds a stress that bears its weight. That stress turns with it.
            weight = body.gravity_scale * self._modelled_gravity
            turned = self._gradients.carry(targets.points, weight)
            scales = np.linalg.norm(weight) / np.maximum(np.linalg.norm(turned, axis=1), 1e-30)
            shares = np.minimum(targets.goal * body.goal_strength / _FULLY_BORNE, 1)
            body.targets.support = -shares[:, None] * (scales[:, None] * turned)

    @cached_property
    def _gradients(self) -> "DeformationGradients":
        from ....solvers.mapping.gradients import DeformationGradients
        from ....solvers.mapping.identity import IdentityMapping

        return DeformationGradients(IdentityMapping(self._role.mesh))
