"""Follows the colliders that a pinched shape has let in, and has each touch it again once it has left the way it came.

The shape's centre is behind the collider after an odd count of crossings. Each is a jump of the winding number, which
serves open meshes too.
"""

from collections.abc import Sequence

import numpy as np

from ....contact.solids.arrays import CENTRE, Solids
from ....core.checks import Array
from ....scene.collider import Collider

_CLEAR = 0.5  # of the depth at which a collider is let in


def follow_pinches(
    pairs: Array, shapes: Array, solids: Solids, colliders: Sequence[Collider], poses: Array, span: tuple[float, float]
) -> None:
    """After the ticks between two fractions of the world's step, at which the links have these (2, L, 4, 4) poses."""
    geometry = solids.geometry
    ignored = np.flatnonzero(pairs["is_ignored"] & (pairs["second"] >= len(geometry)))
    for index in ignored:
        pair = pairs[index]
        shape, collider = shapes[pair["first"]], colliders[pair["second"] - len(geometry)]
        centre = np.append(geometry[pair["first"], CENTRE : CENTRE + 3], 1.0)
        before, after = (
            _winding_number(collider.vertices_at(fraction)[collider.triangles] - pose[shape["link"], :3] @ centre)
            for fraction, pose in zip(span, poses, strict=True)
        )
        if round(after - before) % 2:
            pair["is_behind"] = not pair["is_behind"]
        elif not pair["is_behind"] and pair["allowance"] <= _CLEAR * shape["pinch_depth"]:
            pair["is_ignored"], pair["is_unmeasured"] = False, True


def _winding_number(corners: Array) -> float:
    """Of (t, 3, 3) triangles about the origin, by Van Oosterom and Strackee's solid angle."""
    lengths = np.linalg.norm(corners, axis=2)
    volumes = (corners[:, 0] * np.cross(corners[:, 1], corners[:, 2])).sum(axis=1)
    dots = (np.roll(corners, 1, axis=1) * np.roll(corners, 2, axis=1)).sum(axis=2)
    return float(np.arctan2(volumes, lengths.prod(axis=1) + (dots * lengths).sum(axis=1)).sum() / (2 * np.pi))
