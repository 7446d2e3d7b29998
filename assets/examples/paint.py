"""Red and blue paint are poured into a dish, and stirred until they turn purple."""

import math

import numpy as np

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.fluid.liquid import add_liquid
from ...addon.roles.fluid.liquid_domain import add_liquid_domain
from ...solvers.geometry.primitives import revolve
from ..studio import Studio

# From the middle of the base, up the outside and down the inside, in m.
PROFILE = [
    (0, 0),
    (0.05, 0),
    (0.056, 0.004),
    (0.064, 0.03),
    (0.0625, 0.031),
    (0.06, 0.03),
    (0.052, 0.008),
    (0.047, 0.004),
]
PAINTS = {"Red": ((0.75, 0.015, 0.01), -0.026), "Blue": ((0.01, 0.06, 0.7), 0.026)}
FRAMES, POUR_ENDS, STIR_STARTS, STIR_ENDS = 192, 32, 44, 184


def build(studio: Studio) -> None:
    studio.frames(FRAMES)
    studio.box("Table", (40, 40, 0.01), location=(0, 0, -0.0052), colour=(0.35, 0.33, 0.3))
    studio.camera((0, -0.17, 0.19), (0, 0, 0.018))
    spokes, heights = np.transpose([*PROFILE, (0, 0.004)])
    add_collider(studio.mesh("Dish", *revolve(spokes, heights, 64, (0, 0, 0)), smooth=True, colour=(0.8, 0.8, 0.78)))
    add_liquid_domain(studio.box("Air", (0.13, 0.13, 0.06), location=(0, 0, 0.03)), preset="PAINT")
    for name, (colour, x) in PAINTS.items():
        stream = studio.cylinder(name, 0.008, 0.006, location=(x, 0, 0.056))
        tap = add_liquid(stream, behaviour="INFLOW", velocity=(0, 0, -0.25), color=colour)
        for frame, enabled in ((1, True), (POUR_ENDS, False)):
            tap.enabled = enabled
            tap.keyframe_insert("enabled", frame=frame)
        spout = studio.cylinder(f"{name} Spout", 0.0105, 0.2, location=(x, 0, 0.154), colour=(0.6, 0.6, 0.62))
        for frame, height in ((POUR_ENDS + 6, 0.154), (STIR_STARTS + 4, 0.3)):
            spout.location.z = height
            spout.keyframe_insert("location", frame=frame)
    _stir(studio)


def _stir(studio: Studio) -> None:
    """A stick comes down, and goes round on a path that swings in and out so that it cuts across its own trail."""
    stick = studio.cylinder("Stick", 0.006, 0.2, colour=(0.6, 0.42, 0.22))
    add_collider(stick)
    for frame in range(1, FRAMES + 1):
        progress = np.clip((frame - STIR_STARTS) / (STIR_ENDS - STIR_STARTS), 0, 1)
        angle = 6 * math.tau * (progress - math.sin(math.tau * progress) / math.tau / 3)
        radius = 0.024 + 0.013 * math.cos(1.6 * angle)
        lift = 0.15 * max(0, (STIR_STARTS - frame) / 12) ** 2
        stick.location = radius * math.sin(angle), radius * math.cos(angle), 0.105 + min(lift, 0.2)
        stick.keyframe_insert("location", frame=frame)
