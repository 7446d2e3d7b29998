"""Mass, centre of mass and inertia, of meshes and of links.

*Inertials* are (L, 13), as in URDF: each link's mass (kg), its centre of mass (m), and its inertia about that centre
(kg·m²), in the link's frame.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..core.steps import Steps, finished
from ..geometry.primitives import join
from ..geometry.queries.interior import Interior
from ..kernels.jit import kernel
from ..kernels.vector import cross, dot, length, minus, plus_times, row
from ..scene.robot_description import Link, Shape

MASS, CENTRE, INERTIA = 0, 1, 4
"""Where each starts, in a row of inertials."""

PILOT_SAMPLES, SAMPLES = 2_000, 100_000
_MOST_CONVEXITY_TESTS = 4_000_000  # of a vertex against a face
# Roberts's additive recurrence, which fills a box evenly without lining up with its faces as a grid would.
_STRIDES = 1.2207440846057596 ** -np.arange(1.0, 4.0)
# A link that can move needs some inertia. These are fractions of the heaviest link's mass and of the robot's size.
PLACEHOLDER_MASS, PLACEHOLDER_RADIUS, LEAST_RADIUS = 1e-4, 0.05, 1e-4


class MassProperties(NamedTuple):
    mass: float
    centre: Array  # (3,)
    inertia: Array  # (3, 3), about the centre


def merged_mesh(shapes: Sequence[Shape]) -> tuple[Array, Array]:
    """The vertices and triangles of several shapes, as one mesh."""
    return join(*((shape.vertices, shape.triangles) for shape in shapes))


def solid_properties(vertices: Array, triangles: Array) -> MassProperties | None:
    """Of what a mesh encloses, at unit density; None if that is nothing.

    The integrals are exact for the mesh with its holes capped. Only where that counts space wrongly, as where parts
    overlap, is a correction sampled.
    """
    return finished(weighing(vertices, triangles))


def weighing(vertices: Array, triangles: Array) -> Steps[MassProperties | None]:
    """`solid_properties`, in steps."""
    if len(vertices) * len(triangles) <= _MOST_CONVEXITY_TESTS:
        centre, inertia = np.zeros(3), np.zeros((3, 3))
        if volume := _convex_properties(vertices, triangles.astype(np.int32, copy=False), centre, inertia):
            return MassProperties(volume, centre, inertia)
    solid = yield from Interior.finding(vertices, triangles)
    if len(solid.triangles) < 2:
        return None
    lower, upper = solid.vertices.min(axis=0), solid.vertices.max(axis=0)
    middle, extent = (lower + upper) / 2, upper - lower
    corners = solid.closed_vertices[solid.closed_triangles] - middle
    volumes, sums = np.linalg.det(corners) / 6, corners.sum(axis=1)
    volume, first = volumes.sum(), np.einsum("t,ti->i", volumes, sums) / 4
    second = (np.einsum("t,tki,tkj->ij", volumes, corners, corners) + _outer_sum(volumes, sums)) / 20
    for count in (PILOT_SAMPLES, SAMPLES):
        yield
        offsets = ((np.arange(1, count + 1, dtype=np.int64)[:, None] * _STRIDES) % 1 - 0.5) * extent
        covers = solid.tree.crossings(middle + offsets)
        errors = (solid.is_material(middle + offsets, covers) - covers) * extent.prod() / count
        if not errors.any():
            break
    volume += errors.sum()
    if volume <= 1e-7 * np.linalg.norm(extent) ** 3:
        return None
    centre = (first + np.einsum("t,ti->i", errors, offsets)) / volume
    spread = second + _outer_sum(errors, offsets) - volume * np.outer(centre, centre)
    return MassProperties(float(volume), middle + centre, np.trace(spread) * np.eye(3) - spread)


@kernel
def _convex_properties(vertices: Array, triangles: Array, centre: Array, inertia: Array) -> float:
    """The volume of a convex mesh that wraps it exactly once, whose `centre` and `inertia` are filled in; or else 0."""
    middle, radius = (0.0, 0.0, 0.0), 0.0
    for v in range(len(vertices)):
        middle = plus_times(middle, 1 / len(vertices), row(vertices, v))
    for v in range(len(vertices)):
        radius = max(radius, length(minus(row(vertices, v), middle)))
    volume, solid_angle, opening = 0.0, 0.0, (0.0, 0.0, 0.0)
    for t in range(len(triangles)):
        a, b = minus(row(vertices, triangles[t, 0]), middle), minus(row(vertices, triangles[t, 1]), middle)
        c = minus(row(vertices, triangles[t, 2]), middle)
        normal = cross(minus(b, a), minus(c, a))
        height, slack = dot(normal, a), 1e-4 * radius * length(normal)
        for v in range(len(vertices)):
            if height < 0 or dot(normal, minus(row(vertices, v), middle)) > height + slack:
                return 0.0
        la, lb, lc = length(a), length(b), length(c)
        solid_angle += 2 * math.atan2(height, la * lb * lc + dot(a, b) * lc + dot(b, c) * la + dot(c, a) * lb)
        volume, opening = volume + height / 6, plus_times(opening, 1.0, normal)
        total = plus_times(plus_times(a, 1.0, b), 1.0, c)
        for i in range(3):
            centre[i] += height / 24 * total[i]
            for j in range(3):
                inertia[i, j] -= height / 120 * (a[i] * a[j] + b[i] * b[j] + c[i] * c[j] + total[i] * total[j])
    if abs(solid_angle - 4 * math.pi) > 1e-9 or length(opening) > 1e-9 * radius**2 or volume < 1e-5 * radius**3:
        return 0.0
    for i in range(3):
        for j in range(3):
            inertia[i, j] += centre[i] * centre[j] / volume
    trace = inertia[0, 0] + inertia[1, 1] + inertia[2, 2]
    for i in range(3):
        inertia[i, i] -= trace
        centre[i] = middle[i] + centre[i] / volume
    return volume


def _outer_sum(weights: Array, rows: Array) -> Array:
    return np.einsum("t,ti,tj->ij", weights, rows, rows)


def link_inertials(links: Sequence[Link], rigid_parts: Array, size: float, notices: list[str]) -> Array:
    """Links with the same `rigid_parts` label move as one. What had to be assumed goes in `notices`."""
    inertials = np.array([_packed(_link_properties(link, size, notices)) for link in links])
    placeholder = PLACEHOLDER_MASS * inertials[:, MASS].max() or 1.0
    for part in np.unique(rigid_parts):
        if not inertials[rigid_parts == part, MASS].any():
            inertia = placeholder * (PLACEHOLDER_RADIUS * size) ** 2 * np.eye(3)
            inertials[part] = _packed(MassProperties(placeholder, np.zeros(3), inertia))
    return inertials


def _link_properties(link: Link, size: float, notices: list[str]) -> MassProperties:
    filled = None
    if link.mass is None and not link.density:
        return MassProperties(0.0, np.zeros(3), np.zeros((3, 3)))
    if link.mass is None or link.centre is None or link.inertia is None:
        for shapes in (link.shapes, link.visuals):
            if filled is None and shapes:
                filled = solid_properties(*merged_mesh(shapes))
    if filled is None:
        if link.mass is None:
            return MassProperties(0.0, np.zeros(3), np.zeros((3, 3)))
        filled = MassProperties(1.0, np.zeros(3), np.zeros((3, 3)))
    mass = link.density * filled.mass if link.mass is None else link.mass
    inertia = filled.inertia * mass / filled.mass if link.inertia is None else (link.inertia + link.inertia.T) / 2
    moments, axes = np.linalg.eigh(inertia)
    least_moment = mass * (LEAST_RADIUS * size) ** 2
    if moments[0] < -least_moment:
        notices.append(f"Link {link.name!r} has a negative moment of inertia, so its magnitude is used.")
        moments = np.abs(moments)
    inertia = axes * np.maximum(moments, least_moment) @ axes.T
    return MassProperties(mass, filled.centre if link.centre is None else link.centre, inertia)


def _packed(properties: MassProperties) -> Array:
    return np.r_[properties.mass, properties.centre, properties.inertia.ravel()]


def pack_inertials(masses: Array, centres: Array, inertias: Array) -> Array:
    """From (L,), (L, 3) and (L, 3, 3)."""
    return np.column_stack([masses, centres, inertias.reshape(-1, 9)])


def unpack_inertials(inertials: Array) -> tuple[Array, Array, Array]:
    """The arguments of `pack_inertials`."""
    return inertials[:, MASS], inertials[:, CENTRE:INERTIA], inertials[:, INERTIA:].reshape(-1, 3, 3)


def combine_inertials(first: Array, second: Array) -> Array:
    """Each link's two taken together, by the parallel axis theorem."""
    masses, centres, inertias = unpack_inertials(first)
    other_masses, other_centres, other_inertias = unpack_inertials(second)
    total, apart = masses + other_masses, other_centres - centres
    fractions = other_masses / np.where(total > 0, total, 1)
    steiner = (apart**2).sum(axis=1)[:, None, None] * np.eye(3) - apart[:, :, None] * apart[:, None]
    inertias = inertias + other_inertias + (masses * fractions)[:, None, None] * steiner
    return pack_inertials(total, centres + fractions[:, None] * apart, inertias)


def equimomental_points(inertials: Array) -> Array:
    """(L, 6, 3) points that, with a sixth of the mass each, have their link's centre and inertia."""
    masses, centres, inertias = unpack_inertials(inertials)
    moments, axes = np.linalg.eigh(inertias)
    spreads = np.maximum(moments.sum(axis=1, keepdims=True) / 2 - moments, 0)
    arms = (axes * np.sqrt(3 * spreads / np.maximum(masses[:, None], 1e-300))[:, None]).transpose(0, 2, 1)
    return centres[:, None] + np.concatenate([arms, -arms], axis=1)
