"""Makes the object of a fitted domain."""

import math
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from .....solvers.core.errors import PliantError
from ....core import units
from ....core.rna import mesh_data
from ....core.role import Phase, Role
from ....scene import meshes
from ....scene.fluid_box import Box
from ...common import assignment
from . import puddles, resolution, room, shapes

MOST_RESOLUTION = 256
"""A finer bake takes hours, which is for the user to choose."""
_RESOLUTION = 64  # The detail of a snug box.
_CUBE_FACES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]], np.int64)


class Fit(NamedTuple):
    domain: Object
    warning: str | None  # If it cannot resolve the narrowest source.
    note: str | None  # If it was made for a spill.


def fit_domain(objects: list[Object], role: type[Role], source_key: str) -> Fit:
    """A new domain round some objects, and what to tell the user."""
    scene = objects[0].users_scene[0]
    selected = shapes.selected(objects, scene, source_key)
    if not any(each.size for each in [each for each in selected if each.feeds] or selected):
        raise PliantError(f'"{objects[0].name}" has no size, so no domain fits it. Select a mesh with some volume.')
    for layer in scene.view_layers:
        layer.update()  # A script may have moved the floor.
    under = shapes.underneath(room.outlets(selected), scene, objects)
    gravity = max(-units.gravity(scene, units.gravity_unit(scene))[2], 0.0)
    bounds, spills = room.fitted_bounds(selected, under, gravity, is_gas=role.phase(objects[0]) is Phase.GAS)
    whole = [each for each in selected if each.feeds and not each.is_scattered]
    widths = [(resolution.stream_width(each.vertices, each.velocity * each.pours), each.name) for each in whole]
    width, name = min((pair for pair in widths if pair[0] > 0), default=(np.inf, ""))
    # Room for a puddle costs no detail, down to cells of which two make its depth.
    cell = min(width / resolution.CELLS_ACROSS, max(np.ptp(bounds, axis=0).max() / _RESOLUTION, puddles.DEPTH / 2))
    lower, upper = room.with_puddles(bounds, spills, cell, MOST_RESOLUTION * cell) if spills else bounds

    scale, domain = units.metres_per_unit(scene), bpy.data.objects.new(role.label, bpy.data.meshes.new(role.label))
    corners = np.indices((2, 2, 2), float).reshape(3, -1).T - 0.5
    meshes.fill(mesh_data(domain), corners * (upper - lower) / scale, _CUBE_FACES)
    domain.location = (lower + upper) / (2 * scale)
    objects[0].users_collection[0].objects.link(domain)
    settings, box = assignment.assign(domain, role), Box(lower, upper, np.eye(3), False)

    needed, note = resolution.needed_resolution(box, width), None
    if spills:
        needed = max(needed, math.ceil(box.cell(1) / cell - 1e-6))
        settings.open_left = settings.open_right = settings.open_front = settings.open_back = True
        note = (
            f'No vessel holds about {_amount(sum(each.volume for each in spills))} from "{spills[0].source}". '
            f'So "{domain.name}" leaves it room to spread, and its four upright Sides are Open.'
        )
        scenery = [each for each in selected if not each.feeds] + [each for each, _ in under]
        colliders = [each for each, is_collider in under if is_collider]
        if colliders and all(each.bounds[1, 2] < lower[2] - cell for each in scenery):
            nearest = max(colliders, key=lambda each: each.bounds[1, 2])
            note += f' It ends above "{nearest.name}". To reach that, select it too.'
    settings.resolution = max(settings.resolution, min(needed, MOST_RESOLUTION))
    return Fit(domain, resolution.too_narrow(name, domain.name, box, settings.resolution, width), note)


def _amount(volume: float) -> str:
    """A volume in m³, to two figures."""
    number, unit = (1e6 * volume, "mL") if volume < 1e-3 else (1e3 * volume, "L")
    return f"{float(f'{number:.2g}'):,.12g} {unit}"
