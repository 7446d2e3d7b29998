"""A boot steps into fresh powder snow, and leaves the print of its tread."""

import numpy as np

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.mpm.mpm_body import add_mpm_body
from ...solvers.core.checks import Array
from ...solvers.geometry.primitives import join
from ..lofts import loft, lug, rounded_ring
from ..studio import Studio

DEPTH, LUG = 0.04, 0.01
# The sole, from heel to toe: x, and the half width there.
SOLE = np.array([(-0.15, 0), (-0.143, 0.024), (-0.12, 0.041), (-0.08, 0.044), (-0.04, 0.033), (0.02, 0.051)])
SOLE = np.vstack([SOLE, [(0.06, 0.056), (0.1, 0.051), (0.13, 0.038), (0.146, 0.019), (0.15, 0)]])
# The upper's rings: height, the x of its back and of its front, and a factor on the sole's width.
UPPER = [(0.034, -0.146, 0.146, 0.95), (0.06, -0.148, 0.14, 0.95), (0.078, -0.146, 0.11, 0.88)]
UPPER += [(0.095, -0.142, 0.04, 0.8), (0.125, -0.137, -0.012, 0.75), (0.17, -0.139, -0.028, 0.76)]
UPPER += [(0.22, -0.146, -0.026, 0.85)]
# By frame: x, z, and the pitch of the toe downwards.
STEP = {1: (-0.1, 0.2, -0.3), 10: (0, 0.05, -0.04), 17: (0, 0.008, 0), 21: (0, 0.008, 0), 29: (0, 0.09, 0.1)}
STEP[44] = (0.31, 0.12, 0.3)


def build(studio: Studio) -> None:
    studio.frames(44)
    studio.place(studio.floor(friction=0.8), colour=(0.07, 0.075, 0.085), roughness=0.8)
    studio.camera((0.12, -0.3, 0.62), (0.025, 0, 0.03))
    sun = next(obj for obj in studio.collection.objects if obj.type == "LIGHT")
    sun.rotation_euler, sun.data.energy = (-0.45, -1.05, 0), 5.5  # Low, to show the relief.
    boot = studio.mesh("Boot", *_sole(), colour=(0.02, 0.02, 0.02), roughness=0.7)
    studio.mesh("Upper", *_upper(), colour=(0.25, 0.09, 0.025), smooth=True).parent = boot
    studio.mesh("Leg", *_leg(), colour=(0.02, 0.04, 0.1), roughness=0.9, smooth=True).parent = boot
    for frame, (x, z, pitch) in STEP.items():
        boot.location, boot.rotation_euler = (x, 0, z), (0, pitch, 0)
        boot.keyframe_insert("location", frame=frame)
        boot.keyframe_insert("rotation_euler", frame=frame)
    add_collider(boot, friction=0.2)
    rings = [(0.205, 0.105, 0), (0.2, 0.1, 0.6 * DEPTH), (0.192, 0.092, 0.92 * DEPTH), (0.18, 0.08, DEPTH)]
    snow = studio.mesh("Snow", *loft([rounded_ring(*ring) for ring in rings]))
    snow.data.materials.clear()  # The preset brings its own.
    add_mpm_body(snow, preset="POWDER_SNOW")


def _outline(height: float, back: float = -0.15, front: float = 0.15, width: float = 1.0) -> Array:
    x, y = np.vstack([SOLE * (1, -1), SOLE[-2:0:-1]]).T
    return np.column_stack([np.interp(x, (-0.15, 0.15), (back, front)), width * y, np.full(len(x), height)])


def _sole() -> tuple[Array, Array]:
    """With bars in chevrons under the ball of the foot, and straight ones under the heel."""
    lugs = [lug((x, 0), (0.012, half), 0, (LUG + 0.001, 0)) for x, half in ((-0.124, 0.03), (-0.078, 0.04))]
    for x, half in ((-0.012, 0.019), (0.032, 0.025), (0.076, 0.025), (0.116, 0.017)):
        lugs += [lug((x, side * half), (0.01, half), side * 0.4, (LUG + 0.001, 0)) for side in (-1, 1)]
    return join(loft([_outline(LUG), _outline(0.036, -0.153, 0.153, 1.04)]), *lugs)


def _upper() -> tuple[Array, Array]:
    return loft([_outline(*ring) for ring in UPPER])


def _leg() -> tuple[Array, Array]:
    return loft([_outline(height, -0.155, -0.015, 1.1) for height in (0.19, 0.2, 0.6)])
