"""The settings of a robot's link, and of the joint that carries it on its parent."""

import math

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, StringProperty
from bpy.types import FCurve, Object, PoseBone, bpy_struct

from ....solvers.core.checks import UnknownAttribute
from ....solvers.core.errors import PliantError
from ...core import settings
from ...core.rna import Value, props, require_registered
from ...core.role import Feature

Owner = Object | PoseBone
"""What has a joint."""
_BONE_PREFIX = "pliant_"
FREE = ("FREE", "Unpowered", "Swing and slide freely", 1)
ANIMATION = ("ANIMATION", "Follow Pose", "Strive for the pose that keyframes, drivers and constraints give", 5)


def _angle(name: str, description: str, default: float, **options: Value) -> object:
    return FloatProperty(name=name, description=description, default=default, subtype="ANGLE", **options)


def _distance(name: str, description: str, default: float, **options: Value) -> object:
    return FloatProperty(name=name, description=description, default=default, subtype="DISTANCE", **options)


class JointSettings(bpy.types.PropertyGroup):
    kind: EnumProperty(
        name="Joint",
        description="How it moves on its parent, about its own origin or head",
        items=[
            ("FIXED", "Fixed", "It moves as one with its parent", 0),
            ("REVOLUTE", "Hinge", "It turns about one axis, without end unless it is limited", 1),
            ("PRISMATIC", "Slider", "It slides along one axis", 2),
            ("BALL", "Ball", "It turns about every axis", 3),
        ],
        default="BALL",
        options=set(),
    )
    joint_name: StringProperty(name="Name", description="What scripts call the joint. If blank, the link's name")
    axis: FloatVectorProperty(
        name="Axis",
        description="To turn about or slide along, in its own axes",
        default=(1, 0, 0),
        subtype="XYZ",
        options=set(),
    )
    twist_axis: FloatVectorProperty(
        name="Twist Axis",
        description="Along the limb, in its own axes",
        default=(0, 1, 0),
        subtype="XYZ",
        options=set(),
    )
    use_limits: BoolProperty(name="Limits", description="Stop the joint at the ends of a range", options=set())
    lower_angle: _angle("Lower", "The least turn about the axis", -math.pi / 4, options=set())
    upper_angle: _angle("Upper", "The most turn about the axis", math.pi / 4, options=set())
    swing: _angle("Swing", "How far the twist axis may tilt", math.pi / 4, min=0, max=math.pi, options=set())
    lower_distance: _distance("Lower", "The least travel along the axis", -1, options=set())
    upper_distance: _distance("Upper", "The most travel along the axis", 1, options=set())
    damping: FloatProperty(name="Damping", description="Resists speed, in N·m·s/rad or N·s/m", min=0, precision=3)
    friction: FloatProperty(
        name="Dry Friction", description="Holds against this much, in N·m or N", min=0, precision=3, options=set()
    )

    control: EnumProperty(
        name="Control",
        description="What the joint's motor does",
        items=[
            ("ROBOT", "As Robot", "Use the control that is set on the robot", 0),
            FREE,
            ("POSITION", "Position", "Strive for an angle or a distance", 2),
            ("VELOCITY", "Velocity", "Strive for a speed", 3),
            ("FORCE", "Force", "Push with a torque or a force", 4),
            ANIMATION,
        ],
    )
    angle: _angle("Target", "The turn to strive for", 0)
    distance: _distance("Target", "The travel to strive for", 0)
    rotation: FloatVectorProperty(name="Target", description="The rotation to strive for", subtype="EULER")
    speed: FloatProperty(name="Speed", description="To strive for on the axis, in rad/s or m/s")
    force: FloatProperty(name="Force", description="To push with on the axis, in N·m or N")
    use_gains: BoolProperty(
        name="Own Gains", description="Use these gains. Otherwise the motor is stiff enough for the whole robot"
    )
    kp: FloatProperty(name="Position Gain", description="The gain on position, in N·m/rad or N/m", default=100, min=0)
    kv: FloatProperty(name="Speed Gain", description="The gain on velocity, in N·m·s/rad or N·s/m", default=10, min=0)
    effort: FloatProperty(
        name="Effort Limit", description="The most that the motor gives, in N·m or N. 0 is no limit", min=0
    )

    mimic: StringProperty(name="Mimic", description="A hinge or slider, by its bone or object, that this joint copies")
    multiplier: FloatProperty(name="Multiplier", description="Times the other's position", default=1, options=set())
    offset: FloatProperty(name="Offset", description="Added to that, in rad or m", options=set())

    shape: EnumProperty(
        name="Shape",
        description="What the bone touches with, and gets its mass from",
        items=[
            ("AUTO", "Meshes", "The meshes that it carries or deforms, or a capsule if there are none", 0),
            ("CAPSULE", "Capsule", "A capsule from its head to its tail", 1),
            ("NONE", "Nothing", "It has no shape", 2),
        ],
        options=set(),
    )
    radius: _distance("Radius", "Of the capsule. 0 is a sixth of the bone's length", 0, min=0, options=set())
    touches: BoolProperty(
        name="Collides",
        description="The robot touches with this mesh. Otherwise it is only seen",
        default=True,
        options=set(),
    )
    mass: FloatProperty(
        name="Mass (kg)", description="0 fills its shape at the robot's density", min=0, precision=3, options=set()
    )
    weightless: BoolProperty(
        name="Weightless", description="With a Mass of 0, weigh nothing, as a cover or a sensor may", options=set()
    )
    use_centre: BoolProperty(name="Own Centre", description="Use this centre of mass, not its shape's", options=set())
    centre: FloatVectorProperty(
        name="Centre", description="Of mass, in its own axes", subtype="TRANSLATION", options=set()
    )
    moments: FloatVectorProperty(
        name="Inertia",
        description="In kg·m²: about the centre of mass, in its own axes. All 0 takes it from its shape",
        subtype="XYZ",
        precision=5,
        options=set(),
    )
    products: FloatVectorProperty(
        name="Products", description="In kg·m²: the inertia's xy, xz and yz entries", precision=5, options=set()
    )


