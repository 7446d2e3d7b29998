"""The way between two poses of points that turn: each part's best rigid motion, and a straight remainder.

The rigid motion is Kabsch's least-squares fit. A part turns at a steady rate about a pivot that travels straight.
Two poses do not tell where that is, as a wheel that rolls ends up just where a turn about a point near the ground
would put it. So the pivot is the point that does not accelerate through a third pose, if there is one. Otherwise a
round part turns about its own centre, and any other about the fixed axis of its screw motion (Chasles's theorem).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.checks import Array
from ..geometry.triangles import components
from . import arc_kernels
from .arc_kernels import Extents

_LEAST_TURN = 1e-5  # rad. Rounding to single precision turns a mesh by less.
_TOLERANCE = 1e-3  # The relative error within which a part counts as rigid or round, and a hinge as fixed.
_TRACE_SHARES = 1000.0  # Over one of this many shares of a step, a tangent is as good as an arc.
_BOX_TURN = 0.25  # rad between the poses that a swept box is made of.
_BLOCK = 8192  # Points at a time, whose temporaries stay in the processor's cache.
_IDENTITY = np.eye(3)
_LEVI_CIVITA = np.cross(_IDENTITY[:, None], _IDENTITY)


class Fit(NamedTuple):
    """The rigid motions of p parts."""

    parts: Array  # (n,) the part of each point.
    centres: Array  # (2, p, 3) at the start and at the end.
    turns: Array  # (p, 3, 3)
    axes: Array  # (p, 3) unit vectors.
    angles: Array  # (p,) from 0 to pi.
    extents: Extents

    @property
    def is_rigid(self) -> Array:
        return self.extents.remainders <= _TOLERANCE * np.maximum(self.angles, _LEAST_TURN) * self.extents.radii


class Arc:
    """Takes (n, 3) points from `start` to `end`. `turn` is the greatest angle of any part, in rad."""

    def __init__(self, start: Array, end: Array, fit: Fit, pivots: Array) -> None:
        self._start, self._end, self._fit, self._pivots = start, end, fit, pivots
        self.turn = float(fit.angles.max())

    def at(self, fraction: float, rows: Array | slice) -> Array:
        """Where these rows are, `fraction` of the way."""
        fit = self._fit
        turns, centres = self._poses(fraction)
        early, late = (1 - fraction) * turns, fraction * np.einsum("pik,pjk->pij", turns, fit.turns)
        shifts = centres - _apply(early, fit.centres[0]) - _apply(late, fit.centres[1])
        start, end, parts = (np.ascontiguousarray(each[rows]) for each in (self._start, self._end, fit.parts))
        places = np.empty_like(start)
        arc_kernels.blend(start, end, parts, np.concatenate([early, late, shifts[:, :, None]], axis=2), places)
        return places

    def swept_box(self, first: float, last: float) -> Array:
        """(2, 3) corners round all that the points pass between two fractions, from the parts' own boxes."""
        fit, extents = self._fit, self._fit.extents
        count = max(math.ceil(self.turn * (last - first) / _BOX_TURN), 1)
        bulges = (fit.angles * (last - first) / count) ** 2 / 8 * (extents.radii + _lengths(self._pivots))
        # A point that stays is off its part's motion by no more than the whole arc is off its chord.
        held = extents.is_hinged * fit.angles * (fit.angles * _lengths(self._pivots) + 4 * extents.remainders) / 8
        margins = bulges + np.where(fit.is_rigid, extents.remainders, held + extents.is_hinged * extents.remainders)
        corners = []
        for fraction in np.linspace(first, last, count + 1):
            turns, centres = self._poses(fraction)
            reach = np.minimum(_apply(np.abs(turns), extents.half_sides), extents.radii[:, None]) + margins[:, None]
            corners += [(centres - reach).min(axis=0), (centres + reach).max(axis=0)]
        return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])

    def _poses(self, fraction: float) -> tuple[Array, Array]:
        """The parts' (p, 3, 3) rotations and (p, 3) centres."""
        fit, pivots = self._fit, self._pivots
        turns = _rotations(fit.axes, fraction * fit.angles)
        early, late = fit.centres[0] - pivots, fit.centres[1] - _apply(fit.turns, pivots)
        return turns, (1 - fraction) * early + fraction * late + _apply(turns, pivots)


