"""Reads an armature, or a chain of parented objects, as the links and joints of a robot."""

import math
from dataclasses import dataclass

import numpy as np
from bpy.types import Object
from mathutils import Matrix, Quaternion

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.scene.robot_description import Joint, Link, Shape
from ...core.references import Ref
from ...core.rna import Value
from ...scene import meshes
from ...scene.meshes import rigid_part
from ...scene.stage import Stage
from . import members
from .joint_settings import JointOf, Owner
from .shapes import bone_shapes, object_shape

_SAME_ANGLE = 1e-3  # rad


@dataclass
class RigLink:
    """A link: a pose bone of `ref` if `bone` names one, or else the object itself."""

    name: str
    ref: Ref
    bone: str = ""
    parent: int = -1

    def owner(self, obj: Object) -> Owner:
        """The bone or object, given the original or evaluated `ref`."""
        if self.bone and self.bone not in obj.pose.bones:
            raise PliantError(f'The bone "{self.bone}" was renamed or deleted while it was simulated. Bake again.')
        return obj.pose.bones[self.bone] if self.bone else obj


class Rig:
    """Member 0 is the object itself, and is the base. `matrices` are the members' at the start, in metres.

    A bone's joint is at zero in the rest pose, and an object's where the object starts.
    """

    def __init__(self, stage: Stage, obj: Object) -> None:
        self._stage = stage
        self.members = _members(obj)
        self.matrices = self.read_matrices()
        self.frames = np.array([rigid_part(matrix) for matrix in self.matrices])
        robot = stage.settings(obj).robot
        density, welded = robot.density, set() if robot.fixed else _root_bones(self.members, obj)
        if obj.type == "ARMATURE":
            found = bone_shapes(stage, obj, [member.bone for member in self.members], self.matrices)
        else:
            found = [
                object_shape(stage, m.ref.get(), matrix) for m, matrix in zip(self.members, self.matrices, strict=True)
            ]
        self.links = [self._link(index, shapes, density) for index, shapes in enumerate(found)]
        self.joints = [self._joint(index, index in welded) for index in range(1, len(self.members))]
        names = {member.name: joint.name for member, joint in zip(self.members[1:], self.joints, strict=True)}
        for joint in self.joints:
            joint.mimic = joint.mimic and names.get(joint.mimic, joint.mimic)

    def settings(self, index: int) -> JointOf:
        """A member's joint settings at the stage's frame."""
        member = self.members[index]
        return JointOf(member.owner(self._stage.evaluated(member.ref.get())))

    def read_matrices(self) -> Array:
        """(L, 4, 4) at the stage's frame. Children are read relative to their parents, which may be playing a bake."""
        matrices = [self._stage.matrix(self.members[0].ref.get())]
        for member in self.members[1:]:
            owner = member.owner(self._stage.evaluated(member.ref.get()))
            if member.bone:
                matrices.append(matrices[0] @ np.array(owner.matrix))
            else:
                matrices.append(matrices[member.parent] @ np.array(owner.matrix_parent_inverse @ owner.matrix_basis))
        for member, matrix in zip(self.members, matrices, strict=True):
            if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
                raise PliantError(f'"{member.name}" has zero scale or no place. Scale it up on all three axes.')
        return np.array(matrices)

    def position(self, index: int, matrices: Array) -> Array:
        """The position of a member's joint that comes nearest to these matrices."""
        joint = self.joints[index - 1]
        relative = np.linalg.solve(rigid_part(matrices[self.members[index].parent]), rigid_part(matrices[index]))
        return _position(joint.kind, joint.axis, np.linalg.solve(joint.origin, relative))

    def start_position(self, index: int) -> Array:
        """`position` at the start. A matrix has no whole turns, so a hinge gets those of its pose and its limits."""
        joint, position = self.joints[index - 1], self.position(index, self.matrices)
        if joint.kind != "revolute":
            return position
        member, angle = self.members[index], float(position[0])
        if member.bone:
            typed = _typed_angle(member.owner(self._stage.evaluated(member.ref.get())), joint.axis)
            if abs(math.remainder(typed - angle, math.tau)) < _SAME_ANGLE:
                angle = unwrapped(angle, typed)
        return np.array([turned_into_limits(angle, joint)])

    def _link(self, index: int, shapes: list[tuple[Array, Array, bool]], density: float) -> Link:
        settings, to_link, name = self.settings(index), np.linalg.inv(self.frames[index]), self.members[index].name
        made = [(Shape(meshes.transformed(points, to_link), faces, name=name), use) for points, faces, use in shapes]
        (xx, yy, zz), (xy, xz, yz) = settings.moments, settings.products
        centre = (to_link @ self.matrices[index] @ (*settings.centre, 1))[:3]
        return Link(
            name,
            shapes=[shape for shape, touches in made if touches],
            visuals=[shape for shape, touches in made if not touches],
            mass=settings.mass or None,
            centre=centre if settings.use_centre else None,
            inertia=np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) if xx or yy or zz else None,
            density=0.0 if settings.weightless else density,
        )

    def _joint(self, index: int, welded: bool) -> Joint:
        member, settings = self.members[index], self.settings(index)
        kind = "fixed" if welded else settings.kind.lower()
        axis = np.array(settings.twist_axis if kind == "ball" else settings.axis)
        origin = np.linalg.solve(self.frames[member.parent], self.frames[index])
        joint = Joint(
            settings.joint_name or member.name,
            kind,
            self.members[member.parent].name,
            member.name,
            axis=axis,
            friction=settings.friction,
            mimic=settings.mimic or None if kind in ("revolute", "prismatic") else None,
            multiplier=settings.multiplier,
            offset=settings.offset,
            **_limits(settings, self._stage.scale),
        )
        if member.bone and joint.dofs:
            # The part of the pose that the joint cannot make goes into its origin, so the link starts as it is seen.
            start = _position(kind, joint.axis, np.linalg.solve(self._rest_origin(member), origin))
            origin = origin @ np.linalg.inv(_motion(kind, joint.axis, start))
        joint.origin = origin
        return joint

    def _rest_origin(self, member: RigLink) -> Array:
        bones, above = member.ref.get().data.bones, self.members[member.parent].bone
        parent = self.matrices[0] @ np.array(bones[above].matrix_local) if above else self.matrices[0]
        return np.linalg.solve(
            rigid_part(parent), rigid_part(self.matrices[0] @ np.array(bones[member.bone].matrix_local))
        )


