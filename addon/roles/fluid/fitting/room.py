"""The box that a fluid needs: round its sources and vessels, down to their floor, with room to splash or rise."""

import math
from typing import NamedTuple

import numpy as np

from .....solvers.core.checks import Array
from . import puddles
from .shapes import Shape, bounds_of

# An object with a level top is a floor, and any object is landscape, past these many times the scene that is on it.
_FLOOR_BREADTH, _LANDSCAPE_BREADTH = 4, 8
_SLAB = 0.1  # Height over breadth, under which a level thing is a floor at any size.
# A floor that was not selected is too far down past this many times the selection's size, or an inflow's.
_REACH, _POUR_REACH = 4, 20
_SPLASH = 0.15  # Of the longest side: the room round vessels and over everything.
_SPREAD, _SPREAD_BY_FALL = 0.75, 0.5  # The room for liquid that nothing catches, in its size and in its fall.
_PLUME_SIDE, _PLUME_BELOW, _PLUME_ABOVE = 1.0, 0.25, 3.5  # In the source's size.
_PUDDLE_ROOM = 1.25  # In its radius.


class Spill(NamedTuple):
    """Liquid that no vessel holds."""

    source: str
    place: Array  # (2, 3) in m, round where it lands
    heading: Array  # (3,) the level part of the direction that it lands in
    volume: float  # m³


def outlets(shapes: list[Shape]) -> Array:
    """(n, 3): the middle of each source's top, from where to look down."""
    return np.array([[*each.bounds.mean(axis=0)[:2], each.bounds[1, 2]] for each in _sources(shapes)])


def fitted_bounds(
    selected: list[Shape], under: list[tuple[Shape, bool]], gravity: float, *, is_gas: bool
) -> tuple[Array, list[Spill]]:
    """A snug (2, 3) box in m, and what spills on its floor.

    `under` has the other meshes below the sources, each with whether it is a collider.
    """
    sources, points = _sources(selected), outlets(selected)
    rises = is_gas and not all(source.is_cold for source in sources)
    size = max(source.size for source in sources)
    pour = max(source.size * source.pours for source in sources)
    reach = size if rises else max(_REACH * size, _POUR_REACH * pour)
    lowest = min(source.bounds[0, 2] for source in sources)
    # Liquid lands in a collider that is under it, whether that was selected or not.
    hit = [each for each, is_collider in under if is_collider and not rises]
    hit = [each for each in hit if each.bounds[1, 2] >= lowest - reach]
    others = [each for each in selected if not any(each is source for source in sources)]
    drains, others = [each for each in others if each.drains], [each for each in others if not each.drains]
    vessels, floors = _without_floors(sources, others + hit, points)
    bounds = _joined(sources + vessels)
    beneath = [each for each in drains if each.has_level_top and each.bounds[1, 2] <= bounds[0, 2] + 1e-3 * size]
    floor = _floor_height(floors + beneath, bounds)
    if floor is None:
        # A mesh that the sources dip into still bears them; the world's own ground does not.
        scenery = _heights([each for each, _ in under], points)
        heights = [height for height in scenery if height <= bounds[0, 2] + _SPLASH * size]
        # Nor does it bear a flat tap, which could not pour if it lay on it.
        is_tap = not rises and any(
            each.pours and each.bounds[1, 2] < 1e-3 * size and each.velocity[2] <= 0 for each in sources
        )
        heights = heights or [0.0] * bool(bounds[0, 2] > -1e-3 * size and not is_tap)
        is_caught = any(each.is_under(point) for each in vessels for point in points)
        near = _SPLASH * np.ptp(bounds, axis=0).max() if is_caught else reach
        floor = max((height for height in heights if height >= bounds[0, 2] - near), default=None)
        if floor is None and is_caught:
            floor = bounds[0, 2]
    room = (
        _plume_room(sources, bounds, floor) if rises else _splash_room(sources, vessels, floor, gravity * (not is_gas))
    )
    span = np.ptp(room, axis=0).max()
    room = bounds_of(np.vstack([room, *(each.bounds for each in drains if each.breadth <= _FLOOR_BREADTH * span)]))
    if floor is not None:
        room[0, 2] = min([floor, *(each.bounds[0, 2] for each in sources if each.feeds and not each.pours)])
    if is_gas or not gravity:
        return room, []
    has_table = any(each is other for each in floors for other in others)
    return room, _spills(sources, vessels, drains, room[0, 2], gravity, has_table=has_table)


