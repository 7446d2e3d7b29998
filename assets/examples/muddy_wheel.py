"""A knobbly wheel spins up in a patch of mud, which clings to its tyre and is flung off again."""

import numpy as np
from scipy.spatial.transform import Rotation

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.mpm.mpm_body import add_mpm_body
from ...solvers.core.checks import Array
from ...solvers.geometry.primitives import join, revolve
from ..lofts import loft, lug, rounded_ring
from ..studio import Studio

RADIUS, KNOB, KNOBS, DEPTH = 0.3, 0.02, 20, 0.06
FRAMES, SPIN_UP, SPIN = 48, 36, 15.0  # It reaches 15 rad/s in 36 frames.
START, END = -0.46, 0.24


def build(studio: Studio) -> None:
    studio.frames(FRAMES)
    floor = studio.place(studio.floor(friction=0.8), colour=(0.3, 0.27, 0.2), roughness=0.9)
    add_collider(floor, adhesion=2000)
    studio.camera((0.3, -2.0, 0.85), (-0.05, 0, 0.43), lens=42)
    wheel = studio.mesh("Wheel", *_tyre(), colour=(0.02, 0.02, 0.022), roughness=0.6)
    studio.mesh("Hub", *_hub(), colour=(0.75, 0.5, 0.03), roughness=0.3).parent = wheel
    frames = np.arange(FRAMES, dtype=np.int64)
    angles = np.cumsum(SPIN * np.minimum(frames / SPIN_UP, 1), dtype=np.float64) / 24
    for frame, x, angle in zip(frames + 1, np.linspace(START, END, FRAMES), angles, strict=True):
        wheel.location, wheel.rotation_euler = (x, 0, RADIUS + KNOB + 0.004), (0, angle, 0)
        wheel.keyframe_insert("location", frame=frame)
        wheel.keyframe_insert("rotation_euler", frame=frame)
    add_collider(wheel, friction=0.6, adhesion=5000)
    rings = [(0.35, 0.125, 0), (0.335, 0.11, 0.6 * DEPTH), (0.3, 0.08, DEPTH)]
    mud = studio.mesh("Mud", *loft([rounded_ring(*ring) for ring in rings]), location=(0.04, 0, 0))
    mud.data.materials.clear()  # The preset brings its own.
    add_mpm_body(mud, preset="MUD")


def _about_y(radii: list[float], sides: list[float]) -> tuple[Array, Array]:
    vertices, triangles = revolve(np.array(radii), np.array(sides), 2 * KNOBS, (0, 0, 0))
    return Rotation.from_euler("x", np.pi / 2).apply(vertices), triangles


def _tyre() -> tuple[Array, Array]:
    radii = [0.2, 0.24, RADIUS - 0.015, RADIUS, RADIUS, RADIUS - 0.015, 0.24, 0.2, 0.2]
    parts = [_about_y(radii, [-0.05, -0.068, -0.066, -0.05, 0.05, 0.066, 0.068, 0.05, -0.05])]
    for index in range(2 * KNOBS):
        side = 1 - 2 * (index % 2)
        vertices, triangles = lug((0, side * 0.032), (0.014, 0.028), side * 0.3, (0.012 - RADIUS, -RADIUS - KNOB))
        parts.append((Rotation.from_euler("y", np.pi * index / KNOBS).apply(vertices), triangles))
    return join(*parts)


def _hub() -> tuple[Array, Array]:
    """A rim, a boss and five spokes."""
    parts = [_about_y([0.18, 0.201, 0.201, 0.18, 0.18], [-0.052, -0.052, 0.052, 0.052, -0.052])]
    parts.append(_about_y([0, 0.05, 0.05, 0], [-0.04, -0.04, 0.04, 0.04]))
    vertices, triangles = lug((0, 0), (0.016, 0.02), 0, (0, -0.19))
    spokes = (Rotation.from_euler("y", 0.4 * np.pi * index).apply(vertices) for index in range(5))
    return join(*parts, *((spoke, triangles) for spoke in spokes))
