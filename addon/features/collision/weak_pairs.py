"""The pairs of bodies that are coupled only one way, or not at all. All the others push both ways."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ...core.role import Phase, Role
from ...roles.common.capabilities import Enclosing
from ...run.run import bodies_of
from ...scene import fluid_box
from ...scene.fluid_box import Box

# The phase of the first, those of the second, and what to say of them.
PAIRS: list[tuple[Phase, tuple[Phase, ...], str]] = [
    (
        Phase.LIQUID,
        (Phase.GRANULAR,),
        "{0} and {1} pass through each other: snow, sand and goo do not mix into liquid.",
    ),
    (
        Phase.LIQUID,
        (Phase.LIQUID,),
        "{0} and {1} pass through each other: domains do not meet. Put both sources in one.",
    ),
    (Phase.GAS, (Phase.SOLID, Phase.GRANULAR, Phase.LIQUID), "{1} pushes the smoke of {0}, and is not pushed back."),
    (Phase.GAS, (Phase.GAS,), "{0} and {1} pass through each other: domains do not meet. Put both sources in one."),
]


def notices(
    roles: list[tuple[Object, type[Role]]], meet: Callable[[Object, Object], bool], *, said: Iterable[str] = ()
) -> Iterator[str]:
    """One for each row of PAIRS that objects which `meet` fit, naming the first pair, unless it has been `said`."""
    phases = [(obj, role.phase(obj)) for obj, role in roles]
    for wanted, others, text in PAIRS:
        if any(notice.endswith(text.rpartition("}")[2]) for notice in said):
            continue
        pairs = (
            (first, second)
            for first, phase in phases
            if phase is wanted
            for second, other_phase in phases
            if other_phase in others and first != second and meet(first, second)
        )
        if pair := next(pairs, None):
            yield text.format(*(f'"{obj.name}"' for obj in pair))


def start_together(domain: Object, other: Object, role: type[Role], scene: Scene) -> bool:
    """Whether the other is plainly in a domain, or is a body over it. What takes evaluating is left to the run."""
    if (box := fluid_box.static_box(domain, scene)) is None:
        return False
    if issubclass(role, Enclosing):
        return (other_box := fluid_box.static_box(other, scene)) is not None and _cross(box, other_box)
    if (shape := fluid_box.plain_shape(other, scene)) is None:
        return False
    points, corners = shape[0], _corners(box)
    is_over = (points.max(axis=0) > corners.min(axis=0)).all() and (points.min(axis=0) < corners.max(axis=0))[:2].all()
    return bool(is_over)


def are_together(domain: Role, other: Role) -> bool:
    """Whether they are now, in a run."""
    if not isinstance(domain, Enclosing):
        return False
    if isinstance(other, Enclosing):
        return _cross(domain.box, other.box)
    clouds = (body.sample_points() for body in bodies_of(other))
    return any(len(points) and domain.box.overlap(points).min() >= 0 for points in clouds)


def _corners(box: Box) -> Array:
    return np.where(np.indices((2, 2, 2), np.int64).reshape(3, -1).T, box.upper, box.lower) @ box.rotation.T


def _cross(box: Box, other: Box) -> bool:
    return bool(min(box.overlap(_corners(other)).min(), other.overlap(_corners(box)).min()) > 0)
