"""A worm crawls by a wave that runs through the muscles painted along its belly."""

import math

import numpy as np

from ...addon.features.muscles.groups import add_muscle
from ...addon.roles.mpm.mpm_body import add_mpm_body
from .. import creatures
from ..studio import Studio

SEGMENTS = 6
LAG = math.tau / 4  # Of each segment behind the one nearer the tail.
FLESH = {"young": 1e5, "poisson": 0.4, "model": "NEOHOOKEAN", "damping": 10, "stiffness_damping": 0}
WAVE = {"use_wave": True, "amplitude": 0.4, "offset": 0.1, "frequency": 1.5}


def build(studio: Studio) -> None:
    studio.frames(96)
    studio.place(studio.floor(20, friction=1), colour=(0.13, 0.09, 0.05), roughness=0.9)
    studio.camera((1.3, -0.3, 0.45), (0, -0.2, 0.03))
    for index, y in enumerate(np.arange(-0.6, 0.4, 0.1)):
        studio.sphere(f"Pebble {index + 1}", 0.012, subdivisions=2, location=(-0.15, y, 0.005), colour=(0.5, 0.5, 0.45))
    vertices, triangles = creatures.worm()
    worm = studio.mesh("Worm", vertices, triangles, colour=(0.85, 0.33, 0.3), roughness=0.3, smooth=True)
    add_mpm_body(worm, preset="JELLY", target_particles=4000, **FLESH)
    _, along, height = (vertices - vertices.min(axis=0)).T / np.ptp(vertices, axis=0)[:, None]
    segments = np.minimum(along * SEGMENTS, SEGMENTS - 1).astype(np.int64)
    for segment in range(SEGMENTS):
        belly = worm.vertex_groups.new(name=f"Belly {segment + 1}")
        belly.add(np.flatnonzero((segments == segment) & (height < 0.45)).tolist(), 1.0, "REPLACE")
        add_muscle(worm, belly.name, vertex_group=belly.name, axis=(0, 1, 0), phase=segment * LAG, **WAVE)