def _members(obj: Object) -> list[RigLink]:
    owners, rigged = members.links(obj), obj.type == "ARMATURE"
    places = {owner.name: place for place, owner in enumerate(owners, 1)}
    base = obj.name
    while base in places:
        base += " base"
    found = [RigLink(base, Ref(obj))]
    for owner in owners:
        parent = 0 if owner.parent is None or owner.parent == obj else places[owner.parent.name]
        found.append(RigLink(owner.name, Ref(obj if rigged else owner), owner.name if rigged else "", parent))
    return found


def _root_bones(found: list[RigLink], obj: Object) -> set[int]:
    """The first deforming bone and its ancestors. In a floating armature they are welded to the base."""
    index = next((index for index, m in enumerate(found) if m.bone and obj.data.bones[m.bone].use_deform), 0)
    chain = set()
    while index > 0:
        chain.add(index)
        index = found[index].parent
    return chain


def _limits(settings: JointOf, scale: float) -> dict[str, Value]:
    if not settings.use_limits or settings.kind == "FIXED":
        return {}
    if settings.kind == "PRISMATIC":
        return {"lower": scale * settings.lower_distance, "upper": scale * settings.upper_distance}
    return {"lower": settings.lower_angle, "upper": settings.upper_angle, "swing": settings.swing}


def unwrapped(angle: float, near: float) -> float:
    """`angle`, with the whole turns that bring it nearest to `near`."""
    return angle + math.tau * round((near - angle) / math.tau)


def turned_into_limits(angle: float, joint: Joint) -> float:
    """`angle`, with the fewest whole turns that bring it within a hinge's limits, or else nearest to them."""
    if joint.lower - _SAME_ANGLE <= angle <= joint.upper + _SAME_ANGLE:
        return angle
    reach = min((joint.upper - joint.lower) / 2, math.pi) - _SAME_ANGLE  # In a tie it stays as it is.
    return unwrapped(angle, joint.lower + reach if angle < joint.lower else joint.upper - reach)


def _typed_angle(bone: Owner, axis: Array) -> float:
    """A bone's turn about its `axis` as the sidebar shows it, with whole turns. A quaternion shows none."""
    if bone.rotation_mode == "AXIS_ANGLE":
        angle, *about = np.array(bone.rotation_axis_angle)
        return float(angle * np.sign(axis @ about))
    return 0.0 if bone.rotation_mode == "QUATERNION" else float(axis @ np.array(bone.rotation_euler))


def rotation_vector(quaternion: Quaternion) -> Array:
    """(3,), the axis times the shorter angle, in rad."""
    sine = np.linalg.norm(quaternion[1:])
    return np.array(quaternion[1:]) * math.copysign(
        2 * math.atan2(sine, abs(quaternion[0])) / (sine or 1), quaternion[0]
    )


def _position(kind: str, axis: Array, motion: Array) -> Array:
    if kind == "prismatic":
        return np.array([motion[:3, 3] @ axis])
    quaternion = Matrix(motion[:3, :3].tolist()).to_quaternion()
    if kind == "ball":
        return rotation_vector(quaternion)
    return np.array([math.remainder(2 * math.atan2(axis @ quaternion[1:], quaternion[0]), math.tau)])


def _motion(kind: str, axis: Array, position: Array) -> Array:
    from scipy.spatial.transform import Rotation

    motion = np.eye(4)
    if kind == "prismatic":
        motion[:3, 3] = position * axis
    else:
        motion[:3, :3] = Rotation.from_rotvec(position if kind == "ball" else position * axis).as_matrix()
    return motion
