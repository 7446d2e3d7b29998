"""A snowball bursts on a wall, and is shown as grains."""

from ...addon.roles.collider import add_collider
from ...addon.roles.mpm_body import add_mpm_body
from ..studio import Studio


def build(studio: Studio) -> None:
    studio.frames(40)
    studio.place(studio.floor(friction=0.8), colour=(0.06, 0.07, 0.09))
    studio.camera((-5.2, -6.0, 2.6), (0, 0, 1.35))
    wall = studio.box("Wall", (0.3, 5, 3.6), location=(1.15, 0, 1.8), colour=(0.3, 0.07, 0.04), roughness=0.9)
    add_collider(wall, friction=0.3)
    ball = studio.sphere("Snowball", 0.45, location=(-3.0, 0, 1.7), colour=(0.9, 0.93, 1.0), roughness=0.8)
    add_mpm_body(ball, preset="SNOW", velocity=(16, 0, 2.5), spin=(0, 1, 0.5), hardening=5)
