"""A tap fills a thin glass, and is turned off."""

import numpy as np

from ...addon import compat
from ...addon.roles.collider import add_collider
from ...addon.roles.liquid import add_liquid
from ...addon.roles.liquid_domain import add_liquid_domain
from ..studio import Studio

# From the middle of the base, up the outside and down the inside, in m.
PROFILE = [(0, 0), (0.031, 0), (0.032, 0.001), (0.04, 0.1), (0.0385, 0.1), (0.031, 0.009), (0.028, 0.006), (0, 0.006)]
SEGMENTS = 64


def build(studio: Studio) -> None:
    studio.frames(60)
    studio.box("Table", (4, 4, 0.01), location=(0, 0, -0.0052), colour=(0.55, 0.5, 0.45))
    studio.camera((0.05, -0.4, 0.19), (0, 0, 0.075))
    glass = studio.mesh("Glass", *_turned_profile(), colour=(1, 1, 1), roughness=0, smooth=True)
    glass.data.set_sharp_from_angle(angle=0.5)
    shader = next(node for node in compat.shader_nodes(glass.data.materials[0]).nodes if node.type == "BSDF_PRINCIPLED")
    shader.inputs["Transmission Weight"].default_value = 1
    add_collider(glass)
    add_liquid_domain(studio.box("Air", (0.09, 0.09, 0.16), location=(0, 0, 0.08)), resolution=56)
    stream = studio.cylinder("Stream", 0.009, 0.012, location=(-0.008, 0, 0.15))
    tap = add_liquid(stream, behaviour="INFLOW", velocity=(0.05, 0, -0.65))
    for frame, enabled in ((1, True), (40, False)):
        tap.enabled = enabled
        tap.keyframe_insert("enabled", frame=frame)
    studio.cylinder("Tap", 0.012, 0.1, location=(-0.008, 0, 0.195), colour=(0.7, 0.7, 0.72), roughness=0.2)


def _turned_profile() -> tuple[np.ndarray, np.ndarray]:
    turns = np.linspace(0, 2 * np.pi, SEGMENTS, endpoint=False)
    rings = [np.column_stack([r * np.cos(turns), r * np.sin(turns), np.full(SEGMENTS, z)]) for r, z in PROFILE]
    here = np.arange(len(PROFILE) * SEGMENTS).reshape(-1, SEGMENTS)
    beside = np.roll(here, -1, axis=1)
    return np.vstack(rings), np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=2).reshape(-1, 4)