def with_puddles(snug: Array, spills: list[Spill], cell: float, longest: float) -> Array:
    """A (2, 3) box, widened for the spills on a grid of this `cell` until a side is `longest`, all in m."""
    reach = _PUDDLE_ROOM * puddles.radius(sum(each.volume for each in spills), cell)
    rounds = [each.place + reach * np.array([[-1.0, -1, 0], [1, 1, 0]]) for each in spills]
    slid = [box + reach * each.heading for box, each in zip(rounds, spills, strict=True)]
    growth = (bounds_of(np.vstack([snug, *rounds, *slid])) - snug) * (1, 1, 0)
    spare = np.maximum(longest - np.ptp(snug, axis=0), 0)
    return snug + growth * np.minimum(spare / np.maximum(np.ptp(growth, axis=0), 1e-30), 1)


def _sources(shapes: list[Shape]) -> list[Shape]:
    """With none, all count as such."""
    return [each for each in shapes if each.feeds] or shapes


def _joined(shapes: list[Shape]) -> Array:
    return bounds_of(np.vstack([each.bounds for each in shapes]))


def _heights(shapes: list[Shape], points: Array) -> list[float]:
    return [height for each in shapes for point in points if (height := each.height_under(point)) is not None]


def _without_floors(sources: list[Shape], others: list[Shape], points: Array) -> tuple[list[Shape], list[Shape]]:
    """What must be inside the box, and what only bears it. The narrowest are judged first."""
    vessels: list[Shape] = []
    floors: list[Shape] = []
    for shape in sorted(others, key=lambda each: each.breadth):
        scene, top = _joined(sources + vessels), shape.bounds[1, 2]
        ground = min([scene[0, 2], *_heights([shape], points)])
        span = max(np.ptp(scene, axis=0).max(), scene[1, 2] - ground)
        is_under = all(top < each.bounds[:, 2].mean() + 1e-6 * span for each in sources + vessels)
        bears = any(abs(each.bounds[0, 2] - top) < _SLAB * span for each in vessels)
        is_broad = shape.breadth > _FLOOR_BREADTH * span or np.ptp(shape.bounds[:, 2]) < _SLAB * shape.breadth
        is_floor = shape.has_level_top and is_under and (is_broad or bears)
        (floors if is_floor or shape.breadth > _LANDSCAPE_BREADTH * span else vessels).append(shape)
    # A shelf that the fluid runs off, into something lower, is no floor.
    bottom = min((each.bounds[0, 2] + _SLAB * np.ptp(each.bounds[:, 2]) for each in vessels), default=math.inf)
    shelves = [
        each for each in floors if each.has_level_top and bottom < each.bounds[1, 2] and _is_small(each, vessels)
    ]
    return vessels + shelves, [each for each in floors if not any(each is shelf for shelf in shelves)]


def _is_small(shape: Shape, vessels: list[Shape]) -> bool:
    return shape.breadth <= max(each.breadth for each in vessels)


def _floor_height(floors: list[Shape], bounds: Array) -> float | None:
    """That of the highest floor, where it is lowest under the box."""
    (left, front, _), (right, back, top) = bounds
    points = np.array([(x, y, top) for x in np.linspace(left, right, 3) for y in np.linspace(front, back, 3)])
    return max((min(heights) for each in floors if (heights := _heights([each], points))), default=None)


