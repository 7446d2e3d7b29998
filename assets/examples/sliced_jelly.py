"""A blade cuts two slices off a block of jelly, which is shown as an extracted surface."""

import numpy as np

from ...addon.roles.collider.collider import add_collider
from ...addon.roles.mpm.mpm_body import add_mpm_body
from ..studio import Studio

UP, DOWN = 1.55, -0.03
# The frame, and where the blade's edge is along the block and above the floor.
STROKES = [(1, 0.55, UP), (16, 0.55, DOWN), (26, 1.0, DOWN), (34, 1.0, UP), (38, 0.1, UP), (53, 0.1, DOWN)]
STROKES += [(63, 0.45, DOWN), (71, 0.45, UP)]


def build(studio: Studio) -> None:
    studio.frames(84)
    studio.place(studio.floor(friction=0.6), colour=(0.2, 0.12, 0.06))
    studio.camera((3.0, -6.4, 2.9), (0.9, 0, 0.8))
    jelly = studio.box("Jelly", (2, 1.2, 1.2), location=(0, 0, 0.6), colour=(0.7, 0.02, 0.04), roughness=0.15)
    add_mpm_body(jelly, preset="JELLY", output="SURFACE", target_particles=25_000)
    outline = np.array([(0, -1.1, 0.0), (0, 0.8, 0), (0, 1.3, 0.5), (0, 1.5, 1.4), (0, -1.1, 1.4)])
    blade = studio.mesh("Blade", outline, np.arange(5, dtype=np.int64)[None], colour=(0.75, 0.77, 0.8), roughness=0.3)
    studio.box("Handle", (0.1, 0.9, 0.22), location=(0, -1.5, 1.29), colour=(0.03, 0.02, 0.02)).parent = blade
    add_collider(blade, friction=0)
    for frame, along, height in STROKES:
        blade.location = (along, 0, height)
        blade.keyframe_insert("location", frame=frame)
