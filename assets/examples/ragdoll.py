"""A jointed mannequin is shoved, goes limp, and tumbles down a flight of steps."""

from math import radians
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, PoseBone
from mathutils import Matrix

from ...addon.core.rna import present
from ...addon.roles.collider.collider import add_collider
from ...addon.roles.common.objects import select_only
from ...addon.roles.rigid.joint_settings import set_joint
from ...addon.roles.rigid.robot import add_robot
from ..studio import Studio, Triple

STEPS, RISE, TREAD = 5, 0.2, 0.34
STONE = (0.1, 0.2, 0.35)
# Name, parent, head, tail, radius, and the joint: a ball's swing and twist, or a hinge's range, in degrees.
# It faces -y. A name that ends in a dot stands for a left and a right.
BONES: list[tuple[Any, ...]] = [
    ("Hips", None, (0, 0, 0.86), (0, 0, 1.12), 0.13, ("FIXED",)),
    ("Chest", "Hips", (0, 0, 1.1), (0, 0, 1.5), 0.15, ("BALL", 35, 30)),
    ("Head", "Chest", (0, 0, 1.5), (0, 0, 1.77), 0.1, ("BALL", 40, 60)),
    ("Upper Arm.", "Chest", (0.18, 0, 1.44), (0.4, 0, 1.22), 0.05, ("BALL", 100, 60)),
    ("Forearm.", "Upper Arm.", (0.39, 0, 1.23), (0.65, 0, 0.97), 0.043, ("REVOLUTE", -140, 0)),
    ("Thigh.", "Hips", (0.1, 0, 0.93), (0.11, 0, 0.5), 0.075, ("BALL", 75, 30)),
    ("Shin.", "Thigh.", (0.11, 0, 0.52), (0.11, 0, 0.08), 0.057, ("REVOLUTE", 0, 140)),
    ("Foot.", "Shin.", (0.11, 0.06, 0.05), (0.11, -0.19, 0.05), 0.046, ("REVOLUTE", -25, 40)),
]


def build(studio: Studio) -> None:
    studio.frames(48)
    studio.floor(friction=0.6)
    studio.camera((5.4, -3.6, 2.0), (0, -1.0, 1.25), lens=44)
    for step in range(STEPS):
        depth, height = 1.2 + step * TREAD, (STEPS - step - 0.5) * RISE
        block = studio.box(f"Step {step + 1}", (2.4, depth, RISE), location=(0, 0.95 - depth / 2, height), colour=STONE)
        add_collider(block, friction=0.3)

    doll = studio.link("Ragdoll", bpy.data.armatures.new("Ragdoll"))
    doll.location, doll.rotation_euler.z = (0, 0, STEPS * RISE), 0.35
    bones = [mirrored for row in BONES for mirrored in _sides(*row)]
    _make_bones(doll, bones)
    wood = studio.material("Mannequin", (0.85, 0.42, 0.12), roughness=0.35)
    for name, _, _, _, radius, joint in bones:
        _limit(doll.pose.bones[name], *joint)
        _add_limb(studio, doll, name, radius).data.materials[0] = wood
    robot = add_robot(doll, fixed=False, self_collision=True, joint_damping=4, velocity=(0, -1.6, 0), spin=(0.2, 0, 0))
    for frame, control in ((1, "ANIMATION"), (6, "FREE")):
        robot.control = control
        robot.keyframe_insert("control", frame=frame)


def _sides(name: str, parent: str | None, head: Triple, tail: Triple, *rest: Any) -> list[tuple[Any, ...]]:
    if not name.endswith("."):
        return [(name, parent, head, tail, *rest)]
    return [
        (name + side, parent and parent + side * parent.endswith("."), head * flip, tail * flip, *rest)
        for side, flip in (("L", np.ones(3)), ("R", np.array([-1, 1, 1], np.int64)))
    ]


def _make_bones(doll: Object, bones: list[tuple[Any, ...]]) -> None:
    bpy.context.view_layer.update()
    select_only(doll)
    bpy.ops.object.mode_set(mode="EDIT")
    for name, parent, head, tail, *_ in bones:
        bone = doll.data.edit_bones.new(name)
        bone.head, bone.tail, bone.parent = head, tail, parent and doll.data.edit_bones[parent]
        bone.align_roll((0, 1, 0) if head[2] != tail[2] else (0, 0, -1))  # So that every hinge bends about its x.
    bpy.ops.object.mode_set(mode="OBJECT")


def _limit(bone: PoseBone, kind: str, first: float = 0, second: float = 0) -> None:
    lower, swing = (-second, radians(first)) if kind == "BALL" else (first, None)
    set_joint(bone, kind=kind, use_limits=True, lower_angle=radians(lower), upper_angle=radians(second), swing=swing)


def _add_limb(studio: Studio, doll: Object, name: str, radius: float) -> Object:
    from ...solvers.geometry.round_shapes import capsule

    length = doll.data.bones[name].length
    vertices, triangles = capsule(radius, max(length - 2 * radius, 0), segments=16)
    limb = studio.mesh(name, vertices[:, [1, 2, 0]], triangles, smooth=True)
    bpy.data.materials.remove(present(limb.active_material))
    limb.parent, limb.parent_type, limb.parent_bone = doll, "BONE", name
    limb.matrix_parent_inverse = Matrix.Translation((0, -length / 2, 0))  # Children hang from the tail.
    return limb