def find_arc(
    start: Array, end: Array, parts: Callable[[], Array], *, before: Array | None = None, after: Array | None = None
) -> Arc | None:
    """The arc between two (n, 3) poses, or None if nothing turns.

    `parts` gives the (n,) int32 numbers of the parts that may move separately, and is asked only if the whole is not
    rigid. `before` or `after` is the pose as long before the start or after the end as those are apart.
    """
    fit = _fit_parts(start, end, parts)
    return None if fit is None else Arc(start, end, fit, _pivots(start, fit, before, after))


def traced_back(points: Array, moves: Array, parts: Callable[[], Array]) -> Array:
    """Where (n, 3) points were a step ago, if their velocities would now take them by `moves` in a step.

    Each part is taken to spin about its centre. Going back along the tangents would swell it.
    """
    near = points - moves / _TRACE_SHARES
    if (fit := _fit_parts(points, near, parts)) is None:
        return points - moves
    return Arc(points, near, fit, np.zeros_like(fit.axes)).at(_TRACE_SHARES, slice(None))


def _fit_parts(start: Array, end: Array, parts: Callable[[], Array]) -> Fit | None:
    if _is_translation(start, end):
        return None
    fit = _fit(start, end, np.zeros(len(start), np.int32))
    if not fit.is_rigid[0] and (numbers := parts()).any():
        fit = _fit(start, end, numbers)
        if (joined := _joined_at_seams(start, end, fit)) is not None:
            fit = _fit(start, end, joined)
    return fit if fit.angles.any() else None


def _is_translation(start: Array, end: Array) -> bool:
    shift = end[0] - start[0]
    rounding = 1e-13 * float(np.abs([start[0], end[0], start[-1]]).max())
    shifts = np.tile(shift, (min(len(start), _BLOCK), 1))
    for first in range(0, len(start), _BLOCK):
        errors = end[first : first + _BLOCK] - start[first : first + _BLOCK]
        errors -= shifts[: len(errors)]
        if max(errors.max(), -errors.min()) > rounding:
            return False
    return True


def _best_motions(start: Array, end: Array, parts: Array) -> tuple[Array, Array]:
    """The (2, p, 3) centres and (p, 3, 3) rotations."""
    count = int(parts.max()) + 1
    centres, covariances = np.zeros((2, count, 3)), np.zeros((count, 3, 3))
    arc_kernels.add_moments(start, end, parts, centres, covariances)
    # Of the rotations that fit points on a line equally well, this picks the least.
    bias = 1e-13 * np.abs(covariances).max(axis=(1, 2)) + 1e-100
    left, spreads, right = np.linalg.svd(covariances + bias[:, None, None] * _IDENTITY)
    is_mirrored = np.linalg.det(left) * np.linalg.det(right) < 0
    left[is_mirrored, :, 2] *= -1
    turns = np.einsum("pik,pkj->pij", left, right)
    turns[is_mirrored & (spreads[:, 2] > 0.1 * spreads[:, 1])] = _IDENTITY  # It is scaled through itself.
    return centres, turns


def _fit(start: Array, end: Array, parts: Array) -> Fit:
    centres, turns = _best_motions(start, end, parts)
    vectors, count = Rotation.from_matrix(turns).as_rotvec(), len(turns)
    angles = _lengths(vectors)
    is_straight = angles < _LEAST_TURN
    vectors[is_straight], angles[is_straight], turns[is_straight] = (0, 0, 1), 0, _IDENTITY
    axes = vectors / _lengths(vectors)[:, None]
    side = np.cross(axes, _IDENTITY[np.abs(axes).argmin(axis=1)])
    side /= _lengths(side)[:, None]
    sizes = np.zeros((count, 3)), np.zeros(count), np.zeros(count)
    extents = Extents(*sizes, np.zeros((count, 6)), np.zeros(count, bool))
    arc_kernels.measure(start, end, parts, centres, turns, np.stack([side, np.cross(axes, side)], axis=1), extents)
    return Fit(parts, centres, turns, axes, angles, extents)


