"""How many particles a liquid domain's sources will give it, told without evaluating the scene."""

import math
from typing import NamedTuple

import numpy as np
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ...core import units
from ...core.rna import mesh_data, props
from ...scene import fluid_box, meshes
from ...scene.fluid_box import Box

_PARTICLES_PER_CELL = 8
_MOST_TRIANGLES = 20_000  # A denser source is left to the engine, since this runs at each redraw.


class ParticleCounts(NamedTuple):
    """At the `start`, and the most that inflows may have `poured` by the last frame."""

    start: float
    poured: float


def particle_counts(
    box: Box, resolution: int, sources: list[Object], scene: Scene, *, depth: float = 0.0
) -> ParticleCounts:
    """For a domain's `box`, and the scene's start volumes and inflows. One that is animated or modified is left out.

    `depth` is that of its open water, in m.
    """
    seconds = (scene.frame_end - scene.frame_start) * units.frame_seconds(scene)
    start, poured, corners = 0.0, 0.0, []
    for source in sources:
        is_light = source.type == "MESH" and len(mesh_data(source).loops) <= 3 * _MOST_TRIANGLES
        shape = fluid_box.plain_shape(source, scene) if is_light else None
        if shape is None or box.overlap(shape[0]).min() <= 0:
            continue
        volume, settings = _volume_within(box, shape[0], meshes.triangles(mesh_data(source))), props(source).liquid
        start += volume
        corners.append(shape[0])
        if settings.behaviour == "INFLOW":  # Left to itself, liquid leaves as fast as it falls through the inflow.
            speed = settings.velocity.length * units.metres_per_unit(scene) or math.sqrt(2 * 9.81 * volume ** (1 / 3))
            poured += volume ** (2 / 3) * speed * seconds
    if corners:  # Sources that overlap fill their space once.
        start = min(start, float(box.overlap(np.vstack(corners)).prod()))
    sides = box.upper - box.lower
    start = min(start + depth * sides[0] * sides[1], float(sides.prod()))
    density = _PARTICLES_PER_CELL / box.cell(resolution) ** 3
    return ParticleCounts(density * start, density * min(poured, float(sides.prod()) - start))


def _volume_within(box: Box, vertices: Array, triangles: Array) -> float:
    """In m³. Pressing the vertices into the box is exact for a mesh that is a box too, and near for others."""
    pressed = np.clip(vertices @ box.rotation, box.lower, box.upper)
    a, b, c = (pressed - pressed.mean(axis=0))[triangles.T]
    return min(abs(float(np.vdot(a, np.cross(b, c)))) / 6, float(np.ptp(pressed, axis=0).prod()))
