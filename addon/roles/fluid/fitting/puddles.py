"""How much liquid the sources give, how much of it their vessels hold, and how far the rest spreads."""

import math

import numpy as np

from .shapes import Shape, bounds_of

DEPTH = 0.003
"""In m. Surface tension stops a puddle at about this."""
_RAYS = 12  # Along each side of a vessel.
_TURNS = np.linspace(0, 2 * math.pi, 8, endpoint=False)


def volume_given(source: Shape, gravity: float) -> float:
    """In m³, over all the frames. An inflow with no velocity gives what falls out of it."""
    from .....solvers.geometry import triangles as tri  # It loads SciPy, which enabling the add-on must not.

    vertices, triangles = source.vertices, source.triangles
    if not source.pours:
        return abs(float(tri.cone_volumes(vertices, triangles, vertices.mean(axis=0)).sum()))
    height = max(float(np.ptp(vertices[:, 2])), source.size / 3)
    velocity = source.velocity if source.velocity.any() else np.array([0, 0, math.sqrt(2 * gravity * height)])
    fluxes = tri.area_vectors(vertices, triangles) @ velocity
    return source.seconds * float(np.abs(fluxes).sum() + abs(fluxes.sum())) / 2


def capacity(vessel: Shape) -> float:
    """About how many m³ it holds below its rim. A ramp holds none. A tube counts as a round glass."""
    lower, upper = bounds_of(vessel.vertices)
    middle, heights = (lower + upper) / 2, vessel.vertices[:, 2]
    is_ahead = (vessel.vertices - middle)[:, :2] @ np.array([np.cos(_TURNS), np.sin(_TURNS)]) >= 0
    rim = float(np.where(is_ahead, heights[:, None], lower[2]).max(axis=0).min())
    start = rim - 1e-3 * vessel.size  # Under any lid.
    if start <= lower[2]:
        return 0.0
    if vessel.height_under(np.array([*middle[:2], start])) is None:
        return math.pi / 4 * float((upper - lower)[:2].prod() * (rim - lower[2]))
    xs, ys = np.linspace(lower, upper, 2 * _RAYS + 1)[1::2, :2].T
    floors = (vessel.height_under(np.array([x, y, start])) for x in xs for y in ys)
    return sum(rim - floor for floor in floors if floor is not None) * float((upper - lower)[:2].prod()) / _RAYS**2


def radius(volume: float, cell: float) -> float:
    """Of a puddle, in m. On a coarse grid it is about a `cell` deep."""
    return math.sqrt(volume / (math.pi * max(DEPTH, cell)))