def _joined_at_seams(start: Array, end: Array, fit: Fit) -> Array | None:
    """Parts anew, if some that deform share points in both poses. A skin that is split at seams must not open."""
    deforms = ~fit.is_rigid
    if np.count_nonzero(deforms) < 2:
        return None
    rows = np.flatnonzero(deforms[fit.parts])
    keys = sum(pose[rows, axis] * math.sin(k + axis) for k, pose in ((1, start), (4, end)) for axis in range(3))
    rows = rows[np.argsort(keys, kind="stable")]
    first, second = rows[:-1], rows[1:]
    is_seam = ((start[first] == start[second]) & (end[first] == end[second])).all(axis=1)
    if not is_seam.any():
        return None
    return components(len(deforms), fit.parts[first[is_seam]], fit.parts[second[is_seam]]).astype(np.int32)[fit.parts]


def _pivots(start: Array, fit: Fit, before: Array | None, after: Array | None) -> Array:
    """(p, 3) from each part's pivot to its centre, at the start."""
    axes, extents, move = fit.axes, fit.extents, fit.centres[1] - fit.centres[0]
    across = _IDENTITY - axes[:, :, None] * axes[:, None, :]
    half_cotangents = 0.5 / np.tan(0.5 * np.maximum(fit.angles, _LEAST_TURN))
    pivots = screw = -0.5 * _apply(across, move) - half_cotangents[:, None] * np.cross(axes, move)
    sums = extents.harmonics.reshape(-1, 2, 3)
    is_wheel = (np.hypot(sums[:, :, 1], sums[:, :, 2]) <= _TOLERANCE * sums[:, :, 0]).all(axis=1)
    if (third := after if before is None else before) is not None:
        centres, turns = _best_motions(start, third, fit.parts)
        # The second differences, over the three poses, of the centre and of the rotation.
        if before is None:
            swerve, bend, other = centres[1] - fit.centres[1] - move, turns - 2 * fit.turns + _IDENTITY, fit.turns
        else:
            swerve, bend, other = centres[1] - fit.centres[0] + move, turns + fit.turns - 2 * _IDENTITY, _IDENTITY
        is_fixed = _lengths(_apply(bend, screw) - swerve) <= 10 * _TOLERANCE * _lengths(swerve)
        is_wheel &= ~(is_fixed & (np.abs(turns - other).max(axis=(1, 2)) > _LEAST_TURN))
        pivots = _unaccelerated(np.einsum("pik,pkj->pij", bend, across), swerve, across)
        # A jolt of a part that hardly turns would put the pivot far off, and bend a straight path.
        furthest = 2 * np.maximum(extents.radii, _lengths(screw))
        pivots *= np.minimum(furthest / np.maximum(_lengths(pivots), 1e-100), 1)[:, None]
    pivots = np.where(extents.is_hinged[:, None], screw, np.where(is_wheel[:, None], 0.0, pivots))
    return pivots * (fit.angles > 0)[:, None]


def _unaccelerated(bend: Array, swerve: Array, across: Array) -> Array:
    """The (p, 3) least-squares solutions of bend @ x = swerve, in the planes that `across` projects on."""
    normal = np.einsum("pki,pkj->pij", bend, bend)
    size = np.einsum("pii->p", normal)[:, None, None] + 1e-100
    normal += size * (_IDENTITY - across + 1e-14 * _IDENTITY)
    return np.linalg.solve(normal, np.einsum("pki,pk->pi", bend, swerve)[:, :, None])[:, :, 0]


def _rotations(axes: Array, angles: Array) -> Array:
    """Rodrigues's formula."""
    crossing = np.einsum("ijk,pj->pik", _LEVI_CIVITA, axes)
    sines, versines = np.sin(angles)[:, None, None], 2 * np.sin(angles / 2)[:, None, None] ** 2
    return _IDENTITY + sines * crossing + versines * (axes[:, :, None] * axes[:, None, :] - _IDENTITY)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("pij,pj->pi", matrices, vectors)


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("pi,pi->p", vectors, vectors))
