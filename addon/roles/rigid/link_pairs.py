"""The pairs of a robot's links that pass through each other, in spite of Self Collision."""

from collections.abc import Iterator

import bpy
from bpy.props import CollectionProperty, StringProperty
from bpy.types import Object

from ....solvers.core.errors import PliantError
from ...core.rna import Settings, props, require_registered
from ...core.role import Diagnostic
from . import members
from .joint_settings import Owner


class LinkPair(bpy.types.PropertyGroup):
    first: StringProperty(name="Link", description="The name of a bone or an object of the robot")
    second: StringProperty(name="Other Link", description="The name of the one that it passes through")


def pairs_property() -> object:
    """For a robot's settings to have as `excluded_links`."""
    return CollectionProperty(
        type=LinkPair,
        name="Excluded Links",
        description="Pairs of links that pass through each other, though Self Collision is on",
        override={"LIBRARY_OVERRIDABLE", "USE_INSERTION"},
    )


def excluded(settings: Settings) -> set[frozenset[str]]:
    """The names of each pair in a robot's settings."""
    return {frozenset((pair.first, pair.second)) for pair in settings.excluded_links}


def problems(robot: Object) -> Iterator[Diagnostic]:
    pairs = props(robot).robot.excluded_links
    names = {owner.name for owner in (robot, *members.links(robot))} if pairs else set()
    for pair in pairs:
        if pair.first == pair.second or not {pair.first, pair.second} <= names:
            yield Diagnostic(
                f'"{robot.name}" excludes "{pair.first}" and "{pair.second}", which are not two of its links. '
                "Choose them again under Excluded Links, or remove the pair."
            )


def set_links_touching(first: Owner, second: Owner, touching: bool) -> None:
    """Whether two links of a robot collide when its Self Collision is on. At first all do that share no joint.

    Each is a pose bone, or an object of the robot; the robot's own object stands for its base.
    """
    require_registered()
    robot, other = _robot_of(first), _robot_of(second)
    if robot != other or first == second:
        raise PliantError(f'"{first.name}" and "{second.name}" are not two links of one robot. Choose two that are.')
    pairs, names = props(robot).robot.excluded_links, {first.name, second.name}
    found = [index for index, pair in enumerate(pairs) if {pair.first, pair.second} == names]
    for index in reversed(found) if touching else ():
        pairs.remove(index)
    if not touching and not found:
        pair = pairs.add()
        pair.first, pair.second = first.name, second.name


def _robot_of(link: Owner) -> Object:
    obj = link.id_data if isinstance(link, Owner) else None
    robot = members.robot_of(obj) if isinstance(obj, Object) else None
    if robot is None or link not in (robot, *members.links(robot)):
        name = getattr(link, "name", link)
        raise PliantError(f'"{name}" is not a link of a robot. Pass a deforming pose bone, or an object of the robot.')
    return robot
