"""A worm crawls by the pulses of a muscle that is painted under its tail, at a quarter of its real speed."""

import numpy as np

from ...addon.muscles.groups import add_muscle
from ...addon.roles.mpm_body import add_mpm_body
from .. import creatures
from ..studio import Studio


def build(studio: Studio) -> None:
    studio.frames(96)
    studio.scene.pliant.shot.time_scale = 0.25
    studio.place(studio.floor(20, friction=5), colour=(0.13, 0.09, 0.05), roughness=0.9)
    studio.camera((1.25, -0.35, 0.45), (0, -0.15, 0.03))
    for index, y in enumerate(np.arange(-0.6, 0.4, 0.1)):
        studio.sphere(f"Pebble {index + 1}", 0.012, subdivisions=2, location=(-0.15, y, 0.005), colour=(0.5, 0.5, 0.45))
    vertices, triangles = creatures.worm()
    worm = studio.mesh("Worm", vertices, triangles, colour=(0.85, 0.33, 0.3), roughness=0.3, smooth=True)
    add_mpm_body(worm, preset="JELLY", target_particles=4000, young=5e5, poisson=0.45, density=1e4, model="NEOHOOKEAN")
    _, along, height = (vertices - vertices.min(axis=0)).T / np.ptp(vertices, axis=0)[:, None]
    belly = worm.vertex_groups.new(name="Tail Belly")
    belly.add(np.flatnonzero((along > 0.6) & (height < 0.3)).tolist(), 1.0, "REPLACE")
    wave = {"use_wave": True, "amplitude": 1.0, "offset": 0.5, "frequency": 5}
    add_muscle(worm, belly.name, vertex_group=belly.name, axis=(0, 1, 0), **wave)
