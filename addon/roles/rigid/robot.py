"""An armature, or the root of a chain of parented objects, whose parts are rigid links on joints."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Object, PoseBone, Scene, bpy_struct

from .... import solvers
from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import State
from ....solvers.scene.robot_description import Joint
from ...core import hierarchy, settings
from ...core.rna import Settings
from ...core.role import Diagnostic
from ...outputs.poses import Follower, Poses
from ...scene.meshes import rigid_part
from ..common import assignment
from ..common.body_settings import start_velocities
from . import link_pairs, members
from .joint_settings import ANIMATION, FREE, NAMES, JointOf
from .rig import Rig, rotation_vector, turned_into_limits, unwrapped
from .rigid_role import RigidRole, RigidSettings

if TYPE_CHECKING:
    from ....solvers.hybrid import robot as engine

_POSE_CHANNELS = ("location", "rotation_euler", "rotation_quaternion", "scale")


class RobotSettings(RigidSettings, bpy.types.PropertyGroup):
    fixed: BoolProperty(
        name="Fixed Base",
        description="The base stays with the object and its animation. Otherwise the whole robot falls and tumbles",
        default=True,
        options=set(),
    )
    control: EnumProperty(
        name="Joints", description="What joints do unless they have a control of their own", items=[FREE, ANIMATION]
    )
    joint_damping: FloatProperty(
        name="Damping (1/s)",
        description="How quickly every joint's swinging dies away",
        default=1,
        min=0,
        soft_max=50,
    )
    gravity_compensation: FloatProperty(
        name="Antigravity",
        description="Gravity compensation: the share of each link's weight that is carried for it",
        min=0,
        soft_max=1,
        subtype="FACTOR",
    )
    self_collision: BoolProperty(
        name="Self Collision", description="Keep links from passing through each other, except those that share a joint"
    )
    notices: StringProperty(
        name="Notices", description="What was assumed or ignored on import, a line each", options={"HIDDEN"}
    )
    excluded_links: link_pairs.pairs_property()


class Robot(RigidRole):
    """Once built it has `body`, and the `rig` that it was read from."""

    key = "robot"
    label = "Robot"
    description = "Make an armature, or a chain of parented objects, rigid links on joints: a robot, vehicle or ragdoll"
    icon = "ARMATURE_DATA"
    Settings = RobotSettings
    body: "engine.Robot"
    object_types = members.LINK_TYPES | {"ARMATURE"}
    is_articulated = True

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from members.problems(obj)
        yield from link_pairs.problems(obj)

    @classmethod
    def validate(cls, obj: Object) -> None:
        bpy.context.view_layer.update()  # A new armature has no pose before this.
        if not members.links(obj):
            raise PliantError(next(members.problems(obj)).message)

    @classmethod
    def members(cls, obj: Object) -> list[Object]:
        return members.descendants(obj) + (members.skins(obj) if obj.type == "ARMATURE" else [])

    @classmethod
    def inputs(cls, obj: Object) -> list[tuple[bpy_struct, str]]:
        return [value for bone in members.link_bones(obj) for value in _bone_values(bone)] if obj.pose else []

    @classmethod
    def copy_inputs(cls, obj: Object, copy: Object) -> None:
        for bone in members.link_bones(obj) if obj.pose and copy.pose else ():
            if (copied_bone := copy.pose.bones.get(bone.name)) is not None:
                for _, name in _bone_values(bone):
                    if settings.plain(value := getattr(bone, name)) != settings.plain(getattr(copied_bone, name)):
                        setattr(copied_bone, name, value)
                        copy.update_tag()

    def build(self) -> Iterator[None]:
        with hierarchy.unchanging():
            rig = self.rig = Rig(self.stage, self.obj)
        yield
        base, fixed = rig.frames[0], self.settings.fixed
        name = f'"{self.ref.name}"'
        robot = self.add(
            solvers.Robot(rig.links, rig.joints, position=base[:3, 3], rotation=base[:3, :3], fixed=fixed, name=name)
        )
        self.run.world.notices += [f"{name}: {notice}" for notice in robot.notices]
        self._movable = [(index, joint) for index, joint in enumerate(rig.joints, 1) if joint.dofs]
        self._pose_positions = {index: rig.start_position(index) for index, _ in self._movable}
        robot.joint_positions = np.concatenate([np.zeros(0), *self._pose_positions.values()])
        self.run.world.notices += robot.starting_notices()
        self._excluded: set[frozenset[str]] = set()
        self._inertias = robot.joint_inertias
        if not fixed:
            velocity, robot.base_angular_velocity = start_velocities(self.settings, self.stage.scale)
            robot.base_velocity = velocity + np.cross(robot.base_angular_velocity, base[:3, 3] - robot.centre_of_mass)
        # Skins need not be parented to their armature, so that stays put while its bones go, unless it has a shape.
        moves_itself = not fixed and (self.obj.type != "ARMATURE" or rig.links[0].shapes or rig.links[0].visuals)
        followers = [
            Follower(member.ref, member.bone, index, np.linalg.solve(rig.frames[index], rig.matrices[index]))
            for index, member in enumerate(rig.members)
            if index or moves_itself
        ]
        self.outputs.append(Poses(self.obj, followers, robot.link_poses))

    def update(self) -> None:
        super().update()
        robot, options = self.body, self.settings
        self.assign_changed(
            robot,
            {
                "gravity_compensation": options.gravity_compensation,
                "self_collision": self.switch(options, "self_collision"),
            },
        )
        self._exclude(link_pairs.excluded(options))
        default, rate = options.control, options.joint_damping
        base = rigid_part(self.stage.matrix(self.obj))
        if (robot.fixed or not robot.active) and self.changed("base", base):
            robot.move_base_to(base)
        matrices, dampings = None, []
        for index, joint in self._movable:
            motor = self.rig.settings(index)
            control = default if motor.control == "ROBOT" else motor.control
            dampings += [motor.damping] * joint.dofs
            if control == "ANIMATION":
                matrices = self.rig.read_matrices() if matrices is None else matrices
                self._follow_pose(index, joint, matrices)
            self._drive(index, joint, control, motor)
        if self.changed("damping", damping := np.array(dampings) + rate * self._inertias):
            robot.joint_damping = damping

    def _exclude(self, pairs: set[frozenset[str]]) -> None:
        """Only changes reach the engine, so that what a script has set there stays."""
        for pair in pairs ^ self._excluded:
            if len(pair) == 2:  # One that is being typed in live play may not be.
                first, second = sorted(pair)
                self.body.set_links_touching(first, second, pair not in pairs)
        self._excluded = pairs

    def _follow_pose(self, index: int, joint: Joint, matrices: Array) -> None:
        position, before = self.rig.position(index, matrices), self._pose_positions[index]
        if joint.kind == "revolute":  # Unwrap the angle, which a matrix gives only within one turn.
            position[0] = unwrapped(position[0], before[0])
            if abs(position[0] - before[0]) > math.pi / 2:  # A leap may have gone either way round.
                position[0] = turned_into_limits(position[0], joint)
        self._pose_positions[index] = position

    def _drive(self, index: int, joint: Joint, control: str, motor: JointOf) -> None:
        robot, chosen = self.body, {"joints": joint.name}
        if self.changed(f"{index} gains", (motor.use_gains, motor.kp, motor.kv)):
            robot.set_gains(*((motor.kp, motor.kv) if motor.use_gains else (None, None)), **chosen)
        if self.changed(f"{index} effort", motor.effort):
            robot.set_effort_limits(motor.effort or None, **chosen)
        along = joint.axis if joint.kind == "ball" else np.ones(1)
        if control == "POSITION" and joint.kind == "ball":
            target = rotation_vector(motor.rotation.to_quaternion())
        elif control == "POSITION":
            target = along * (motor.distance * self.stage.scale if joint.kind == "prismatic" else motor.angle)
        elif control == "ANIMATION":
            target = self._pose_positions[index]
        else:
            target = along * {"VELOCITY": motor.speed, "FORCE": motor.force}.get(control, 0.0)
        if not self.changed(f"{index} control", control) | self.changed(f"{index} goal", target):
            return
        if control in ("POSITION", "ANIMATION"):
            robot.control_dofs_position(target, ramp=True, **chosen)
        elif control == "VELOCITY":
            robot.control_dofs_velocity(target, **chosen)
        else:
            robot.control_dofs_force(target, **chosen)

    def state(self) -> State:
        return {str(index): position.copy() for index, position in self._pose_positions.items()}

    def restore(self, state: State) -> None:
        self._pose_positions = {index: state[str(index)].copy() for index in self._pose_positions}


def _bone_values(bone: PoseBone) -> list[tuple[bpy_struct, str]]:
    return [*map(JointOf(bone).rna_property, NAMES), *((bone, name) for name in _POSE_CHANNELS)]


ROLE = Robot


def add_robot(obj: Object, **values: object) -> Settings:
    """Make an armature, or the root of parented objects, a robot, and return its settings. Keywords set them.

    `set_joint` gives the settings of each pose bone or child.
    """
    return assignment.assign(obj, Robot, **values)
