"""A stream of melted chocolate circles over a doughnut, and coats it."""

import math

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.fluid.liquid import add_liquid
from ...addon.roles.fluid.liquid_domain import add_liquid_domain
from ...solvers.geometry.primitives import torus
from ..studio import Studio

RING, TUBE = 0.029, 0.016  # m
POURING = 66  # Frames, for once round.


def build(studio: Studio) -> None:
    studio.frames(110)
    studio.box("Table", (40, 40, 0.01), location=(0, 0, -0.0052), colour=(0.62, 0.66, 0.7))
    studio.camera((0.03, -0.2, 0.125), (0, 0, 0.024))
    shape = torus(RING, TUBE, centre=(0, 0, TUBE - 0.001), segments=64)
    add_collider(studio.mesh("Doughnut", *shape, colour=(0.62, 0.33, 0.1), roughness=0.7, smooth=True), adhesion=10)
    add_liquid_domain(studio.box("Air", (0.12, 0.12, 0.08), location=(0, 0, 0.04)), preset="CHOCOLATE")
    spout = studio.cylinder("Spout", 0.0045, 0.008)
    pour = add_liquid(spout, behaviour="INFLOW", velocity=(0, 0, -0.14))
    for frame in range(1, POURING + 2):
        angle = 2 * math.pi * frame / POURING + 2
        spout.location = RING * math.cos(angle), RING * math.sin(angle), 0.074
        spout.keyframe_insert("location", frame=frame)
    for frame, enabled in ((1, True), (POURING, False)):
        pour.enabled = enabled
        pour.keyframe_insert("enabled", frame=frame)
    nozzle = studio.cylinder("Nozzle", 0.0062, 0.3, location=(0, 0, 0.148), colour=(0.7, 0.7, 0.72), roughness=0.25)
    nozzle.parent = spout
