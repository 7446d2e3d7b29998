"""Which bones and objects make up a robot. Nothing here evaluates the scene, so panels may ask."""

from collections.abc import Iterable, Iterator

from bpy.types import Object, PoseBone

from ...core import hierarchy, modifier_stack, registry
from ...core.rna import props
from ...core.role import SURFACE_TYPES, Diagnostic
from .joint_settings import NAMES, JointOf, Owner

LINK_TYPES = SURFACE_TYPES | {"EMPTY"}
_OWN_SETTINGS = ("joint_name", "shape", "radius", "touches", "mass", "use_centre", "centre", "moments", "products")


def descendants(obj: Object) -> list[Object]:
    """The objects under `obj`, parents first, down to those with a role of their own."""
    below, found = hierarchy.children(), [obj]
    for parent in found:
        if parent.instance_type not in ("VERTS", "FACES"):  # What it repeats is part of its own shape.
            found += [child for child in _own(below.get(parent, [])) if child.type in LINK_TYPES]
    return found[1:]


def skins(armature: Object) -> list[Object]:
    """The meshes that an armature deforms."""
    meshes = _own(hierarchy.deformed().get(armature, []))
    scenes = armature.users_scene if meshes else ()
    return [obj for obj in meshes if any(obj.name in scene.objects for scene in scenes)]


def _own(objects: list[Object]) -> list[Object]:
    """Those that may be part of a robot, by name."""
    chosen = [obj for obj in objects if not props(obj).role and not modifier_stack.is_internal(obj)]
    return sorted(chosen, key=lambda obj: obj.name)


def links(robot: Object) -> list[Owner]:
    """The pose bones or objects that joints carry, parents first. Bones that only steer a rig are left out."""
    if robot.type != "ARMATURE":
        return [*descendants(robot)]
    return [*link_bones(robot)]


def link_bones(robot: Object) -> list[PoseBone]:
    """`links` of an armature."""
    children = hierarchy.children().get(robot, [])
    carriers = {child.parent_bone for child in children if child.parent_type == "BONE" and child.type == "MESH"}
    bones = [bone for bone in robot.pose.bones if bone.parent is None]
    for bone in bones:
        bones += bone.children
    needed = set()
    for bone in reversed(bones):
        if bone.bone.use_deform or bone.name in carriers or bone.name in needed:
            needed |= {bone.name, bone.parent and bone.parent.name}
    return [bone for bone in bones if bone.name in needed]


def is_robot(obj: Object | None) -> bool:
    role = registry.role_of(obj)
    return role is not None and role.is_articulated


def robot_of(obj: Object | None) -> Object | None:
    """The robot that an object is, or is parented into; None if there is none."""
    while obj is not None and not props(obj).role and obj.type in LINK_TYPES:
        obj = obj.parent
    return obj if is_robot(obj) else None


def active_link(obj: Object | None) -> Owner | None:
    """The pose bone or object whose joint is being edited while `obj` is active; None if there is none."""
    robot = robot_of(obj)
    if robot is None or robot.type != "ARMATURE":
        return robot and obj
    bone = robot.data.bones.active if obj == robot else None
    return None if bone is None else robot.pose.bones.get(bone.name)


def copy_joint(source: Owner, targets: Iterable[Owner]) -> None:
    """All settings but the joint's name, and the link's own shape and mass."""
    for target in targets:
        for name in NAMES:
            if name not in _OWN_SETTINGS and target.id_data.library is None:
                setattr(JointOf(target), name, getattr(JointOf(source), name))


def problems(robot: Object) -> Iterator[Diagnostic]:
    owners = links(robot)
    if not owners:
        yield Diagnostic(
            f'"{robot.name}" has no joints. Give it deforming bones, or parent its parts to it; '
            "one part alone is a Rigid Body."
        )
    single = {owner.name for owner in owners if JointOf(owner).kind in ("REVOLUTE", "PRISMATIC")}
    for owner in owners:
        joint, start = JointOf(owner), f'The joint "{owner.name}" of "{robot.name}"'
        if joint.kind != "FIXED" and not any(joint.twist_axis if joint.kind == "BALL" else joint.axis):
            yield Diagnostic(f"{start} has a zero axis. Give it a direction.")
        if owner.name in single and joint.mimic and joint.mimic not in single - {owner.name}:
            yield Diagnostic(
                f'{start} mimics "{joint.mimic}", which is not another of its hinges or sliders. Choose one.'
            )
        if joint.kind == "PRISMATIC" and robot.type == "ARMATURE" and owner.bone.use_connect:
            yield Diagnostic(
                f"{start} is a slider, but its bone is connected to its parent. Disconnect it in Edit Mode."
            )
    if robot.type == "ARMATURE" and robot.data.pose_position == "REST":
        message = f'"{robot.name}" is in its rest position, and would not show its motion. Switch to Pose Position.'
        yield Diagnostic(message, fix=lambda: setattr(robot.data, "pose_position", "POSE"))