def _splash_room(sources: list[Shape], vessels: list[Shape], floor: float | None, gravity: float) -> Array:
    bounds = _joined(sources + vessels)
    margin = _SPLASH * np.ptp(bounds, axis=0).max()
    boxes = [bounds + margin * np.array([[-1, -1, -1], [1, 1, 0.5]])]
    for source in sources:
        bottom = source.bounds[0, 2] - (_REACH if source.pours else _SPREAD) * source.size if floor is None else floor
        fall = max(source.bounds[0, 2] - bottom, 0.0)
        throw = _throw(source, fall, gravity) if gravity else _PLUME_ABOVE * source.size * _direction(source.velocity)
        path = bounds_of(np.vstack([source.bounds, source.bounds + throw]))
        is_caught = any(each.catches(_over_landing(source, throw)) for each in vessels)
        spread = margin if is_caught else max(_SPREAD * source.size, _SPREAD_BY_FALL * (fall + throw[2]))
        boxes.append(path + np.array([[-spread, -spread, -fall], [spread, spread, _SPLASH * (source.size + throw[2])]]))
    return bounds_of(np.vstack(boxes))


def _throw(source: Shape, fall: float, gravity: float) -> Array:
    """(3,): how far its liquid flies along x and y while it falls so far, and how high it rises."""
    up = source.velocity[2]
    seconds = (up + math.sqrt(up**2 + 2 * gravity * fall)) / gravity
    return np.array([*(seconds * source.velocity[:2]), max(up, 0) ** 2 / (2 * gravity)])


def _over_landing(source: Shape, throw: Array) -> Array:
    return np.array([*(source.bounds.mean(axis=0) + throw)[:2], source.bounds[1, 2]])


def _spills(
    sources: list[Shape], vessels: list[Shape], drains: list[Shape], floor: float, gravity: float, *, has_table: bool
) -> list[Spill]:
    """A start volume in no vessel has the domain for its tank, unless it is dropped on a table that was selected."""
    spills, left = [], {id(each): puddles.capacity(each) for each in vessels}
    for source in sorted((each for each in sources if each.feeds), key=lambda each: each.pours):
        fall = max(source.bounds[0, 2] - floor, 0.0)
        throw, volume = _throw(source, fall, gravity), puddles.volume_given(source, gravity)
        landing, place = _over_landing(source, throw), source.bounds + throw
        holders = sorted((each for each in vessels if each.catches(landing)), key=lambda each: each.breadth)
        if not (source.pours or holders or (has_table and fall > _SLAB * source.size)):
            return []
        for vessel in holders:
            held = min(volume, left[id(vessel)])
            left[id(vessel)] -= held
            # What is drawn inside a vessel fits it, however rough the measure of that is.
            is_drawn_in = not source.pours and source.bounds[1, 2] <= vessel.bounds[1, 2]
            is_kept = is_drawn_in or any(vessel.is_under(each.bounds[1]) for each in drains)
            volume, place = 0.0 if is_kept else volume - held, vessel.bounds
        if volume > 0 and not any(each.is_under(landing) for each in drains):
            heading = (
                source.velocity * (1, 1, 0) / math.sqrt(source.velocity @ source.velocity + 2 * gravity * fall + 1e-30)
            )
            spills.append(Spill(source.name, place, heading, volume))
    return spills


def _plume_room(sources: list[Shape], bounds: Array, floor: float | None) -> Array:
    span = np.ptp(bounds, axis=0).max()
    boxes = [bounds + span * np.array([[-_SPLASH, -_SPLASH, 0], [_SPLASH, _SPLASH, 3 * _SPLASH]])]
    for source in sources:
        around = np.array([[-_PLUME_SIDE, -_PLUME_SIDE, -_PLUME_BELOW], [_PLUME_SIDE, _PLUME_SIDE, _PLUME_ABOVE]])
        plume = source.bounds + source.size * around
        jet = _PLUME_ABOVE * source.size * _direction(source.velocity)
        boxes += [plume, plume + jet * (1, 1, jet[2] < 0 and floor is None)]
    return bounds_of(np.vstack(boxes))


def _direction(velocity: Array) -> Array:
    return velocity / max(float(np.linalg.norm(velocity)), 1e-30)
