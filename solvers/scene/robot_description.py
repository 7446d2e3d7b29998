"""Plain descriptions of a robot's links and joints, after URDF, and the checks that they make a tree."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks
from ..core.checks import Array
from ..core.errors import PliantError
from ..core.limits import MAX_LINKS, refuse_past

JOINT_KINDS = ("fixed", "revolute", "continuous", "prismatic", "ball")
_LIMIT_SLACK = 2e-3  # rad or m. A limit yields by about half of this.


@dataclass(eq=False)
class Shape:
    """A triangle mesh that is fixed to a link."""

    vertices: Array
    """(v, 3) in m, in the link's frame."""
    triangles: Array
    """(t, 3) indices into `vertices`."""
    _: KW_ONLY
    name: str = "Shape"
    """What errors call it."""
    colour: tuple[float, ...] | None = None
    """Red, green, blue and alpha from 0 to 1, or None. It changes nothing in a simulation."""
    missing: bool = False
    """Whether it is a placeholder for a mesh file that could not be read."""

    def __post_init__(self) -> None:
        self.vertices, self.triangles = checks.triangle_mesh(self.vertices, self.triangles, self.name)


@dataclass(eq=False)
class Link:
    """One rigid part of a robot.

    Whichever of `mass`, `centre` and `inertia` is None is worked out from the volume of its shapes or, failing those,
    of its visuals.
    """

    name: str
    """What joints call it. No two links of a robot may share one."""
    _: KW_ONLY
    shapes: Sequence[Shape] = ()
    """The meshes that it collides with. With none, it touches nothing."""
    visuals: Sequence[Shape] = ()
    """The meshes that it is drawn as."""
    mass: float | None = None
    """In kg."""
    centre: Array | None = None
    """(3,) the centre of mass in m, in the link's frame."""
    inertia: Array | None = None
    """(3, 3) in kg·m², about the centre of mass and along the link's axes."""
    density: float = 1000.0
    """In kg/m³. It counts only if `mass` is None; at 0 the link then weighs nothing."""

    def __post_init__(self) -> None:
        self.density = checks.non_negative(self.density, f"{self.name}'s density")
        if self.mass is not None:
            self.mass = checks.positive(self.mass, f"{self.name}'s mass")
        if self.centre is not None:
            self.centre = checks.vector(self.centre, f"{self.name}'s centre")
        if self.inertia is not None:
            self.inertia = checks.shaped(self.inertia, f"{self.name}'s inertia", (3, 3))


@dataclass(eq=False)
class Joint:
    """Carries the link `child` on the link `parent`.

    A joint that turns is measured in rad and N·m, and one that slides in m and N.
    """

    name: str
    """What the robot's controls call it. No two joints of a robot may share one."""
    kind: str
    """"fixed", "revolute", "continuous" (revolute, with no limits), "prismatic" (sliding) or "ball"."""
    parent: str
    """The name of the link that it is mounted on."""
    child: str
    """The name of the link that it moves."""
    _: KW_ONLY
    origin: Array = field(default_factory=lambda: np.eye(4))
    """4 x 4, in m: the child's frame in the parent's, when the joint is at zero."""
    axis: Array = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    """(3,) the direction that it turns about or slides along, in the child's frame."""
    lower: float = -math.inf
    """The least position, in rad or m. For a ball joint, the least twist about the axis."""
    upper: float = math.inf
    """The greatest position, in rad or m. For a ball joint, the greatest twist about the axis."""
    swing: float = math.inf
    """How far a ball joint's axis may tilt, in rad."""
    damping: float = 0.0
    """Viscous damping, in N·m·s/rad or N·s/m."""
    friction: float = 0.0
    """Dry friction: the torque in N·m, or the force in N, that it takes to move the joint."""
    effort: float = math.inf
    """The most that its drive may push with, in N·m or N."""
    mimic: str | None = None
    """The name of a joint to follow, or None. This one stays at `multiplier` times its position, plus `offset`."""
    multiplier: float = 1.0
    """A factor on the position of the joint that it mimics."""
    offset: float = 0.0
    """Added to the position of the joint that it mimics, in rad or m."""

    def __post_init__(self) -> None:
        what = f"Joint {self.name!r}"
        checks.choice(self.kind, f"{what}'s kind", JOINT_KINDS)
        self.origin = rigid_pose(self.origin, f"{what}'s origin")
        axis = checks.vector(self.axis, f"{what}'s axis")
        if not axis.any() and self.kind != "fixed":
            raise PliantError(f"{what} has a zero axis. Give the direction it turns about or slides along.")
        self.axis = axis / (np.linalg.norm(axis) or 1.0)
        for name, open_end in (("lower", -math.inf), ("upper", math.inf), ("swing", math.inf), ("effort", math.inf)):
            if getattr(self, name) != open_end:
                check = checks.number if name in ("lower", "upper") else checks.non_negative
                setattr(self, name, check(getattr(self, name), f"{what}'s {name} limit"))
        if self.lower > self.upper:
            raise PliantError(f"{what}'s lower limit {self.lower:g} is above its upper {self.upper:g}. Swap them.")
        if self.kind == "continuous":
            self.lower, self.upper = -math.inf, math.inf
        self.damping = checks.non_negative(self.damping, f"{what}'s damping")
        self.friction = checks.non_negative(self.friction, f"{what}'s friction")
        self.multiplier = checks.number(self.multiplier, f"{what}'s multiplier")
        self.offset = checks.number(self.offset, f"{what}'s offset")

    @property
    def dofs(self) -> int:
        """Its degrees of freedom: none if it is fixed, three for a ball, and otherwise one."""
        return {"fixed": 0, "ball": 3}.get(self.kind, 1)