NAMES = tuple(JointSettings.__annotations__)


class JointOf:
    """The joint settings of a pose bone or an object, which are read, assigned and keyed alike.

    An object has them at `obj.pliant.joint`. Blender cannot animate a group of properties on a bone, so there each
    stands alone, as `bone.pliant_angle` does.
    """

    def __init__(self, owner: Owner) -> None:
        if isinstance(owner, bpy.types.PoseBone):
            vars(self).update(_holder=owner, _prefix=_BONE_PREFIX)
        elif isinstance(owner, bpy.types.Object):
            vars(self).update(_holder=props(owner).joint, _prefix="")
        else:
            raise PliantError(f"{owner!r} has no joint. Pass a pose bone, or an object that is parented into a robot.")

    def rna_property(self, name: str) -> tuple[bpy_struct, str]:
        """The struct that holds a setting, and the property's name there."""
        if name not in NAMES:
            raise UnknownAttribute(f"A joint has no setting {name!r}. Choose from {', '.join(NAMES)}.")
        return self._holder, self._prefix + name

    def __getattr__(self, name: str) -> Value:
        return getattr(*self.rna_property(name))

    def __setattr__(self, name: str, value: object) -> None:
        setattr(*self.rna_property(name), value)

    def keyframe_insert(self, name: str, **options: Value) -> None:
        """Key the setting `name`. Keywords, such as `frame`, are those of Blender's own `keyframe_insert`."""
        holder, identifier = self.rna_property(name)
        holder.keyframe_insert(identifier, **options)

    def driver_add(self, name: str, index: int = -1) -> FCurve | list[FCurve]:
        """Add a driver to the setting `name`, and return its F-curve, or a list of them for a whole vector."""
        holder, identifier = self.rna_property(name)
        return holder.driver_add(identifier, index)


def set_joint(owner: Owner, /, **values: object) -> JointOf:
    """Return the joint settings of a pose bone, or of an object in a robot.

    Keywords set them: `kind` is FIXED, REVOLUTE, PRISMATIC or BALL. Angles are in rad, and distances in Blender
    units.
    """
    require_registered()
    joint = JointOf(owner)
    for name, value in settings.checked(JointSettings, values, f'The joint "{owner.name}"').items():
        setattr(joint, name, value)
    return joint


class Joints(Feature):
    """Gives every object joint settings, since any may be parented into a robot."""

    key = "joint"
    ObjectSettings = JointSettings


FEATURE = Joints


def register() -> None:
    for name, field in JointSettings.__annotations__.items():
        setattr(bpy.types.PoseBone, _BONE_PREFIX + name, field)


def unregister() -> None:
    for name in NAMES:
        delattr(bpy.types.PoseBone, _BONE_PREFIX + name)
