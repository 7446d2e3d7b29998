"""A snowball bursts on a wall. It is loose snow round harder lumps, and both are shown as grains."""

import numpy as np

from ...addon.roles.collider import add_collider
from ...addon.roles.mpm_body import add_mpm_body
from ...solvers.geometry import primitives
from ..studio import Studio

RADIUS, START, WHITE = 0.45, (-1.6, 0, 1.7), (0.9, 0.93, 1.0)
THROW = {"velocity": (8, 0, 2.5), "spin": (0.3, 0.2, 0), "spacing": 0.026}


def build(studio: Studio) -> None:
    studio.frames(36)
    studio.place(studio.floor(friction=0.8), colour=(0.06, 0.07, 0.09))
    studio.camera((-5.4, -5.4, 2.6), (0.3, 0, 1.4))
    wall = studio.box("Wall", (0.3, 6, 4), location=(1.15, 0, 2), colour=(0.22, 0.05, 0.03), roughness=0.9)
    add_collider(wall, friction=0.3)
    ball = studio.sphere("Snowball", RADIUS, location=START, colour=WHITE, roughness=0.8)
    add_mpm_body(ball, preset="SNOW", young=5e5, critical_compression=0.012, critical_stretch=0.001, **THROW)

    random = np.random.default_rng(2)
    places = np.indices((4, 4, 4)).reshape(3, -1).T - 1.5 + random.uniform(-0.2, 0.2, (64, 3))
    places = places[np.linalg.norm(places, axis=1) < 1.8] * RADIUS / 2
    pieces = [primitives.sphere(random.uniform(0.05, 0.09), centre=place, segments=8) for place in places]
    lumps = studio.mesh("Lumps", *primitives.join(*pieces), location=START, colour=WHITE, roughness=0.8)
    add_mpm_body(lumps, preset="SNOW", young=5e5, critical_compression=0.1, critical_stretch=0.1, **THROW)