def past_limits(joint: Joint, position: Array) -> str | None:
    """Words for where a joint is, if its (dofs,) `position` is outside its limits."""
    value, verb = float(position[0]), "at"
    if joint.kind == "ball":  # Its rotation is a swing of the axis and a twist about it.
        half = float(np.linalg.norm(position)) / 2
        scalar, along = math.cos(half), float(position @ joint.axis) * float(np.sinc(half / math.pi)) / 2
        if (swing := 2 * math.acos(min(math.hypot(scalar, along), 1.0))) > joint.swing + _LIMIT_SLACK:
            return f"swung by {math.degrees(swing):.4g}°, outside its limit of {math.degrees(joint.swing):.4g}°"
        value, verb = math.remainder(2 * math.atan2(along, scalar), math.tau), "twisted by"
    if joint.lower - _LIMIT_SLACK <= value <= joint.upper + _LIMIT_SLACK:
        return None
    factor, unit = (1.0, " m") if joint.kind == "prismatic" else (180 / math.pi, "°")
    at, lower, upper = (f"{round(factor * each, 4) + 0:.4g}{unit}" for each in (value, joint.lower, joint.upper))
    return f"{verb} {at}, outside its limits of {lower} to {upper}"


def rigid_pose(value: ArrayLike, what: str) -> Array:
    """A 4 x 4 rotation and translation, cleaned of the rounding that single precision leaves."""
    pose = checks.floats(value, what)
    if pose.shape != (4, 4):
        raise PliantError(f"{what} has shape {pose.shape}. Give a 4 x 4 matrix.")
    left, stretches, right = np.linalg.svd(pose[:3, :3])
    if np.abs(stretches - 1).max() > 1e-3 or np.linalg.det(pose[:3, :3]) < 0:
        raise PliantError(f"{what} scales, shears or mirrors. Give a rotation and a translation only.")
    pose[:3, :3], pose[3] = left @ right, (0, 0, 0, 1)
    return pose


def root_first(links: Sequence[Link], joints: Sequence[Joint], owner: str) -> list[int]:
    """The links' indices with every parent before its children. Raises unless they make one tree."""
    if not links:
        raise PliantError(f"{owner} has no links. Give it at least one.")
    refuse_past(MAX_LINKS, len(links), f"links in {owner}", "Join the parts that move together.")
    for kind, names in (("links", [link.name for link in links]), ("joints", [joint.name for joint in joints])):
        seen: set[str] = set()
        for name in names:
            if name in seen:
                raise PliantError(f"{owner} has two {kind} named {name!r}. Rename one.")
            seen.add(name)
    index = {link.name: i for i, link in enumerate(links)}
    carried_by: dict[str, Joint] = {}
    children: dict[str, list[str]] = {name: [] for name in index}
    for joint in joints:
        for name in (joint.parent, joint.child):
            if name not in index:
                raise PliantError(
                    f"{owner}: joint {joint.name!r} names the unknown link {name!r}. Add it, or mend the name."
                )
        if joint.child in carried_by:
            raise PliantError(
                f"{owner}: joints {carried_by[joint.child].name!r} and {joint.name!r} both carry link "
                f"{joint.child!r}, which closes a loop. Remove one, so that the links make a tree."
            )
        carried_by[joint.child] = joint
        children[joint.parent].append(joint.child)
    roots = [name for name in index if name not in carried_by]
    order = list(roots)
    for name in order:
        order.extend(children[name])
    if len(order) < len(links):
        stranded = ", ".join(repr(joint.name) for joint in joints if joint.child not in order)
        raise PliantError(f"{owner}: the joints {stranded} make a loop. Remove one, so that the links make a tree.")
    if len(roots) > 1:
        raise PliantError(f"{owner}: no joints connect links {roots[0]!r} and {roots[1]!r}. Join them, or remove one.")
    return [index[name] for name in order]


def resolve_mimics(joints: Sequence[Joint], owner: str) -> dict[str, tuple[str, float, float]]:
    """For each movable joint, the (independent joint, multiplier, offset) that gives its position."""
    by_name = {joint.name: joint for joint in joints if joint.dofs}
    result = {}
    for joint in by_name.values():
        leader, multiplier, offset, hops = joint, 1.0, 0.0, 0
        while leader.mimic is not None:
            followed = by_name.get(leader.mimic)
            if followed is None or followed.dofs != 1 or leader.dofs != 1:
                raise PliantError(
                    f"{owner}: joint {leader.name!r} cannot mimic {leader.mimic!r}. "
                    "Both must be revolute, continuous or prismatic joints of this robot."
                )
            if (hops := hops + 1) > len(by_name):
                raise PliantError(f"{owner}: joint {joint.name!r} is in a loop of mimics. Let one of them lead.")
            leader, multiplier, offset = followed, multiplier * leader.multiplier, offset + multiplier * leader.offset
        result[joint.name] = leader.name, multiplier, offset
    return result
