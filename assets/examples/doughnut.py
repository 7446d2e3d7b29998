"""A stream of melted chocolate circles over a doughnut, and coats it."""

import math

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.fluid.liquid import add_liquid
from ...addon.roles.fluid.liquid_domain import add_liquid_domain
from ...solvers.geometry.primitives import torus
from ..studio import Studio

RING, TUBE, PATH = 0.029, 0.016, 0.028  # Radii, in m.
POURING = 66  # Frames, for once round.


def build(studio: Studio) -> None:
    studio.frames(100)
    studio.box("Table", (40, 40, 0.01), location=(0, 0, -0.0052), colour=(0.62, 0.66, 0.7))
    studio.camera((0.03, -0.2, 0.115), (0, 0, 0.03))
    shape = torus(RING, TUBE, centre=(0, 0, TUBE), segments=64)
    add_collider(studio.mesh("Doughnut", *shape, colour=(0.62, 0.33, 0.1), roughness=0.7, smooth=True), adhesion=10)
    add_liquid_domain(studio.box("Air", (0.12, 0.12, 0.08), location=(0, 0, 0.04)), preset="CHOCOLATE")
    spout = studio.cylinder("Spout", 0.005, 0.008)
    pour = add_liquid(spout, behaviour="INFLOW", velocity=(0, 0, -0.14), inherit=1)
    for frame in range(1, POURING + 2):
        angle = 2 * math.pi * frame / POURING + 2
        spout.location = PATH * math.cos(angle), PATH * math.sin(angle), 0.074
        spout.keyframe_insert("location", frame=frame)
    for frame, enabled in ((1, True), (POURING, False)):
        pour.enabled = enabled
        pour.keyframe_insert("enabled", frame=frame)
    nozzle = studio.cylinder("Nozzle", 0.0066, 0.3, location=(0, 0, 0.148), colour=(0.7, 0.7, 0.72), roughness=0.25)
    nozzle.parent = spout
